package host

import (
	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/plugins"
	"github.com/sluice/sluice/mcp/document"
)

// Records returns every entity of the configuration, secrets included.
func (s *Snapshot) Records() []config.Record {
	return s.Config.Export(func(name string) any {
		if kind := plugins.Find(name); kind != nil {
			return kind.NewConfig()
		}
		return nil
	})
}

// speller is a plugin whose settings stand for more than they say.
type speller interface {
	SpellOut(settings, file *document.Node)
}

// SpelledOut returns a checked configuration as one decK file, without secrets,
// in which the operations of OpenAPI documents are tools like any other.
func (s *Snapshot) SpelledOut() *document.Node {
	file := document.NewObject(document.Field{Key: "_format_version", Value: document.NewString("3.0")})
	exported := map[*config.Entity]*document.Node{}
	for _, record := range s.Records() {
		if file.Get(record.List) == nil {
			file.Set(record.List, document.NewArray())
		}
		exported[record.Entity] = s.Config.Mask(record.Fields)
		file.Get(record.List).Items = append(file.Get(record.List).Items, exported[record.Entity])
	}
	for _, instance := range s.load.Instances {
		if plugin, ok := instance.Value.(speller); ok {
			plugin.SpellOut(exported[&instance.Config.Entity].Get("config"), file)
		}
	}
	return file
}
