package admin

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"

	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/document"
)

func (s *Server) status(w http.ResponseWriter, _ *http.Request) {
	snapshot := s.Gateway.Current()
	// Of the dump, since a hash of the secrets would let them be guessed.
	hash := sha256.Sum256(snapshot.Dump().AppendJSON(nil))
	Reply(w, http.StatusOK, map[string]any{
		"version":            mcp.Release(),
		"configuration_hash": hex.EncodeToString(hash[:16]),
		"server":             map[string]any{"connections_active": s.Gateway.Connections()},
	})
}

func (s *Server) list(list string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		data := []*document.Node{}
		for _, record := range s.Gateway.Current().Shown(list) {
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
		for _, record := range s.Gateway.Current().Shown(list) {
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
	Reply(w, http.StatusOK, configText{string(s.Gateway.Current().Dump().AppendYAML(nil))})
}
