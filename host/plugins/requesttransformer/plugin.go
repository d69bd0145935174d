// Package requesttransformer is Kong's request-transformer: it edits a request
// on its way to the upstream. The rules are in internal/transform. It may import
// no other plugin.
package requesttransformer

import (
	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/host/plugins/internal/transform"
)

// Kind is the plugin.
var Kind = plugin.Define("request-transformer", 801, plugin.Content, plugin.AllBackends, build)

type settings struct {
	HTTPMethod string                  `json:"http_method" doc:"The method that the upstream gets."`
	Remove     transform.RequestFields `json:"remove" doc:"Names to remove."`
	Rename     transform.RequestFields `json:"rename" doc:"old:new pairs."`
	Replace    struct {
		transform.RequestFields
		URI config.Text `json:"uri" doc:"The upstream's whole path; may hold $(uri_captures['name'])."`
	} `json:"replace" doc:"name:value pairs, set where the name is present."`
	Add    transform.RequestFields `json:"add" doc:"name:value pairs, set where the name is absent."`
	Append transform.RequestFields `json:"append" doc:"name:value pairs, added to the values that are there."`
}

func build(setup *plugin.Setup, s *settings) plugin.Hooks {
	request := transform.Request{
		Method: s.HTTPMethod, URI: s.Replace.URI,
		Remove: s.Remove, Rename: s.Rename, Replace: s.Replace.RequestFields, Add: s.Add, Append: s.Append,
	}
	return request.Hooks(setup)
}
