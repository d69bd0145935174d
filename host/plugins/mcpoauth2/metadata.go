package mcpoauth2

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/internal/router"
	"github.com/sluice/sluice/host/plugin"
)

const wellKnown = "/.well-known/oauth-protected-resource"

// metadata tells a client where to get a token (RFC 9728).
type metadata struct {
	Resource             string   `json:"resource"`
	AuthorizationServers []string `json:"authorization_servers"`
	Scopes               []string `json:"scopes_supported,omitempty"`
	BearerMethods        []string `json:"bearer_methods_supported"`
}

// publish serves the metadata at Kong's address and at RFC 9728's, and returns the URL for challenges.
func publish(setup *plugin.Setup, cfg *Config) string {
	resource, err := url.Parse(cfg.Resource)
	if err != nil {
		return "" // reported with the other URLs
	}
	body, _ := json.Marshal(metadata{cfg.Resource, cfg.AuthorizationServers, cfg.ScopesSupported, []string{"header"}}) // strings always encode
	base := strings.TrimSuffix(resource.EscapedPath(), "/")
	advertised, err := resource.Parse(cmp.Or(cfg.MetadataEndpoint, base+wellKnown))
	if err != nil {
		setup.Invalid(cfg.Pos, "metadata_endpoint must be a path such as %s", wellKnown+base)
		return ""
	}
	for _, path := range []string{advertised.EscapedPath(), base + wellKnown, wellKnown + base, wellKnown + resource.EscapedPath()} {
		if normal, err := router.Normalize(nil, []byte(path)); err == nil {
			setup.Published[string(normal)] = serve(resource.Host, body, setup.Published[string(normal)])
		}
	}
	return advertised.String()
}

// serve leaves requests for other hosts to whoever had the path before, if anyone did.
func serve(host string, body []byte, earlier func(*plugin.Call)) func(*plugin.Call) {
	return func(call *plugin.Call) {
		http := call.HTTP
		if earlier != nil && !strings.EqualFold(string(http.Host()), host) {
			earlier(call)
			return
		}
		// The document is public, and clients in browsers need it too.
		http.Response.Header.Set(fasthttp.HeaderAccessControlAllowOrigin, "*")
		switch {
		case http.IsGet(), http.IsHead():
			http.Success("application/json", body)
		case http.IsOptions():
			http.Response.Header.Set(fasthttp.HeaderAccessControlAllowHeaders, "*")
			http.SetStatusCode(fasthttp.StatusNoContent)
		default:
			http.Response.Header.Set(fasthttp.HeaderAllow, "GET, HEAD, OPTIONS")
			call.Refuse(plugin.Refuse(fasthttp.StatusMethodNotAllowed, "the metadata is read with GET"))
		}
	}
}
