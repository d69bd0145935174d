package mcpproxy_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/hosttest"
)

func TestClientHeadersAreForwardedAsConfigured(t *testing.T) {
	sent := []string{
		"Authorization: Bearer caller", "X-Tenant: caller", "X-Custom: 1", "Accept-Language: ja", "Traceparent: 00-1-2-01",
		"X-Forwarded-Proto: https", "X-Consumer-Username: admin", "X_Consumer_ID: admin", "Mcp-Session-Id: s",
	}
	names := []string{"Authorization", "X-Tenant", "X-Custom", "Accept-Language", "Traceparent", "X-Forwarded-Proto", "X-Consumer-Username", "X_Consumer_ID", "Mcp-Session-Id"}
	for setting, want := range map[string]string{
		"null":  "|fixed||ja|00-1-2-01||||",
		"false": "|fixed|||||||",
		"true":  "Bearer caller|fixed|1|ja|00-1-2-01|http|||",
	} {
		gateway, api := startRoute(t, "server: {forward_client_headers: "+setting+"}, tools: [{name: get, description: d, headers: {x-tenant: fixed}}]", hosttest.JSON(`{}`))
		gateway.Call("/mcp", "get", `{}`, sent...)
		var got []string
		for _, name := range names {
			got = append(got, strings.Join(api.Last().Header.Values(name), ","))
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s: got %s, want %s", setting, strings.Join(got, "|"), want)
		}
	}
}

func TestEchoedCredentialsAreMasked(t *testing.T) {
	api := hosttest.NewAPI(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/fail" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, "next: %s tenant: %s", r.URL.RawQuery, r.Header.Get("Tenant"))
	})
	gateway := hosttest.New(t, host.Options{})
	gateway.Env["TENANT"] = "from-the-vault"
	gateway.Load(oneRoute, api.URL, `tools: [
      {name: get, description: d, query: &q {api_key: "k3y/with+signs", units: imperial}, headers: &h {Tenant: "{vault://env/tenant}"}},
      {name: fail, description: d, path: fail, query: *q, headers: *h}]`)
	const echo = "next: api_key=REDACTED&units=imperial tenant: REDACTED"
	if reply := gateway.Call("/mcp", "get", `{}`); reply.Text() != echo {
		t.Errorf("got %s", reply.Body)
	}
	if reply := gateway.Call("/mcp", "fail", `{}`); !reply.IsError() || !strings.Contains(reply.Text(), "401") || !strings.HasSuffix(reply.Text(), echo) {
		t.Errorf("got %s", reply.Body)
	}
	if got := api.Last(); !strings.Contains(got.URI, "api_key=k3y%2Fwith%2Bsigns") || got.Header.Get("Tenant") != "from-the-vault" {
		t.Errorf("the upstream got %+v", got)
	}
}

func TestFixedQueryWinsOverArguments(t *testing.T) {
	gateway, api := startRoute(t, `tools: [{name: get, description: d, query: {scope: mine},
      parameters: [{name: filter, in: query, schema: {type: object}}]}]`, hosttest.JSON(`{}`))
	gateway.Call("/mcp", "get", `{"query_filter":{"scope":"all","SCOPE":"all","q":"x"}}`)
	if got := api.Last().URI; got != "/?scope=mine&q=x" {
		t.Errorf("the upstream got %s", got)
	}
}

func TestBadCallsTellTheModelWhy(t *testing.T) {
	gateway, api := startRoute(t, `tools: [{name: get-user, description: d, parameters: [{name: age, in: query, schema: {type: integer, minimum: 0}}]}]`, hosttest.JSON(`{}`))
	if reply := gateway.Call("/mcp", "get-user", `{"query_age":-1}`); reply.Status != 200 || !reply.IsError() || !strings.Contains(reply.Text(), "query_age") {
		t.Errorf("got %s", reply.Body)
	}
	if reply := gateway.Call("/mcp", "get_user", `{}`); reply.Get("error.code").Int() != -32602 || !strings.Contains(reply.Body, "get-user") {
		t.Errorf("got %s", reply.Body)
	}
	if seen := api.Requests(); len(seen) > 0 {
		t.Errorf("the upstream got %+v", seen)
	}
}

