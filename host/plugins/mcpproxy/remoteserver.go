package mcpproxy

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/host/plugins/jq"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/proxy"
)

// knownTools is how many of a server's tool names are remembered as real.
const knownTools = 4096

// remoteServer is another MCP server as one endpoint serves it: the proxy to
// it, behind the guards and filters of its route.
type remoteServer struct {
	source *instance
	// route is the passthrough's, which in a federation is not the endpoint's.
	route  *plugin.Route
	proxy  *proxy.Proxy
	prefix string

	// rules has the tools that the configuration names; others has what holds for the rest.
	rules  map[string]*toolRules
	others toolRules
	// personal says that callers see different tools; private, that not everyone may see any.
	personal, private bool
	known             *lru.Cache[string, struct{}]
}

// toolRules is what applies to one of a server's tools.
type toolRules struct {
	policy *policy
	// filter is the tool's own, or nil.
	filter                         *plugin.Hooks
	filtersArguments, filtersReply bool
}

// newRemoteServer returns a source's server as the listener serves it on listening, or nil after a mistake.
func (in *instance) newRemoteServer(listening *plugin.Route, source *instance) *remoteServer {
	s := &remoteServer{source: source, route: listening, rules: map[string]*toolRules{}}
	if in != source {
		s.prefix = source.Server.Prefix
		if s.route = source.firstRoute(); s.route == nil {
			source.setup.Warn(source.Pos, "it is on no route, so no listener can serve it; move it to one")
			return nil
		}
	}
	transport := in.transportTo(source, s.route)
	if transport.Transport == nil {
		return nil
	}
	s.proxy = in.memory().Proxy(transport)
	s.known, _ = lru.New[string, struct{}](knownTools) // fails only for a size below 1

	has := func(accept func(*plugin.Instance) bool) bool {
		return s.route.Find(accept) != nil || listening.Find(accept) != nil
	}
	s.others = toolRules{
		policy:           in.policyFor(source, nil),
		filtersArguments: has(func(i *plugin.Instance) bool { return i.FilterRequest != nil }),
		filtersReply:     has(func(i *plugin.Instance) bool { return i.FilterResponse != nil }),
	}
	s.personal = s.others.policy != nil
	for i := range source.Tools {
		s.addRules(in, listening, &source.Tools[i])
	}
	s.private = s.personal || has(func(i *plugin.Instance) bool { return i.Kind.Role != plugin.Other })
	return s
}

func (s *remoteServer) addRules(listener *instance, listening *plugin.Route, cfg *ToolConfig) {
	if cfg.Name == "" {
		s.source.setup.Invalid(cfg.Pos, "a passthrough's tool needs a name: that of the MCP server's tool that it is about")
	}
	if s.rules[cfg.Name] != nil {
		s.source.setup.Invalid(cfg.Pos, "tool %q is given twice; join the two", cfg.Name)
	}
	rules := s.others
	rules.policy = listener.policyFor(s.source, cfg.ACL)
	if rules.filter = jq.ForTool(s.source.setup, cfg.JQ, s.route); rules.filter != nil {
		rules.filtersArguments = rules.filtersArguments || rules.filter.FilterRequest != nil
		rules.filtersReply = rules.filtersReply || rules.filter.FilterResponse != nil
	}
	if rules.filter = jq.ForTool(s.source.setup, cfg.JQ, listening); rules.filter != nil {
		rules.filtersArguments = rules.filtersArguments || rules.filter.FilterRequest != nil
		rules.filtersReply = rules.filtersReply || rules.filter.FilterResponse != nil
	}
	s.rules[cfg.Name], s.personal = &rules, s.personal || rules.policy != nil
}

// firstRoute returns the first route on which the instance runs, or nil.
func (in *instance) firstRoute() *plugin.Route {
	if home := in.home(); home != nil {
		return home
	}
	for _, route := range in.setup.Routes {
		if first := route.Find(func(i *plugin.Instance) bool { return i.Endpoint != nil }); first != nil && first.Value == in {
			return route
		}
	}
	return nil
}

