package mcpoauth2_test

import (
	"context"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp/mcptest"
)

func TestOfficialClientLogsInFromOur401(t *testing.T) {
	t.Parallel()
	for _, version := range hosttest.Eras {
		provider, err := mockoidc.Run()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = provider.Shutdown() })
		api, g := hosttest.NewAPI(t, hosttest.JSON(`{"ok":true}`)), hosttest.New(t, host.Options{})
		endpoint := g.URL + "/mcp"
		provider.ClientID = endpoint // which this server makes the audience
		g.Load("%s", hosttest.WithPlugin("ai-mcp-oauth2",
			"{resource: '"+endpoint+"', authorization_servers: ['"+provider.Issuer()+"'], scopes_supported: [openid], claim_to_header: [{claim: sub, header: X-User}]}", api.URL))

		var logins []url.Values
		handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
			PreregisteredClient: &oauthex.ClientCredentials{ClientID: provider.ClientID, ClientSecretAuth: &oauthex.ClientSecretAuth{ClientSecret: provider.ClientSecret}},
			RedirectURL:         "http://127.0.0.1/never-called",
			AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
				logins = append(logins, queryOf(args.URL))
				answer := queryOf(hosttest.Do(t, "GET", args.URL, "").Header.Get("Location"))
				return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state")}, nil
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil).
			Connect(t.Context(), &sdk.StreamableClientTransport{Endpoint: endpoint, OAuthHandler: handler}, &sdk.ClientSessionOptions{ProtocolVersion: version})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = session.Close() })

		if text, _ := hosttest.CallText(t, session, "read", "{}"); text != `{"ok":true}` || session.InitializeResult().ProtocolVersion != version {
			t.Errorf("%s: got %s in %s", version, text, session.InitializeResult().ProtocolVersion)
		}
		if len(logins) != 1 || logins[0].Get("resource") != endpoint || logins[0].Get("code_challenge_method") != "S256" {
			t.Errorf("%s: the logins were %v", version, logins)
		}
		if header := api.Last().Header; header.Get("X-User") != mockoidc.DefaultUser().Subject || header.Get("Authorization") != "" {
			t.Errorf("%s: the upstream got %v", version, header)
		}
	}
}

func queryOf(address string) url.Values {
	_, query, _ := strings.Cut(address, "?")
	values, _ := url.ParseQuery(query)
	return values
}

// loadCorpus serves a file of the corpus, with all its services at a mock.
func loadCorpus(t *testing.T, g *hosttest.Gateway, pattern string, mock *hosttest.API) {
	t.Helper()
	text, err := os.ReadFile(mcptest.Corpus(t, pattern)[0])
	if err != nil {
		t.Fatal(err)
	}
	_, port, _ := strings.Cut(mock.Listener.Addr().String(), ":")
	text = regexp.MustCompile(`(?m)^( +host:) .*$`).ReplaceAll(text, []byte("$1 127.0.0.1"))
	g.Load("%s", regexp.MustCompile(`(?m)^( +port:) .*$`).ReplaceAll(text, []byte("$1 "+port)))
}

func TestKongsOIDCACLFile(t *testing.T) {
	t.Parallel()
	api, issuer, g := hosttest.NewAPI(t, hosttest.JSON(`[]`)), hosttest.NewIssuer(t), hosttest.New(t, host.Options{})
	g.Env["DECK_AUTH0_ISSUER"] = issuer.URL + "/"
	loadCorpus(t, g, "kong/*oidc-acl.yaml", api)
	const path = "/accounts/mcp"
	of := func(department any) string {
		return issuer.Bearer(claims{"aud": "http://localhost:8000" + path, "https://kong-mcp-testbed.example/department": department})
	}

	g.Call(path, "list-all-accounts", "{}").Want(t, 401)
	for department, want := range map[any][]string{
		"finance":   {"create-a-transaction", "create-an-account", "list-all-accounts", "list-all-transactions"},
		"marketing": {"create-an-account", "list-all-accounts"},
		nil:         nil,
	} {
		if got := g.ToolNames(path, of(department)); !slices.Equal(got, want) {
			t.Errorf("%v sees %q", department, got)
		}
	}
	const account = `{"path_accountId":"7"}`
	if reply := g.Call(path, "list-all-transactions", account, of("finance")); reply.Text() != "[]" || api.Last().URI != "/accounts/7/transactions" {
		t.Errorf("got %s from %+v", reply.Body, api.Last())
	}
	g.Call(path, "list-all-transactions", account, of("marketing")).WantToolError(t, "you may not call")
	g.Stdout.WaitForLine(t, `"primitive_name":"list-all-transactions","action":"deny"`)
	g.Do("GET", "/transactions/7", "").Want(t, 403)
	g.Do("GET", "/accounts", "").Want(t, 403)
	if len(api.Requests()) != 1 {
		t.Errorf("the upstream got %+v", api.Requests())
	}
}

func TestKongsPassthroughAuthFile(t *testing.T) {
	t.Parallel()
	server, g := hosttest.NewAPI(t, mcptest.NewPeer("web", hosttest.Eras[0]).Handler().ServeHTTP), hosttest.New(t, host.Options{})
	loadCorpus(t, g, "kong/*passthrough-auth.yaml", server)
	const path, key = "/mcp/tools", "mcp-key-001"

	g.Call(path, "echo", "{}").Want(t, 401)
	g.Call(path, "echo", "{}", "X-API-Key: wrong").Want(t, 401)
	if text, _ := hosttest.CallText(t, hosttest.Connect(t, g.URL+path+"?X-API-Key="+key, hosttest.Eras[0], nil), "echo", `{"text":"hi"}`); text != "web: hi" {
		t.Errorf("got %q", text)
	}
	hosttest.Eventually(t, "the rate limit", func() bool {
		return strings.Contains(g.Call(path, "echo", "{}", "X-API-Key: "+key).Text(), "rate limit")
	})
	for _, seen := range server.Requests() {
		if seen.URI != path || seen.Header.Get("X-Api-Key") != "" || seen.Header.Get("X-Consumer-Username") != "mcp-user" {
			t.Errorf("the server got %+v", seen)
		}
	}
}
