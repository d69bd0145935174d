package mcp_test

import (
	"context"
	"testing"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/mcp"
)

func TestBatchIsChallengedOnlyIfNoneOfItHasRun(t *testing.T) {
	const challenge = `Bearer error="insufficient_scope"`
	handler := mcp.HandlerFunc(func(_ context.Context, req *mcp.Request) mcp.Response {
		if req.Method == "open" {
			return mcp.Response{Result: []byte("{}")}
		}
		return mcp.Fail(&mcp.Error{Code: 403, Status: 403, Header: map[string]string{fasthttp.HeaderWWWAuthenticate: challenge}})
	})
	for first, want := range map[string]struct {
		status    int
		challenge string
	}{"open": {200, ""}, "guarded": {403, challenge}} {
		var http fasthttp.RequestCtx
		http.Request.Header.SetMethod(fasthttp.MethodPost)
		mcp.ServeHTTP(t.Context(), &http, []byte(`[{"jsonrpc":"2.0","id":1,"method":"`+first+`"},{"jsonrpc":"2.0","id":2,"method":"guarded"}]`), handler)
		if http.Response.StatusCode() != want.status || string(http.Response.Header.Peek(fasthttp.HeaderWWWAuthenticate)) != want.challenge {
			t.Errorf("with %s first, got %s", first, &http.Response)
		}
	}
}
