// Package mcpproxy is the ai-mcp-proxy plugin: it makes a route an MCP endpoint.
// A request starts in endpoint.go, and a REST tool's call goes on in restcall.go;
// what is for another MCP server, in remote.go. Of the other plugins it may
// import only jq.
package mcpproxy

import (
	"slices"

	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp/openapi"
)

// Kind is the plugin.
var Kind = plugin.Define("ai-mcp-proxy", 820, plugin.Other, build)

var modes = []string{modeConversionListener, modeConversionOnly, modeListener, modePassthrough}

// instance is one configured plugin. It may be a listener, which clients talk
// to, or a source of tools, or both.
type instance struct {
	*Config
	setup *plugin.Setup
	// command is set for a server.command, and generation then differs at each load.
	command    *command
	generation string
	// servers has a route for each origin that only the OpenAPI document names.
	servers map[string]*plugin.Route
	// fence surrounds the document's operations that are left out or guarded. It
	// needs all plugins built.
	fence func() *openapi.Fence
}

func build(setup *plugin.Setup, cfg *Config) plugin.Hooks {
	in := &instance{Config: cfg, setup: setup}
	switch scope := setup.Plugin; {
	case !slices.Contains(modes, cfg.Mode):
		setup.Unsupported(cfg.Pos, "mode %q is not one of %q%s", cfg.Mode, modes, config.Suggest(cfg.Mode, modes))
		return plugin.Hooks{}
	case scope.Consumer != nil || scope.ConsumerGroup != nil:
		setup.Invalid(scope.Pos, "it cannot be scoped to a consumer or group; give its tools an acl instead")
	case in.converts() && scope.Route == nil:
		setup.Warn(scope.Pos, "mode %s gives no tools unless the plugin is on a route; move it to one", cfg.Mode)
	case cfg.Mode == modeListener && cfg.Server.Tag == "":
		setup.Invalid(cfg.Server.Pos, "a listener needs server.tag: the tag of the plugins whose tools it serves")
	case cfg.Mode == modeListener && len(cfg.Tools) > 0:
		setup.Warn(cfg.Tools[0].Pos, "a listener has no tools of its own; move these to a conversion-only plugin with the tag %q", cfg.Server.Tag)
	}
	in.checkRemote()
	in.checkEconomy()
	if cfg.OpenAPI != nil {
		in.addOperations()
	}
	return plugin.Hooks{Endpoint: in.endpoint, Value: in}
}

func (in *instance) converts() bool {
	return in.Mode == modeConversionListener || in.Mode == modeConversionOnly
}

// home returns the route that the plugin is on, or nil if its scope is wider.
func (in *instance) home() *plugin.Route {
	if route := in.setup.Plugin.Route; route != nil {
		return in.setup.Routes[route.Index]
	}
	return nil
}

// admit runs the guards of the route to which one of the instance's tools leads.
func (in *instance) admit(call *plugin.Call, route *plugin.Route) error {
	if in.setup.Plugin.Unsupported {
		return plugin.ErrUnavailable
	}
	return call.Admit(route)
}

// serves reports whether the instance is a listener that takes in source.
func (in *instance) serves(source *instance) bool {
	return in.Mode == modeListener && source.Mode != modeListener && slices.Contains(source.setup.Plugin.Tags, in.Server.Tag)
}

// others returns the instances of this plugin that are accepted.
func (in *instance) others(accept func(*instance) bool) (found []*instance) {
	for _, candidate := range in.setup.Instances {
		if other, ok := candidate.Value.(*instance); ok && accept(other) {
			found = append(found, other)
		}
	}
	return found
}

func (in *instance) endpoint(route *plugin.Route) *plugin.Endpoint {
	sources := []*instance{in}
	switch in.Mode {
	case modeConversionOnly:
		return in.restOnly(route)
	case modePassthrough:
		return in.passthrough(route)
	case modeListener:
		if sources = in.others(in.serves); len(sources) == 0 && in.Server.Tag != "" {
			in.setup.Warn(in.Server.Pos, "no plugin has the tag %q, so this listener has no tools; add it to their tags", in.Server.Tag)
		}
	}
	return in.newEndpoint(route, sources)
}