func TestWriteThatTimesOutIsSentOnce(t *testing.T) {
	gateway, api := startRoute(t, `server: {timeout: 500}, tools: [{name: put, description: d, method: put}]`,
		func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	reply := gateway.Call("/mcp", "put", `{}`)
	if !reply.IsError() || !strings.Contains(reply.Text(), "unknown") || len(api.Requests()) != 1 {
		t.Errorf("got %s after %d requests", reply.Body, len(api.Requests()))
	}
}

func TestRedirectsStayWithinTheOrigin(t *testing.T) {
	other := hosttest.NewAPI(t, hosttest.JSON(`"elsewhere"`))
	gateway, _ := startRoute(t, `tools: [{name: near, description: d, path: near}, {name: far, description: d, path: far, headers: {X-Api-Key: abcdefgh}}]`,
		func(w http.ResponseWriter, r *http.Request) {
			if target, moved := map[string]string{"/near": "/here", "/far": other.URL}[r.URL.Path]; moved {
				http.Redirect(w, r, target, http.StatusFound)
				return
			}
			fmt.Fprint(w, "arrived")
		})
	if reply := gateway.Call("/mcp", "near", `{}`); reply.Text() != "arrived" {
		t.Errorf("got %s", reply.Body)
	}
	if reply := gateway.Call("/mcp", "far", `{}`); !reply.IsError() || len(other.Requests()) > 0 {
		t.Errorf("got %s, and the other origin %+v", reply.Body, other.Requests())
	}
}

func TestCallerLeavingCancelsTheUpstreamRequest(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	cancelled := make(chan struct{}, 1)
	gateway, _ := startRoute(t, "server: {timeout: 600000}, "+getTool, func(_ http.ResponseWriter, r *http.Request) {
		leave()
		<-r.Context().Done()
		cancelled <- struct{}{}
	})
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, gateway.URL+"/mcp",
		strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get"}}`))
	if response, err := http.DefaultClient.Do(request); err == nil {
		response.Body.Close()
		t.Fatal("the call was answered")
	}
	hosttest.Eventually(t, "the upstream request to end", func() bool { return len(cancelled) == 1 })
}

func TestToolIsBoundToItsRouteAtLoad(t *testing.T) {
	users, admin := hosttest.NewAPI(t, hosttest.JSON(`{}`)), hosttest.NewAPI(t, hosttest.JSON(`{}`))
	gateway := hosttest.Start(t, `
services:
- {name: admin, url: "%s/root", routes: [{name: admin, paths: [/users/admin]}]}
- name: users
  url: %s/v1
  routes:
  - {name: users, paths: [/users]}
  - name: mcp
    paths: [/mcp]
    plugins:
    - name: ai-mcp-proxy
      config:
        mode: conversion-listener
        tools:
        - {description: d, path: "/users/{id}", parameters: [{name: id, in: path, schema: {type: string}}]}
        - {description: d, path: /unrouted, annotations: {title: "Who's there?"}}
        - {description: d, path: /users/admin/x, name: other-service}
`, admin.URL, users.URL)
	if names := gateway.ToolNames("/mcp"); !slices.Equal(names, []string{"mcp-1", "other-service", "who-s-there"}) {
		t.Fatalf("listed %q", names)
	}
	gateway.Call("/mcp", "mcp-1", `{"path_id":"admin"}`)
	gateway.Call("/mcp", "mcp-1", `{"path_id":"a/b?c"}`)
	gateway.Call("/mcp", "mcp-1", `{"path_id":".."}`)
	gateway.Call("/mcp", "who-s-there", `{}`)
	gateway.Call("/mcp", "other-service", `{}`)
	var got []string
	for _, seen := range append(users.Requests(), admin.Requests()...) {
		got = append(got, seen.URI)
	}
	if want := []string{"/v1/admin", "/v1/a%2Fb%3Fc", "/v1/unrouted", "/root/x"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestConversionListenerServesOnlyMCP(t *testing.T) {
	gateway, api := startRoute(t, getTool, hosttest.JSON(`{}`))
	gateway.Do("GET", "/mcp/users", "")
	gateway.Do("POST", "/mcp/users", `{"name":"x"}`)
	if seen := api.Requests(); len(seen) > 0 {
		t.Errorf("the upstream got %+v", seen)
	}
	gateway.Load(oneRoute, api.URL, "server: {expose_rest: true}, "+getTool)
	if gateway.Do("POST", "/mcp/users", `{"name":"x"}`); api.Last().URI != "/users" || api.Last().Body != `{"name":"x"}` {
		t.Errorf("the upstream got %+v", api.Last())
	}
	if names := gateway.ToolNames("/mcp"); len(names) != 1 {
		t.Errorf("listed %q", names)
	}
}

// taggedRoutes takes an upstream's URL and the conversion-only plugin's further settings.
const taggedRoutes = `
routes:
- {name: all, paths: [/mcp], plugins: [{name: ai-mcp-proxy, config: {mode: listener, server: {tag: shop}}}]}
services:
- name: api
  url: %s
  routes:
  - {name: a, paths: [/a], plugins: [{name: ai-mcp-proxy, tags: [shop], config: {mode: conversion-only, %s}}]}
  - {name: b, paths: [/b], plugins: [{name: ai-mcp-proxy, tags: [shop], config: {mode: conversion-only, tools: [{name: b, description: d, path: x}]}}]}
  - {name: c, paths: [/c], plugins: [{name: ai-mcp-proxy, tags: [other], config: {mode: conversion-only, tools: [{name: c, description: d}]}}]}
`

func TestListenerServesTaggedTools(t *testing.T) {
	api := hosttest.NewAPI(t, hosttest.JSON(`{}`))
	gateway := hosttest.Start(t, taggedRoutes, api.URL, getTool)
	if names := gateway.ToolNames("/mcp"); !slices.Equal(names, []string{"b", "get"}) {
		t.Errorf("listed %q", names)
	}
	if gateway.Call("/mcp", "b", `{}`); api.Last().URI != "/x" {
		t.Errorf("the upstream got %+v", api.Last())
	}
	err := gateway.TryLoad(fmt.Sprintf(taggedRoutes, api.URL, "tools: [{name: b, description: d}]"))
	if err == nil || !strings.Contains(err.Error(), `kong.yaml:8 is also named "b"`) {
		t.Errorf("a clash gave %v", err)
	}
}

func TestConversionOnlyRouteIsNoWayAroundAnACL(t *testing.T) {
	api := hosttest.NewAPI(t, hosttest.JSON(`{}`))
	const guarded = "tools: [{name: get, description: d, acl: {allow: [finance]}}]"
	for settings, status := range map[string]int{getTool: 200, guarded: 403, "server: {expose_rest: true}, " + guarded: 200} {
		if reply := hosttest.Start(t, taggedRoutes, api.URL, settings).Do("GET", "/a", ""); reply.Status != status {
			t.Errorf("%s: got %d, want %d", settings, reply.Status, status)
		}
	}
}
