package mcpproxy

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp"
)

// restOnly answers a conversion-only route. It stays a plain proxy, unless
// that would be a way around what guards its tools.
func (in *instance) restOnly(route *plugin.Route) *plugin.Endpoint {
	listeners := in.others(func(other *instance) bool { return other.serves(in) })
	if len(listeners) == 0 {
		in.setup.Warn(in.Pos, "no listener serves these tools; give this plugin a tag that is some listener's server.tag")
		in.restTools(route, []*instance{in}) // for its mistakes
	}
	guarded := in.hasACL() || in.hasToolFilter(route) || slices.ContainsFunc(listeners, func(listener *instance) bool {
		return listener.hasACL() || listener.guardsMoreThan(route)
	})
	if in.Server.ExposeREST || !guarded {
		return nil
	}
	return &plugin.Endpoint{Serve: func(call *plugin.Call) {
		call.Refuse(plugin.Refuse(fasthttp.StatusForbidden, "this route is served as MCP tools only"))
	}}
}

// hasToolFilter reports whether a filter runs on calls of some tool, and not on its route's plain requests.
func (in *instance) hasToolFilter(route *plugin.Route) bool {
	for i := range in.Tools {
		name := in.Server.Prefix + toolName(&in.Tools[i], route, i)
		if in.Tools[i].JQ != nil || route.Find(func(own *plugin.Instance) bool { return slices.Contains(own.FilteredTools, name) }) != nil {
			return true
		}
	}
	return false
}

// passthrough answers a passthrough-listener's own route, unless that would be
// a way around what guards a listener that serves the same server.
func (in *instance) passthrough(route *plugin.Route) *plugin.Endpoint {
	listeners := in.others(func(other *instance) bool { return other.serves(in) })
	endpoint := in.newEndpoint(route, []*instance{in})
	endpoint.Federated = len(listeners) > 0
	guarded := slices.ContainsFunc(listeners, func(listener *instance) bool {
		return listener.hasACL() || listener.guardsMoreThan(route)
	})
	if in.Server.ExposeREST || !guarded {
		return endpoint
	}
	return &plugin.Endpoint{Serve: func(call *plugin.Call) {
		mcp.RefuseHTTP(call.HTTP, fasthttp.StatusForbidden, "this server is served through its listener only, whose guards or filters this route lacks")
	}}
}

// guardsMoreThan reports whether the listener has a guard or a filter that route
// lacks. A rate limit is neither: it hides nothing, and is often meant for agents alone.
func (in *instance) guardsMoreThan(route *plugin.Route) bool {
	lacking := func(guard *plugin.Instance) bool {
		role := guard.Kind.Role
		guards := role == plugin.Authenticates || role == plugin.Authorizes || guard.FilterRequest != nil || guard.FilterResponse != nil
		return guards && route.Find(func(own *plugin.Instance) bool { return standsIn(own, guard, route) }) == nil
	}
	return slices.ContainsFunc(in.setup.Routes, func(listening *plugin.Route) bool {
		if home := in.setup.Plugin.Route; home != nil && home != listening.Route {
			return false
		}
		runsHere := listening.Find(func(i *plugin.Instance) bool { return i.Value == in }) != nil
		// What was skipped as unsupported may have been a guard.
		return runsHere && (listening.Unavailable || listening.Find(lacking) != nil)
	})
}

// guardsPart reports whether rival guards, closes or filters a part of the API
// behind a tool's route in a way that a call through listening would escape.
func guardsPart(rival, route, listening *plugin.Route) bool {
	if rival.Upstream != nil && rival.Upstream != route.Upstream {
		return false
	}
	return rival.Unavailable || rival.Find(func(guard *plugin.Instance) bool {
		same := func(own *plugin.Instance) bool { return sameGuard(own.Config, guard.Config) }
		protects := guard.Kind.Role != plugin.Other || guard.FilterResponse != nil || guard.Kind.Name == "request-termination" && guard.Access != nil
		if source, ok := guard.Value.(*instance); ok {
			protects = source.hasACL()
		}
		return protects && route.Find(same) == nil && listening.Find(same) == nil
	}) != nil
}

// standsIn reports whether a plugin on a tool's route does there what one of its listener's does.
func standsIn(own, guard *plugin.Instance, route *plugin.Route) bool {
	if scope := guard.Config; guard.Kind.Role == plugin.Other && scope.Route == nil && (scope.Service == nil || scope.Service == route.Service) {
		return own.Kind == guard.Kind // it overrides the wider one at the listener too
	}
	return sameGuard(own.Config, guard.Config) // with other settings it may let pass what the listener's stops
}

func sameGuard(a, b *config.Plugin) bool {
	return a == b || a.Name == b.Name && a.Consumer == b.Consumer && a.ConsumerGroup == b.ConsumerGroup &&
		reflect.DeepEqual(a.Config.Any(), b.Config.Any())
}

func credentialHeadersOf(sources []*instance) (names []string) {
	for _, source := range sources {
		if route := source.firstRoute(); route != nil {
			route.Find(func(guard *plugin.Instance) bool {
				names = append(names, guard.CredentialHeaders...)
				return false
			})
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// speaksMCP tells an MCP request from a plain one, on a route that serves both.
func speaksMCP(call *plugin.Call) bool {
	header := &call.HTTP.Request.Header
	if header.Peek(mcp.HeaderVersion) != nil || header.Peek(mcp.HeaderSession) != nil {
		return true
	}
	if !header.IsPost() {
		return false
	}
	body, err := call.Body(plugin.MaxBody)
	return err != nil || bytes.Contains(body, []byte(`"jsonrpc"`))
}
