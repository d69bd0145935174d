package console

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/sluice/sluice/host/admin"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp"
)

type endpoint struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Host is empty where the route answers to any.
	Host    string   `json:"host"`
	Path    string   `json:"path"`
	Plugins []string `json:"plugins"`
	// Credential is the header in which callers are to prove who they are, if any.
	Credential string `json:"credential"`
}

func (c *Console) endpoints(w http.ResponseWriter, _ *http.Request) {
	list := []endpoint{}
	for _, route := range c.gateway.Current().Endpoints() {
		list = append(list, describe(route))
	}
	admin.Reply(w, http.StatusOK, map[string]any{"version": mcp.Release(), "url": c.url, "endpoints": list})
}

func describe(route *plugin.Route) endpoint {
	described := endpoint{ID: route.ID, Name: route.Name, Host: route.PublicHost(), Path: route.PublicPath()}
	for instance := range route.Instances {
		described.Plugins = append(described.Plugins, instance.Kind.Name)
		described.Credential = cmp.Or(described.Credential, cmp.Or(instance.CredentialHeaders...))
	}
	described.Plugins = slices.Compact(described.Plugins)
	return described
}

// route returns the endpoint that a request names, or answers that there is none.
func (c *Console) route(w http.ResponseWriter, r *http.Request) *plugin.Route {
	for _, route := range c.gateway.Current().Endpoints() {
		if route.ID == r.PathValue("id") {
			return route
		}
	}
	admin.Refuse(w, http.StatusNotFound, "the configuration no longer has this endpoint; reload the page")
	return nil
}

// tools lists them all, whoever may see them.
func (c *Console) tools(w http.ResponseWriter, r *http.Request) {
	route := c.route(w, r)
	if route == nil {
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	listings, err := route.Endpoint.Tools(ctx)
	if err != nil {
		admin.Refuse(w, http.StatusBadGateway, "the tools cannot be listed: %v", err)
		return
	}
	type priced struct {
		Tool   json.RawMessage `json:"tool"`
		Tokens int             `json:"tokens"`
	}
	tools := make([]priced, len(listings))
	for i, listing := range listings {
		tools[i] = priced{listing, mcp.EstimateTokens(listing)}
	}
	admin.Reply(w, http.StatusOK, tools)
}
