// Package responsetransformer is Kong's response-transformer: it edits a
// reply's headers and top-level JSON fields. The rules are in
// internal/transform. It may import no other plugin.
package responsetransformer

import (
	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/host/plugins/internal/transform"
)

// Kind is the plugin.
var Kind = plugin.Define("response-transformer", 800, plugin.Content, plugin.AllBackends, build)

type settings struct {
	Remove  fields      `json:"remove" doc:"Names to remove."`
	Rename  fields      `json:"rename" doc:"old:new pairs."`
	Replace typedFields `json:"replace" doc:"name:value pairs, set where the name is present."`
	Add     typedFields `json:"add" doc:"name:value pairs, set where the name is absent."`
	Append  typedFields `json:"append" doc:"name:value pairs, added to the values that are there."`
}

type fields struct {
	Headers []config.Text `json:"headers"`
	JSON    []config.Text `json:"json"`
}

type typedFields struct {
	fields
	JSONTypes []string `json:"json_types" check:"enum=string|number|boolean" doc:"The type of each value in json."`
}

func build(setup *plugin.Setup, s *settings) plugin.Hooks {
	headers := transform.Lists{Remove: s.Remove.Headers, Rename: s.Rename.Headers, Replace: s.Replace.Headers, Add: s.Add.Headers, Append: s.Append.Headers}
	json := transform.Lists{
		Remove: s.Remove.JSON, Rename: s.Rename.JSON,
		Replace: s.Replace.JSON, ReplaceTypes: s.Replace.JSONTypes,
		Add: s.Add.JSON, AddTypes: s.Add.JSONTypes,
		Append: s.Append.JSON, AppendTypes: s.Append.JSONTypes,
	}
	return transform.ResponseHooks(setup, headers, json)
}
