package mcpproxy

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/host/plugins/jq"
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
	filtersAnyReply   bool
	known             *lru.Cache[string, struct{}]
}

// remoteKey names a server for as long as some configuration has it.
type remoteKey string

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
	memory := in.memory()
	s.proxy = memory.Proxy(transport)
	plugin.Shared(in.setup.Load, remoteKey(transport.Key), func() (struct{}, func()) {
		return struct{}{}, func() { memory.Forget(transport.Key) }
	})
	s.known, _ = lru.New[string, struct{}](knownTools) // fails only for a size below 1

	has := func(accept func(*plugin.Instance) bool) bool {
		return s.route.Find(accept) != nil || listening.Find(accept) != nil
	}
	s.others = toolRules{
		policy:           in.policyFor(source, nil),
		filtersArguments: has(func(i *plugin.Instance) bool { return i.FilterRequest != nil }),
		filtersReply:     has(func(i *plugin.Instance) bool { return i.FilterResponse != nil }),
	}
	s.personal, s.filtersAnyReply = s.others.policy != nil, s.others.filtersReply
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
	if rules.filter = jq.ForTool(s.source.setup, cfg.JQ, listening); rules.filter != nil {
		rules.filtersArguments = rules.filtersArguments || rules.filter.FilterRequest != nil
		rules.filtersReply = rules.filtersReply || rules.filter.FilterResponse != nil
	}
	s.rules[cfg.Name], s.personal = &rules, s.personal || rules.policy != nil
	s.filtersAnyReply = s.filtersAnyReply || rules.filtersReply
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

func (s *remoteServer) name() string {
	return fmt.Sprintf("server %q", cmp.Or(s.source.setup.Plugin.InstanceName, s.route.Name, s.route.PublicPath()))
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
