package matrix_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/host/hosttest"
)

// mocks is all that the gateways talk to. Every call has a mark of its own in
// its arguments, so that all cells can share them.
type mocks struct {
	restURL, serverURL string
	command            []string
	issuer             *hosttest.Issuer
	logs, traces       *hosttest.API

	mu       sync.Mutex
	arrivals map[string][]arrival
}

// arrival is a call as a tool got it. At a local server it has only a body.
type arrival struct {
	method, uri string
	header      http.Header
	body        gjson.Result
}

func startMocks(t *testing.T) *mocks {
	m := &mocks{
		issuer: hosttest.NewIssuer(t), logs: hosttest.NewAPI(t, hosttest.JSON("{}")), traces: hosttest.NewAPI(t, hosttest.JSON("{}")),
		arrivals: map[string][]arrival{},
	}
	server := m.newServer()
	m.restURL, m.serverURL, m.command = serveHTTP(t, m.serveREST), serveHTTP(t, overHTTP(server))+"/mcp", overStdio(t, server)
	return m
}

func serveHTTP(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// run is the tool behind every backend.
func (m *mocks) run(call arrival) (result string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	mark := call.body.Get("mark").Str
	m.arrivals[mark] = append(m.arrivals[mark], call)
	return asJSON(object{"mark": mark, "ssn": "078-05-1120"})
}

func (m *mocks) arrived(mark string) []arrival {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.arrivals[mark])
}

func (m *mocks) serveREST(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	hosttest.JSON(m.run(arrival{r.Method, r.RequestURI, r.Header, gjson.ParseBytes(body)}))(w, r)
}

// The SDK shows a tool the request's headers only, so these carry the rest.
const (
	methodHeader = "Seen-Method"
	uriHeader    = "Seen-Uri"
)

func (m *mocks) newServer() *sdk.Server {
	options := &sdk.ServerOptions{Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}}
	server := sdk.NewServer(&sdk.Implementation{Name: "mock", Version: "1"}, options)
	for _, name := range []string{tool, otherTool} {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: object{"type": "object"}}, func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			call := arrival{body: gjson.ParseBytes(req.Params.Arguments)}
			if req.Extra != nil {
				call.header = req.Extra.Header
				call.method, call.uri = call.header.Get(methodHeader), call.header.Get(uriHeader)
			}
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: m.run(call)}}}, nil
		})
	}
	return server
}

// overHTTP serves at any path, and takes PUT for POST, since transformers change both.
func overHTTP(server *sdk.Server) http.HandlerFunc {
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true})
	return func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set(methodHeader, r.Method)
		r.Header.Set(uriHeader, r.RequestURI)
		if r.Method == http.MethodPut {
			r.Method = http.MethodPost
		}
		handler.ServeHTTP(w, r)
	}
}

// overStdio returns the command of a process that is server on its standard input and output.
func overStdio(t *testing.T, server *sdk.Server) (command []string) {
	relay := filepath.Join(t.TempDir(), "relay.exe")
	build := exec.Command("go", "build", "-o", relay, "./testdata/relay")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	listener := listen(t)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { _ = server.Run(context.Background(), &sdk.IOTransport{Reader: conn, Writer: conn}) }()
		}
	}()
	return []string{relay, listener.Addr().String()}
}
