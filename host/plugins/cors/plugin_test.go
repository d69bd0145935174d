package cors_test

import (
	"net/http"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
)

const (
	name    = "cors"
	app     = "https://app.example.com"
	from    = "Origin: "
	granted = "Access-Control-Allow-Origin: "
	asks    = "Access-Control-Request-Method: POST"
)

func generous(t *testing.T) *hosttest.API {
	return hosttest.NewAPI(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.WriteHeader(http.StatusAccepted)
	})
}

func TestOriginsAgreeWithTheEndpointsCheck(t *testing.T) {
	g := hosttest.StartPlugin(t, name, `{credentials: true, origins: ['https://app.example.com:443/', 'https://\w+\.preview\.test', docs.test, 'http://[2001:db8::1]:81']}`, generous(t))
	for _, origin := range []string{app, "https://a1.preview.test", "http://docs.test", "http://[2001:db8::1]:81"} {
		g.Do("GET", "/api", "", from+origin).Want(t, 202, granted+origin, "Access-Control-Allow-Credentials: true", "Vary: Origin")
		g.Call("/mcp", "read", "{}", from+origin).Want(t, 200, granted+origin)
	}
	for _, origin := range []string{"http://app.example.com", "https://appxexample.com", app + ".other.test", "https://a.preview.test.other.test", "https://mydocs.test", "null"} {
		g.Do("GET", "/api", "", from+origin).Want(t, 202, granted, "Access-Control-Allow-Credentials: ", "Vary: Origin")
		g.Call("/mcp", "read", "{}", from+origin).Want(t, 403, granted)
	}
}

func TestOnlyAnExplicitStarOpensAnEndpointToEveryPage(t *testing.T) {
	g := hosttest.StartPlugin(t, name, `{}`, generous(t))
	g.Do("GET", "/api", "").Want(t, 202, granted+"*")
	g.Call("/mcp", "read", "{}", from+app).Want(t, 403)

	g = hosttest.StartPlugin(t, name, `{origins: ['*'], exposed_headers: [Link], allow_origin_absent: false}`, generous(t))
	g.Do("GET", "/api", "").Want(t, 202, granted)
	g.Do("GET", "/api", "", from+app).Want(t, 202, granted+"*", "Access-Control-Expose-Headers: Link")
	g.Call("/mcp", "read", "{}", from+app).Want(t, 200, granted+"*", "Access-Control-Expose-Headers: Link,Mcp-Session-Id,Mcp-Protocol-Version,WWW-Authenticate,Retry-After")
}

func TestPreflight(t *testing.T) {
	const wanted, allowed = "Access-Control-Request-Headers: content-type, mcp-param-region, x-other", "Access-Control-Allow-Headers: "
	g := hosttest.StartPlugin(t, name, `{origins: '`+app+`', headers: [apikey], methods: [get, post], max_age: 600, private_network: true}`, generous(t))
	g.Do("OPTIONS", "/api", "", from+app, asks, wanted, "Access-Control-Request-Private-Network: true").Want(t, 200,
		granted+app, allowed+"apikey", "Access-Control-Allow-Methods: GET,POST", "Access-Control-Max-Age: 600", "Access-Control-Allow-Private-Network: true").WantBody(t, "")
	g.Do("OPTIONS", "/mcp", "", from+app, asks, wanted).Want(t, 200, allowed+"apikey,content-type,mcp-param-region")
	g.Do("OPTIONS", "/api", "", from+app).Want(t, 202)

	g = hosttest.StartPlugin(t, name, `{preflight_continue: true}`, generous(t))
	g.Do("OPTIONS", "/api", "", from+app, asks).Want(t, 202)
	g.Do("OPTIONS", "/mcp", "", from+app, asks, wanted).Want(t, 200, allowed+"content-type,mcp-param-region,x-other")
}

func TestMistakes(t *testing.T) {
	hosttest.WantProblems(t, name, map[string]string{
		`{origins: ['https://*.example.com']}`: "not wildcards",
		`{origins: ['https://(a']}`:            "regular expression",
	})
}
