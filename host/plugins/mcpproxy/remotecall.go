package mcpproxy

import (
	"context"
	"runtime/debug"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/proxy"
)

// ServeMCP implements mcp.Handler.
func (s *remoteServer) ServeMCP(ctx context.Context, req *mcp.Request) (response mcp.Response) {
	defer s.source.survive(func(err *mcp.Error) { response = mcp.Fail(err) })
	call := plugin.From(ctx)
	if err := s.admit(call, req); err != nil {
		return refusedBy(call, req, err)
	}
	if s.filtersAnyReply {
		own := *req
		own.Stream, req = quietStream{req.Stream}, &own
	}
	switch {
	case req.Method == mcp.MethodCallTool:
		return s.callTool(ctx, call, req)
	case req.Listens():
		if admitted, ok := call.Kept(admissionKey{}).(admission); ok && s.route != call.Route {
			defer admitted.watch(call)()
		}
		return s.proxy.ServeMCP(ctx, req)
	}
	return s.serveOther(ctx, call, req)
}

// survive, when deferred, turns a panic into a failure. Federation and
// translation run plugins on goroutines that no request's recovery covers.
func (in *instance) survive(fail func(*mcp.Error)) {
	if cause := recover(); cause != nil {
		in.setup.Log.Error("a request panicked", "cause", cause, "stack", string(debug.Stack()))
		fail(mcp.Refused(fasthttp.StatusInternalServerError, "An unexpected error occurred"))
	}
}

// admit runs the guards of the server's own route, for a call that came in on another.
func (s *remoteServer) admit(call *plugin.Call, req *mcp.Request) error {
	if s.route == call.Route || call.Kept(operator{}) != nil {
		return nil
	}
	err := s.source.admit(call, s.route)
	req.Caller = s.source.callerOf(call) // they may have found out more
	return err
}

func refusedBy(call *plugin.Call, req *mcp.Request, err error) mcp.Response {
	if req.Method == mcp.MethodCallTool {
		return turnedAway(call, err)
	}
	response := refuse(err)
	response.Relayed = true // it concerns this server, not the endpoint
	return response
}

func (s *remoteServer) serveOther(ctx context.Context, call *plugin.Call, req *mcp.Request) mcp.Response {
	for _, guarded := range [...]string{mcp.MethodCallTool, mcp.MethodListTools, mcp.MethodReadResource, mcp.MethodGetPrompt} {
		if req.Method != guarded && plugin.Resembles(req.Method, guarded) {
			return mcp.Fail(mcp.Errorf(mcp.CodeMethodNotFound, "%q must be written %q", req.Method, guarded))
		}
	}
	if strings.HasPrefix(strings.ToLower(req.Method), "tasks/") && s.filtersAnyReply {
		return mcp.Fail(mcp.Errorf(mcp.CodeMethodNotFound, "tasks are not served here, because their results would not be filtered"))
	}
	response := s.proxy.ServeMCP(ctx, req)
	if s.others.filtersReply && mcp.HasName(req.Method) {
		ex := plugin.NewExchange(s.route)
		defer ex.Release()
		if err := filterAnswer(call, ex, req, &response); err != nil {
			return mcp.Fail(mcp.Errorf(mcp.CodeInternal, "%v", err))
		}
	}
	if response.Result == nil {
		return response
	}
	if req.Method == mcp.MethodListTools && (s.personal || s.filtersAnyReply) {
		response.Result = proxy.EditTools(response.Result, func(tool gjson.Result) string { return s.listed(call, tool) })
	}
	if (req.Method == mcp.MethodInitialize || req.Method == mcp.MethodDiscover) && s.filtersAnyReply {
		response.Result = proxy.WithoutTasks(response.Result)
	}
	if s.private && gjson.GetBytes(response.Result, "cacheScope").Str == "public" {
		response.Result, _ = sjson.SetBytes(response.Result, "cacheScope", "private") // the member is there
	}
	return response
}

// listed returns a tool as the caller sees it, or "".
func (s *remoteServer) listed(call *plugin.Call, tool gjson.Result) string {
	rules := s.rules[tool.Get("name").Str]
	if rules == nil {
		rules = &s.others
	}
	if !rules.policy.allows(call) && call.Kept(operator{}) == nil {
		return ""
	}
	if !rules.filtersReply {
		return tool.Raw
	}
	listed, _ := sjson.Delete(tool.Raw, "outputSchema") // fails only for an empty path
	return listed
}

func (s *remoteServer) hides(ctx context.Context, tool string) bool {
	call := plugin.From(ctx)
	return !s.rulesFor(call, tool).policy.allows(call)
}

// rulesFor returns a tool's rules. A name that only resembles a configured one
// gets that one's rules, and is allowed only if a tool without rules would be.
func (s *remoteServer) rulesFor(call *plugin.Call, name string) *toolRules {
	if rules := s.rules[name]; rules != nil {
		return rules
	}
	for configured, rules := range s.rules {
		if plugin.Resembles(name, configured) && s.others.policy.allows(call) {
			return rules
		}
	}
	return &s.others
}

// unknownTool marks a call of a name that the server may not have, which must not become a metric's label.
type unknownTool struct{}

func (s *remoteServer) callTool(ctx context.Context, call *plugin.Call, req *mcp.Request) mcp.Response {
	response := s.guardedCall(ctx, call, req)
	if call.Logged(s.route) && s.rules[req.Name] == nil && !s.known.Contains(req.Name) {
		if response.Error == nil && !response.ToolFailed && req.IsRequest() {
			s.known.Add(req.Name, struct{}{})
		} else {
			call.Keep(unknownTool{}, true)
		}
	}
	return response
}

func (s *remoteServer) guardedCall(ctx context.Context, call *plugin.Call, req *mcp.Request) mcp.Response {
	if req.Name == "" { // a lenient server might make one of ["name"]
		return mcp.Fail(mcp.Errorf(mcp.CodeInvalidParams, "params.name must be the name of a tool"))
	}
	call.ToolRoute = s.route
	name, rules := s.prefix+req.Name, s.rulesFor(call, req.Name)
	if err := rules.policy.checkCall(call, name); err != nil {
		return mcp.Fail(err)
	}
	if byListener, err := call.AdmitTool(s.route, name, s.prefix); byListener {
		return refuse(err)
	} else if err != nil {
		return turnedAway(call, err)
	}
	if !rules.filtersArguments && !rules.filtersReply {
		return s.proxy.ServeMCP(ctx, req)
	}

	ex := plugin.NewExchange(s.route)
	defer ex.Release()
	ex.Tool, ex.ToolPrefix, ex.Arguments, ex.Filter = name, s.prefix, req.Arguments, rules.filter
	req, err := filterCall(call, ex, req, rules)
	if err != nil {
		return failure(err)
	}
	response := s.proxy.ServeMCP(ctx, req)
	if rules.filtersReply {
		if err := filterAnswer(call, ex, req, &response); err != nil {
			return failure(err)
		}
	}
	return response
}
