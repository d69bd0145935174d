package proxy_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/proxy"
)

func TestPanicInATransportCostsOneRequest(t *testing.T) {
	t.Parallel()
	for where, c := range map[string]struct{ method, want string }{
		"handshake":     {mcp.MethodInitialize, "An unexpected error"},
		"pending call":  {mcp.MethodCallTool, "An unexpected error"},
		"stream reader": {"", `"text":"echo"`}, // the call does without the stream
	} {
		var panicked atomic.Bool
		server := newMemory(t).Proxy(proxy.Upstream{Key: "k", Transport: mcp.HandlerFunc(func(ctx context.Context, req *mcp.Request) mcp.Response {
			if req.Method == c.method && !panicked.Swap(true) {
				panic("a fault")
			}
			return oneTool("echo")(ctx, req)
		})})
		for _, want := range []string{c.want, `"text":"echo"`} {
			if got := send(t, server, request(newVersion, mcp.MethodCallTool, `{"name":"echo"}`)); !strings.Contains(got, want) || !panicked.Load() {
				t.Errorf("%s: got %s, want %s", where, got, want)
			}
		}
	}
}

func TestPanicInAMemberCostsOnlyThatMember(t *testing.T) {
	t.Parallel()
	broken := mcp.HandlerFunc(func(context.Context, *mcp.Request) mcp.Response { panic("a fault") })
	federation, _ := federate(t,
		&proxy.Member{Name: "broken", Key: "a", Prefix: "a_", Handler: broken},
		&proxy.Member{Name: "sound", Key: "b", Handler: oneTool("echo")})
	for _, c := range []struct{ method, params, want string }{
		{mcp.MethodInitialize, `{}`, `"instructions":"echo"`},
		{mcp.MethodListTools, `{}`, `[{"name":"echo"}],"_meta":{"sluice/problems":["the tools of broken are left out: An unexpected error`},
		{mcp.MethodCallTool, `{"name":"echo"}`, `"text":"echo"`},
	} {
		if got := send(t, federation, request(oldVersion, c.method, c.params)); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s", c.method, got)
		}
	}
}
