package mcpproxy_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp"
)

func TestServerThatHangsUpWithoutAReplyIsSaidTo(t *testing.T) {
	t.Parallel()
	peer, err := url.Parse(startPeer(t, "web", newEra).URL)
	if err != nil {
		t.Fatal(err)
	}
	relay := httputil.NewSingleHostReverseProxy(peer)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte(mcp.MethodCallTool)) {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		relay.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	gateway := hosttest.Start(t, "services:\n"+passthrough("web", server.URL, ""))
	if reply := callStateless(gateway, "/web", "count", ""); !strings.Contains(reply.Body, "closed the connection without a reply") {
		t.Errorf("got %s", reply.Body)
	}
}
