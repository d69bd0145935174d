//go:build interop

package interop

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/mcptest"
)

const issuedToken = "the-users-token"

// startLogin starts an authorization server at which every user consents.
func startLogin(t *testing.T) *hosttest.API {
	var challenge atomic.Value
	return hosttest.NewAPI(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/.well-known/oauth-authorization-server":
			hosttest.JSON(fmt.Sprintf(`{"issuer":"http://%[1]s","authorization_endpoint":"http://%[1]s/authorize","token_endpoint":"http://%[1]s/token",
				"registration_endpoint":"http://%[1]s/register","response_types_supported":["code"],"code_challenge_methods_supported":["S256"]}`, r.Host))(w, r)
		case "/register":
			hosttest.JSON(`{"client_id":"a-client","redirect_uris":["http://127.0.0.1/callback"]}`)(w, r)
		case "/authorize":
			challenge.Store(r.FormValue("code_challenge"))
			http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+url.Values{"code": {"a-code"}, "state": r.Form["state"]}.Encode(), http.StatusFound)
		case "/token":
			if sum := sha256.Sum256([]byte(r.FormValue("code_verifier"))); base64.RawURLEncoding.EncodeToString(sum[:]) != challenge.Load() {
				http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
				return
			}
			hosttest.JSON(`{"access_token":"`+issuedToken+`","token_type":"Bearer"}`)(w, r)
		default:
			http.NotFound(w, r)
		}
	})
}

func TestInteropTypeScriptClientLogsInAtAServerBehindAPassthrough(t *testing.T) {
	const metadataPath = "/.well-known/oauth-protected-resource/mcp"
	login, peer := startLogin(t), mcptest.NewPeer("peer", mcp.Version20251125).Handler()
	server := hosttest.NewAPI(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == metadataPath:
			hosttest.JSON(fmt.Sprintf(`{"resource":"http://%s/mcp","authorization_servers":[%q]}`, r.Host, login.URL))(w, r)
		case r.Header.Get("Authorization") != "Bearer "+issuedToken:
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="http://`+r.Host+metadataPath+`"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			peer.ServeHTTP(w, r)
		}
	})
	gateway := hosttest.Start(t, `services: [{url: %s/mcp, routes: [{paths: [/tracker], plugins: [{name: ai-mcp-proxy, config: {mode: passthrough-listener}}]}]}]`, server.URL)
	if result := hosttest.Launch(t, ".", "node", "login.js", gateway.URL+"/tracker").Output(); !strings.Contains(result, "peer: in") {
		t.Errorf("the result is %s", result)
	}
}
