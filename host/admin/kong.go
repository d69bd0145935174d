package admin

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/plugins"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/document"
)

// records returns a snapshot's entities, secrets included.
func records(snapshot *host.Snapshot) []config.Record {
	return snapshot.Config.Export(func(name string) any {
		if kind := plugins.Find(name); kind != nil {
			return kind.NewConfig()
		}
		return nil
	})
}

// shown returns the entities of one list, or of all, without their secrets.
func shown(snapshot *host.Snapshot, list string) []config.Record {
	found := slices.DeleteFunc(records(snapshot), func(r config.Record) bool { return list != "" && r.List != list })
	for i := range found {
		found[i].Fields = snapshot.Config.Mask(found[i].Fields)
	}
	return found
}

// dumpOf returns a snapshot's configuration as one decK file without secrets.
func dumpOf(snapshot *host.Snapshot) *document.Node {
	file := document.NewObject()
	file.Set("_format_version", document.NewString("3.0"))
	for _, record := range shown(snapshot, "") {
		if file.Get(record.List) == nil {
			file.Set(record.List, document.NewArray())
		}
		list := file.Get(record.List)
		list.Items = append(list.Items, record.Fields)
	}
	return file
}

func (s *Server) status(w http.ResponseWriter, _ *http.Request) {
	snapshot := s.Gateway.Current()
	// Of the dump, since a hash of the secrets would let them be guessed.
	hash := sha256.Sum256(dumpOf(snapshot).AppendJSON(nil))
	Reply(w, http.StatusOK, map[string]any{
		"version":            mcp.Release(),
		"configuration_hash": hex.EncodeToString(hash[:16]),
		"server":             map[string]any{"connections_active": s.Gateway.Connections()},
	})
}

func (s *Server) list(list string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		data := []*document.Node{}
		for _, record := range shown(s.Gateway.Current(), list) {
			data = append(data, record.Fields)
		}
		Reply(w, http.StatusOK, map[string]any{"data": data, "next": nil})
	}
}

func (s *Server) entity(list string) http.HandlerFunc {
	nameKey := "name"
	if list == "plugins" {
		nameKey = "instance_name"
	}
	return func(w http.ResponseWriter, r *http.Request) {
		for _, record := range shown(s.Gateway.Current(), list) {
			if name := r.PathValue("name"); record.ID == name || record.Fields.Get(nameKey).String() == name {
				Reply(w, http.StatusOK, record.Fields)
				return
			}
		}
		Refuse(w, http.StatusNotFound, "Not found")
	}
}

// configText is how Kong wraps a decK file in JSON, in both directions.
type configText struct {
	Config string `json:"config"`
}

func (s *Server) dump(w http.ResponseWriter, _ *http.Request) {
	Reply(w, http.StatusOK, configText{string(dumpOf(s.Gateway.Current()).AppendYAML(nil))})
}
