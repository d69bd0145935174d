package hosttest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/mcp"
)

// Reply is a whole HTTP reply.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Get returns the part of the JSON body at a gjson path.
func (r Reply) Get(path string) gjson.Result { return gjson.Get(r.Body, path) }

// Text returns the text of a tool's result.
func (r Reply) Text() string { return r.Get("result.content.0.text").Str }

// IsError reports whether the reply is a tool's error.
func (r Reply) IsError() bool { return r.Get("result.isError").Bool() }

// Do sends a request. Each header is written "Name: value".
func (g *Gateway) Do(method, path, body string, headers ...string) Reply {
	g.t.Helper()
	return Do(g.t, method, g.URL+path, body, headers...)
}

// Do sends a request to a URL, and follows no redirect.
func Do(t testing.TB, method, url, body string, headers ...string) Reply {
	t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	client := http.Client{Timeout: patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		t.Errorf("%s %s: %v", method, url, err) // not Fatal, so that other goroutines may call
		return Reply{}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Errorf("%s %s: %v", method, url, err)
	}
	return Reply{response.StatusCode, response.Header, string(text)}
}

// Post sends one MCP message as it is.
func (g *Gateway) Post(path, message string, headers ...string) Reply {
	g.t.Helper()
	return g.Do(http.MethodPost, path, message, append([]string{"Content-Type: application/json", "Accept: application/json, text/event-stream"}, headers...)...)
}

// Call calls a tool without a handshake, as a 2025-11-25 client.
func (g *Gateway) Call(path, tool, arguments string, headers ...string) Reply {
	g.t.Helper()
	message := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments)
	return g.Post(path, message, append([]string{mcp.HeaderVersion + ": " + mcp.Version20251125}, headers...)...)
}

// ToolNames lists the names of the tools that a caller sees.
func (g *Gateway) ToolNames(path string, headers ...string) (names []string) {
	g.t.Helper()
	for _, name := range g.Post(path, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, headers...).Get("result.tools.#.name").Array() {
		names = append(names, name.Str)
	}
	return names
}

// Eras has the newest protocol version of each era.
var Eras = []string{mcp.Version20251125, mcp.Version20260728}

// Connect returns a session of the official client that has settled on version. options may be nil.
func Connect(t testing.TB, url, version string, options *sdk.ClientOptions) *sdk.ClientSession {
	t.Helper()
	return ConnectClient(t, sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, options), url, version)
}

// ConnectClient is Connect for a client that the test has set up.
func ConnectClient(t testing.TB, client *sdk.Client, url, version string) *sdk.ClientSession {
	t.Helper()
	session, err := client.Connect(t.Context(), &sdk.StreamableClientTransport{Endpoint: url}, &sdk.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != version {
		t.Fatalf("the client settled on %s, not %s", got, version)
	}
	return session
}

// CallText calls a tool and returns the one text of its result.
func CallText(t testing.TB, session *sdk.ClientSession, tool, arguments string) (text string, isError bool) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		t.Fatal(err)
	}
	if len(result.Content) != 1 {
		t.Fatalf("the result has %d contents, not one", len(result.Content))
	}
	content, ok := result.Content[0].(*sdk.TextContent)
	if !ok {
		t.Fatalf("the result holds a %T, not text", result.Content[0])
	}
	return content.Text, result.IsError
}
