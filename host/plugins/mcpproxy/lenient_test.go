package mcpproxy_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/host/hosttest"
)

// lenientServer lists what it is given, runs a tool of any name, and answers with the call's name and arguments.
type lenientServer struct {
	*hosttest.API
	tools atomic.Pointer[string]
}

func startLenient(t *testing.T, tools ...string) *lenientServer {
	s := new(lenientServer)
	s.list(tools...)
	s.API = hosttest.NewAPI(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		message := gjson.ParseBytes(body)
		if r.Method != http.MethodPost {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		if !message.Get("id").Exists() {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		answer := `"error":{"code":-32601,"message":"no such method"}`
		switch message.Get("method").Str {
		case "initialize":
			answer = `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"lenient","version":"1"}}`
		case "tools/list":
			answer = `"result":{"tools":[` + *s.tools.Load() + `]}`
		case "tools/call":
			answer = `"result":{"content":[{"type":"text","text":` + asJSON(message.Get("params.name").Str+" "+message.Get("params.arguments").Raw) + `}]}`
		}
		hosttest.JSON(`{"jsonrpc":"2.0","id":`+message.Get("id").Raw+`,`+answer+`}`)(w, r)
	})
	return s
}

func (s *lenientServer) list(tools ...string) { s.tools.Store(new(strings.Join(tools, ","))) }

// requestsFor counts the requests of one method.
func (s *lenientServer) requestsFor(method string) int {
	return len(slices.DeleteFunc(s.Requests(), func(seen hosttest.Seen) bool { return gjson.Get(seen.Body, "method").Str != method }))
}

func plainTools(names ...string) (tools []string) {
	for _, name := range names {
		tools = append(tools, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`, name))
	}
	return tools
}

// As Pydantic writes it.
const deployTool = `{"name":"deploy","title":"Deploy","description":"Deploys.","annotations":{"idempotentHint":true},"inputSchema":{"type":"object",
"$defs":{"Options":{"type":"object","properties":{"dry_run":{"type":"boolean"},"owner":{"type":"string"},"label":{"type":"string"}}}},
"properties":{"project":{"type":"string"},"ref":{"type":"string"},"force":{"type":"boolean"},"note":{"anyOf":[{"type":"string"},{"type":"null"}]},
"options":{"anyOf":[{"$ref":"#/$defs/Options"},{"type":"null"}]}},"required":["project","ref"]}}`

// curated serves a server at /web, and at /all with the prefix w_. server goes into its server settings.
func curated(url, server, settings string, plugins ...string) string {
	return listener("") + "services:\n" + passthrough("web", url, "server: {prefix: w_, "+server+"}, "+settings, plugins...)
}

// prefixes has what goes before a name at each of curated's endpoints.
var prefixes = map[string]string{"/web": "", "/all": "w_"}

func wantTools(t *testing.T, gateway *hosttest.Gateway, path string, want ...string) {
	t.Helper()
	if got := strings.Join(gateway.ToolNames(path), " "); got != strings.Join(want, " ") {
		t.Errorf("%s lists %q, want %q", path, got, want)
	}
}

func wantRefused(t *testing.T, reply hosttest.Reply, reason string) {
	t.Helper()
	if !reply.IsError() && !reply.Get("error").Exists() || !strings.Contains(reply.Body, reason) {
		t.Errorf("got %s, want a refusal with %q", reply.Body, reason)
	}
}

func wantText(t *testing.T, reply hosttest.Reply, want string) {
	t.Helper()
	if reply.Text() != want || reply.IsError() {
		t.Errorf("got %s, want %s", reply.Body, want)
	}
}
