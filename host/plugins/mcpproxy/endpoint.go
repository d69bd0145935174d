package mcpproxy

import (
	"cmp"
	"context"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/proxy"
	"github.com/sluice/sluice/mcp/toolsearch"
)

// endpoint is a route that speaks MCP.
type endpoint struct {
	*instance
	route   *plugin.Route
	maxBody int
	// withheld are the headers in which the guards of a listener's sources find credentials.
	withheld []string
	// entry is what the transport calls; it leads to ServeMCP, and that to handler.
	entry, handler mcp.Handler
	// search is set for server.tool_search.
	search *toolsearch.Search
}

// changesKey names an endpoint across reloads.
type changesKey struct{ routeID string }

func (in *instance) newEndpoint(route *plugin.Route, sources []*instance) *plugin.Endpoint {
	in.warnOfIdleACL(route, sources)
	tools := in.restTools(route, sources)
	changes := plugin.Shared(in.setup.Load, changesKey{route.ID}, func() (*mcp.Changes, func()) {
		changes := new(mcp.Changes)
		return changes, changes.Close
	})
	e := &endpoint{instance: in, route: route, maxBody: plugin.MaxBody, handler: &mcp.Server{Tools: tools, Changes: changes}}
	if in.Mode == modeListener {
		e.withheld = credentialHeadersOf(sources)
	}
	if in.MaxRequestBodySize > 0 {
		e.maxBody = min(in.MaxRequestBodySize, plugin.MaxBody)
	}
	if remotes := in.remotes(route, sources, tools, changes); remotes != nil {
		in.setup.OnLive(func() { changes.Publish(remotes.fingerprint() + tools.fingerprint() + in.Server.fingerprint()) })
		e.entry, e.handler = remotes.admit(route, e), remotes
		return &plugin.Endpoint{
			Serve: e.serve, Remote: true, Listed: e.economize(tools, true),
			Tools: func(ctx context.Context) ([][]byte, error) { return remotes.tools(ctx, route, tools) },
		}
	}
	e.entry = e
	in.setup.OnLive(func() { changes.Publish(tools.fingerprint() + in.Server.fingerprint()) })
	return &plugin.Endpoint{
		Serve: e.serve, Listed: e.economize(tools, false),
		Tools: func(context.Context) ([][]byte, error) { return tools.listings(mcp.Version20260728, nil), nil },
	}
}

func (e *endpoint) serve(call *plugin.Call) {
	// Any POST might be a call to an MCP server, in a spelling that only it understands.
	if e.Server.ExposeREST && (e.Mode != modePassthrough || !call.HTTP.IsPost()) && !speaksMCP(call) {
		call.Proxy()
		return
	}
	if origin := call.HTTP.Request.Header.Peek(fasthttp.HeaderOrigin); origin != nil && !e.allowsOrigin(origin) {
		mcp.RefuseHTTP(call.HTTP, fasthttp.StatusForbidden, "this Origin may not use the endpoint: add it to server.allowed_origins")
		return
	}
	body, err := call.Body(e.maxBody)
	if err != nil {
		refusal := plugin.AsRefusal(err)
		mcp.RefuseHTTP(call.HTTP, refusal.Status, refusal.Message)
		return
	}
	for _, name := range e.withheld { // what is meant for one source must not reach another
		call.WithholdHeader(name)
	}
	mcp.ServeHTTP(call, call.HTTP, body, e.entry)
}

// ServeMCP implements mcp.Handler.
func (e *endpoint) ServeMCP(ctx context.Context, req *mcp.Request) mcp.Response {
	call := plugin.From(ctx)
	call.MCP.Session = cmp.Or(proxy.SessionID(req), req.Session)
	call.BeginMessage(req.Meta)
	started := call.Started
	if req.BatchIndex > 0 {
		// Each message of a batch counts against the limits like a request of its own.
		started = time.Now()
		if err := call.Readmit(); err != nil {
			return refuse(err)
		}
	}
	if req.Listens() {
		call.Detach()
	}
	handler := e.handler
	if e.search != nil {
		var own bool
		if req, own = e.search.Resolve(req); own { // from here on, logs too see the real tool
			handler, call.ToolRoute = e.search, e.route
		}
	}
	response := handler.ServeMCP(ctx, req)
	if call.Logged(call.ToolRoute) && req.Method != "" {
		e.record(call, req, &response, started)
	}
	return response
}

// refuse turns a plugin's refusal into a JSON-RPC error with its HTTP status.
func refuse(err error) mcp.Response {
	refusal := plugin.AsRefusal(err)
	return mcp.Fail(mcp.Refused(refusal.Status, refusal.Error()))
}