// shortKey stands for some values in a session id.
func shortKey(values ...any) string {
	sum := sha256.Sum256(fmt.Append(nil, values...))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

func (s *remoteServer) fingerprint() string {
	described := map[string]any{"": s.others.describe()}
	for name, rules := range s.rules {
		described[name] = rules.describe()
	}
	return shortKey(s.prefix, s.source.generation, described)
}

func (r *toolRules) describe() string {
	if r.policy == nil {
		return fmt.Sprint(r.filtersReply)
	}
	return fmt.Sprint(r.filtersReply, *r.policy)
}

// ServeMCP implements mcp.Handler.
func (s *remoteServer) ServeMCP(ctx context.Context, req *mcp.Request) mcp.Response {
	call := plugin.From(ctx)
	if s.route != call.Route && call.Kept(operator{}) == nil {
		if err := s.source.admit(call, s.route); err != nil && req.Method == mcp.MethodCallTool {
			return failure(err)
		} else if err != nil {
			response := refuse(err)
			response.Relayed = true // it concerns this server, not the endpoint
			return response
		}
		req.Caller = s.source.callerOf(call) // its route may have found out more
	}
	if req.Method == mcp.MethodCallTool {
		return s.callTool(ctx, call, req)
	}
	for _, guarded := range [...]string{mcp.MethodCallTool, mcp.MethodListTools} {
		if req.Method != guarded && resembles(req.Method, guarded) {
			return mcp.Fail(mcp.Errorf(mcp.CodeMethodNotFound, "%q must be written %q", req.Method, guarded))
		}
	}
	if strings.HasPrefix(req.Method, "tasks/") && s.filtersAnyReply() {
		return mcp.Fail(mcp.Errorf(mcp.CodeMethodNotFound, "tasks are not served here, because their results would not be filtered"))
	}
	response := s.proxy.ServeMCP(ctx, req)
	if response.Result == nil {
		return response
	}
	if req.Method == mcp.MethodListTools && (s.personal || s.filtersAnyReply()) {
		response.Result = proxy.EditTools(response.Result, func(tool gjson.Result) string { return s.listed(call, tool) })
	}
	if (req.Method == mcp.MethodInitialize || req.Method == mcp.MethodDiscover) && s.filtersAnyReply() {
		response.Result = proxy.WithoutTasks(response.Result)
	}
	if s.private && gjson.GetBytes(response.Result, "cacheScope").Str == "public" {
		response.Result, _ = sjson.SetBytes(response.Result, "cacheScope", "private") // the member is there
	}
	return response
}

func (s *remoteServer) filtersAnyReply() bool {
	for _, rules := range s.rules {
		if rules.filtersReply {
			return true
		}
	}
	return s.others.filtersReply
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

// resembles reports whether a lenient server might take a name for another.
func resembles(name, other string) bool { return strings.EqualFold(strings.TrimSpace(name), other) }

// rulesFor returns a tool's rules. A name that only resembles a configured one
// gets that one's rules, and is allowed only if a tool without rules would be.
func (s *remoteServer) rulesFor(call *plugin.Call, name string) *toolRules {
	if rules := s.rules[name]; rules != nil {
		return rules
	}
	for configured, rules := range s.rules {
		if resembles(name, configured) && s.others.policy.allows(call) {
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
	if err := call.AdmitTool(s.route, name); err != nil {
		return refuse(err)
	}
	if !rules.filtersArguments && !rules.filtersReply {
		return s.proxy.ServeMCP(ctx, req)
	}

	ex := plugin.NewExchange(s.route)
	defer ex.Release()
	ex.Tool, ex.Arguments, ex.Filter = name, req.Arguments, rules.filter
	req, err := filterCall(call, ex, req, rules)
	if err != nil {
		return failure(err)
	}
	response := s.proxy.ServeMCP(ctx, req)
	if rules.filtersReply && response.Result != nil {
		if response.Result, err = filterResult(call, ex, &response, req.Version); err != nil {
			return failure(err)
		}
	}
	return response
}
