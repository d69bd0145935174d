package mcpproxy_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/mcptest"
)

const allAnswers = "Ada to you, a model, file:///home"

func startSSEPeer(t *testing.T) *upstreamPeer {
	peer := startPeer(t, "old", oldEra)
	peer.become(peer.SSEHandler())
	return peer
}

func (p *upstreamPeer) wantCancelled(t *testing.T, label string) {
	t.Helper()
	hosttest.Eventually(t, "the cancellation", func() bool { _, ok := p.Cancelled.Load(label); return ok })
}

func TestServerOfTheSSETransportServesEveryClient(t *testing.T) {
	t.Parallel()
	for _, version := range hosttest.Eras {
		for _, path := range []string{"/old", "/all"} {
			t.Run(version+path, func(t *testing.T) {
				peer := startSSEPeer(t)
				gateway := hosttest.Start(t, listener("")+"services:\n"+passthrough("old", peer.URL+"/sse?team=a", "",
					"{name: request-transformer, config: {add: {headers: ['X-Api-Key:the-gateways-key']}}}"))
				u := connect(t, gateway.URL+path, version)
				if tools := u.tools(); !slices.Contains(tools, "wait") {
					t.Errorf("listed %v", tools)
				}
				u.want("count", "{}", "1")
				u.want("count", "{}", "2")
				u.want("ask", `{"text":"you"}`, allAnswers)
				u.want("echo", `{"text":"the-gateways-key"}`, "old: REDACTED")

				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				u.wait(ctx, "wait", "long")
				cancel()
				peer.wantCancelled(t, "long")
				for _, seen := range peer.Requests() {
					if seen.Header.Get("X-Api-Key") == "" || !strings.HasPrefix(seen.URI, "/sse?team=a") {
						t.Errorf("the server got %s %s %v", seen.Method, seen.URI, seen.Header)
					}
				}
			})
		}
	}
}

func TestSSESessionOutlivesAReloadAndEndsWithItsClient(t *testing.T) {
	t.Parallel()
	peer := startSSEPeer(t)
	file := "services:\n" + passthrough("old", peer.URL, "")
	gateway := hosttest.Start(t, file)
	u := connect(t, gateway.URL+"/old", oldEra)
	u.want("count", "{}", "1")
	gateway.Load(file + consumers)
	u.want("count", "{}", "2")
	_ = u.Close()
	hosttest.Eventually(t, "the end of the server's session", func() bool { return len(slices.Collect(peer.Sessions())) == 0 })

	if reply := gateway.Call("/old", "count", "{}"); reply.Text() != "1" {
		t.Errorf("a call without a handshake got %s", reply.Body)
	}
	peer.CloseClientConnections()
	hosttest.Eventually(t, "a new session", func() bool { return gateway.Call("/old", "count", "{}").Text() == "1" })
}

func TestSSEEndpointOnAnotherHostGetsNothing(t *testing.T) {
	t.Parallel()
	other := hosttest.NewAPI(t, hosttest.JSON("{}"))
	server := hosttest.NewAPI(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			http.Error(w, "nothing at "+r.RequestURI, http.StatusMethodNotAllowed)
			return
		}
		fmt.Fprintf(w, "event: endpoint\ndata: %s/messages?id=1\n\n", other.URL)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	reply := hosttest.Start(t, "services:\n"+passthrough("old", server.URL+"/sse", "")).Call("/old", "echo", "{}")
	if len(other.Requests()) > 0 || !strings.Contains(reply.Body, "nothing at /messages?id=1") {
		t.Errorf("the other host got %v, and the client %s", other.Requests(), reply.Body)
	}
}

func TestClientOfTheSSETransportIsServed(t *testing.T) {
	t.Parallel()
	for _, version := range hosttest.Eras {
		t.Run("by a server of "+version, func(t *testing.T) {
			peer := startPeer(t, "web", version)
			gateway := hosttest.Start(t, consumers+listener("", keyAuth)+"services:\n"+restSource(t, "rest")+passthrough("web", peer.URL, ""))
			changed := make(chan string, 100)
			client := mcptest.NewAnswerer(&sdk.ClientOptions{ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { changed <- "" }})
			session, err := client.Connect(t.Context(), &sdk.SSEClientTransport{Endpoint: gateway.URL + "/all?apikey=alice-key"}, &sdk.ClientSessionOptions{ProtocolVersion: mcp.Version20241105})
			if err != nil {
				t.Fatal(err)
			}
			defer session.Close()
			u := &user{ClientSession: session, t: t}
			if got := session.InitializeResult().ProtocolVersion; got != mcp.Version20241105 || !slices.Contains(u.tools(), "rest") {
				t.Errorf("the session is of %s, with %v", got, u.tools())
			}
			u.want("ask", `{"text":"you"}`, allAnswers)
			hosttest.Eventually(t, "word of a new tool", func() bool { u.want("grow", `{"text":"new"}`, ""); return len(changed) > 0 })
			for _, seen := range peer.Requests() {
				if strings.Contains(seen.URI, "?") {
					t.Errorf("the server got %s", seen.URI)
				}
			}
		})
	}
}

func TestSSEStreamTakesOnlyItsOwnersMessagesPastTheGuards(t *testing.T) {
	t.Parallel()
	peer := startPeer(t, "web", newEra)
	gateway := hosttest.Start(t, consumers+"services:\n"+passthrough("web", peer.URL, "tools: [{name: user, acl: {deny: [alice]}}]", keyAuth))
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, gateway.URL+"/web", nil)
	request.Header = http.Header{"Accept": {"text/event-stream"}, "Apikey": {"alice-key"}}
	stream, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Body.Close()
	lines := bufio.NewScanner(stream.Body)
	next := func() string {
		for lines.Scan() {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				return data
			}
		}
		t.Fatal(io.ErrUnexpectedEOF)
		return ""
	}
	endpoint := strings.TrimPrefix(next(), ".")

	gateway.Call(endpoint, "echo", "{}").Want(t, http.StatusUnauthorized)
	gateway.Call(endpoint, "echo", "{}", "apikey: bob-key").Want(t, http.StatusNotFound)
	gateway.Call(endpoint+"x", "echo", "{}", "apikey: alice-key").Want(t, http.StatusNotFound)
	gateway.Post(endpoint, "{", "apikey: alice-key").Want(t, http.StatusBadRequest)
	gateway.Call(endpoint, "user", "{}", "apikey: alice-key").Want(t, http.StatusAccepted)
	if answer := next(); !strings.Contains(answer, `"isError":true`) || peer.received("tools/call") > 0 {
		t.Errorf("a denied call got %s, and %d calls reached the server", answer, peer.received("tools/call"))
	}

	gateway.Call(endpoint, "wait", `{"text":"left"}`, "apikey: alice-key").Want(t, http.StatusAccepted)
	hosttest.Eventually(t, "the call", func() bool { return peer.Waiting.Load() == 1 })
	_ = stream.Body.Close()
	peer.wantCancelled(t, "left")
}
