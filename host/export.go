package host

import (
	"slices"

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

// Shown returns the entities of one list, or of all, without their secrets.
func (s *Snapshot) Shown(list string) []config.Record {
	found := slices.DeleteFunc(s.Records(), func(r config.Record) bool { return list != "" && r.List != list })
	for i := range found {
		found[i].Fields = s.Config.Mask(found[i].Fields)
	}
	return found
}

// Dump returns the configuration as one decK file without secrets.
func (s *Snapshot) Dump() *document.Node {
	file := document.NewObject(document.Field{Key: "_format_version", Value: document.NewString("3.0")})
	for _, record := range s.Shown("") {
		if file.Get(record.List) == nil {
			file.Set(record.List, document.NewArray())
		}
		list := file.Get(record.List)
		list.Items = append(list.Items, record.Fields)
	}
	return file
}

// speller is a plugin whose settings stand for more than they say.
type speller interface {
	SpellOut(settings, file *document.Node)
}

// SpelledOut is Dump for a configuration that was checked and not served, with
// the operations of its OpenAPI documents as tools like any other.
func (s *Snapshot) SpelledOut() *document.Node {
	file := s.Dump()
	for _, instance := range s.load.Instances {
		if plugin, ok := instance.Value.(speller); ok {
			exported := file.Get("plugins").Items[slices.Index(s.Config.Plugins, instance.Config)]
			plugin.SpellOut(exported.Get("config"), file)
		}
	}
	return file
}
