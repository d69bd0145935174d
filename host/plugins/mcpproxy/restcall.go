package mcpproxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/internal/upstream"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/narrow"
)

// call is one tool call, from its arguments to its result.
func (t *restTool) call(ctx context.Context, call *plugin.Call, req *mcp.Request) mcp.Response {
	call.ToolRoute = t.route
	// The ACL holds for the caller as the listener knows it, and as the tool's route then does.
	if t.policy.allows(call) {
		if err := t.source.admit(call, t.route); err != nil {
			return turnedAway(call, err)
		}
	}
	if err := t.policy.checkCall(call, t.name); err != nil {
		return mcp.Fail(err)
	}
	if byListener, err := call.AdmitTool(t.route, t.name, ""); byListener {
		return refuse(err)
	} else if err != nil {
		return turnedAway(call, err)
	}

	ex := plugin.NewExchange(t.route)
	defer ex.Release()
	ex.Tool, ex.Arguments, ex.Fixed, ex.Filter = t.name, req.Arguments, t.fixed, t.filter
	ex.Options.Timeout, ex.Options.Decode, ex.Options.FollowRedirects = t.timeout, true, true
	if err := t.Bind(req.Arguments, &ex.Request); err != nil {
		return mcp.ToolError(err.Error())
	}
	if !t.binding.Match(ex.Request.Path, ex.Match) {
		return mcp.ToolError("the path arguments do not have the form that this API accepts")
	}
	if t.binding.Rival(ex.Request.Path) != nil || t.strays != nil && t.strays(ex.Request.Path) {
		return mcp.ToolError("the path arguments lead to a part of the API that is closed to this tool")
	}
	ex.SetPath(ex.Request.Path)
	addClientHeaders(call, &ex.Request.HTTP.Header, t.forwardHeaders, isEnvelopeHeader)

	if err := call.Forward(ctx, ex); err != nil {
		if trip, ok := errors.AsType[*upstream.Error](err); ok && trip.Sent && t.writes {
			err = fmt.Errorf("%w. The request was sent and its outcome is unknown: check before you repeat it", err)
		}
		return failure(err)
	}
	var failed bool
	req.Buffer, failed = t.AppendResult(req.Buffer, &ex.Response, req.Version)
	if t.shownHeaders != nil {
		req.Buffer = narrow.WithHeaders(req.Buffer, &ex.Response.Header, t.shownHeaders)
	}
	return mcp.Response{Result: req.Buffer, ToolFailed: failed}
}

// turnedAway is the answer for a refusal by the tool's own route. That concerns
// one tool, so the model hears of it, and the client is not told to back off.
func turnedAway(call *plugin.Call, err error) mcp.Response {
	header := &call.HTTP.Response.Header
	if wait := header.Peek(fasthttp.HeaderRetryAfter); len(wait) > 0 {
		refusal := plugin.AsRefusal(err)
		err = plugin.Refuse(refusal.Status, "%v; try again in %s s", refusal, wait)
		header.Del(fasthttp.HeaderRetryAfter)
	}
	return failure(err)
}

// failure tells the model why no reply came.
func failure(err error) mcp.Response {
	if refusal, ok := errors.AsType[*plugin.Refusal](err); ok {
		return mcp.ToolError(fmt.Sprintf("HTTP call failed with status %d: %v", refusal.Status, refusal))
	}
	return mcp.ToolError(err.Error())
}

// envelopeHeaders describe the MCP request, not the call that it carries.
var envelopeHeaders = []string{"Accept", "Accept-Encoding", "Content-Type", "Content-Encoding", "Last-Event-Id", "Range", "User-Agent"}

func isEnvelopeHeader(name []byte) bool {
	return bytes.HasPrefix(name, []byte("Mcp-")) || slices.Contains(envelopeHeaders, string(name))
}
