// Package plugins lists the plugins that the gateway has. Each is a package
// below this one, written against host/plugin.
package plugins

import (
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/host/plugins/filelog"
	"github.com/sluice/sluice/host/plugins/mcpproxy"
)

// All is every plugin, by name.
var All = []*plugin.Kind{
	&filelog.Kind,
	&mcpproxy.Kind,
}

// Find returns the plugin of that name, or nil.
func Find(name string) *plugin.Kind {
	for _, kind := range All {
		if kind.Name == name {
			return kind
		}
	}
	return nil
}

// Names returns the name of every plugin.
func Names() []string {
	names := make([]string, len(All))
	for i, kind := range All {
		names[i] = kind.Name
	}
	return names
}
