// Package requesttransformeradvanced is Kong's request-transformer-advanced,
// which adds JSON types, nested names and an allow list to request-transformer.
// The rules are in internal/transform. It may import no other plugin.
package requesttransformeradvanced

import (
	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/host/plugins/internal/transform"
)

// Kind is the plugin.
var Kind = plugin.Define("request-transformer-advanced", 802, plugin.Content, plugin.AllBackends, build)

type settings struct {
	HTTPMethod string                  `json:"http_method" doc:"The method that the upstream gets."`
	DotsInKeys bool                    `json:"dots_in_keys" default:"true" doc:"False makes names in a JSON body paths, such as items[*].price."`
	Remove     transform.RequestFields `json:"remove" doc:"Names to remove."`
	Rename     transform.RequestFields `json:"rename" doc:"old:new pairs."`
	Replace    struct {
		typedFields
		URI config.Text `json:"uri" doc:"The upstream's whole path; may hold $(uri_captures['name'])."`
	} `json:"replace" doc:"name:value pairs, set where the name is present."`
	Add    typedFields `json:"add" doc:"name:value pairs, set where the name is absent."`
	Append typedFields `json:"append" doc:"name:value pairs, added to the values that are there."`
	Allow  struct {
		Body []string `json:"body" doc:"The only fields that a body keeps."`
	} `json:"allow"`
}

type typedFields struct {
	transform.RequestFields
	JSONTypes []string `json:"json_types" check:"enum=string|number|boolean" doc:"The type of each value in body."`
}

func build(setup *plugin.Setup, s *settings) plugin.Hooks {
	request := transform.Request{
		Method: s.HTTPMethod, URI: s.Replace.URI, Allow: s.Allow.Body, Nested: !s.DotsInKeys,
		Remove: s.Remove, Rename: s.Rename,
		Replace: s.Replace.RequestFields, ReplaceTypes: s.Replace.JSONTypes,
		Add: s.Add.RequestFields, AddTypes: s.Add.JSONTypes,
		Append: s.Append.RequestFields, AppendTypes: s.Append.JSONTypes,
	}
	return request.Hooks(setup)
}
