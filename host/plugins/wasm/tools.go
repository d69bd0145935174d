package wasm

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/plugin"
)

// checkTools refuses a name that no tool has, since a misspelt one would leave
// the real tool unfiltered. Other servers' tools are not known at load.
func checkTools(setup *plugin.Setup, cfg *Config) {
	if !slices.ContainsFunc(cfg.Filters, func(f FilterConfig) bool { return len(f.Tools) > 0 }) {
		return
	}
	names, known := toolNames(setup.Load)
	for _, filter := range cfg.Filters {
		for _, tool := range filter.Tools {
			if _, found := slices.BinarySearch(names, tool); known && !found {
				setup.Invalid(filter.Pos, "tools has %q, which no endpoint serves%s", tool, config.Suggest(tool, names))
			}
		}
	}
}

// toolNames returns the sorted names of all tools, found once for each load.
func toolNames(load *plugin.Load) (names []string, known bool) {
	if slices.ContainsFunc(load.Routes, func(r *plugin.Route) bool { return r.Unavailable || r.Endpoint != nil && r.Endpoint.Remote }) {
		return nil, false
	}
	type key struct{ load *plugin.Load }
	return plugin.Shared(load, key{load}, func() (names []string, _ func()) {
		for _, route := range load.Routes {
			if route.Endpoint == nil || route.Endpoint.Tools == nil {
				continue
			}
			tools, _ := route.Endpoint.Tools(context.Background()) // only remote ones can fail
			for _, tool := range tools {
				names = append(names, gjson.GetBytes(tool, "name").Str)
			}
		}
		slices.Sort(names)
		return names, nil
	}), true
}
