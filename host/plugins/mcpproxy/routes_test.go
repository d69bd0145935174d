package mcpproxy_test

import (
	"slices"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
)

const idParameter = `parameters: [{name: id, in: path, required: true, schema: {type: string}}]`

func TestCapturesSurviveFixedValues(t *testing.T) {
	api := hosttest.NewAPI(t, hosttest.JSON("{}"))
	g := hosttest.Start(t, `services: [{url: %q, routes: [
  {paths: ['~/u/(?<id>[^/]+)'], plugins: [{name: request-transformer, config: {replace: {uri: '/users/$(uri_captures.id)'}}}]},
  {paths: [/mcp], plugins: [{name: ai-mcp-proxy, config: {mode: conversion-listener,
    tools: [{name: user, description: d, path: '/u/{id}', query: {key: [12345678]}, %s}]}}]}]}]`, api.URL, idParameter)
	for range 3 { // buffers are reused from the second call on
		g.Call("/mcp", "user", `{"path_id":"abcdefghijklm"}`)
		if got := api.Last().URI; got != "/users/abcdefghijklm?key=12345678" {
			t.Errorf("the upstream got %s", got)
		}
	}
}

func TestAnArgumentDoesNotEscapeANarrowerRoute(t *testing.T) {
	api := hosttest.NewAPI(t, hosttest.JSON("{}"))
	g := hosttest.Start(t, `services:
- {url: "http://127.0.0.1:1", routes: [{paths: [/users/elsewhere], plugins: [{name: key-auth}]}]}
- url: %q
  routes:
  - {paths: [/users], strip_path: false}
  - {paths: [/users/admin], plugins: [{name: key-auth}]}
  - {paths: [/users/7], plugins: [{name: response-transformer, config: {remove: {json: [pin]}}}]}
  - {paths: [/users/closed], plugins: [{name: request-termination}]}
  - {paths: [/users/listed], plugins: [{name: ai-mcp-proxy, config: {mode: conversion-only, tools: [{description: d, acl: {allow: [a]}}]}}]}
  - {paths: [/users/writes], methods: [POST], plugins: [{name: key-auth}]}
  - {paths: [/users/open], plugins: [{name: cors}]}
  - {paths: [/mcp], plugins: [{name: ai-mcp-proxy, config: {mode: conversion-listener, tools: [{name: user, description: d, path: '/users/{id}', %s}]}}]}
`, api.URL, idParameter)
	for id, refused := range map[string]bool{"admin": true, "7": true, "closed": true, "listed": true, "ann": false, "writes": false, "open": false, "elsewhere": false} {
		before := len(api.Requests())
		reply := g.Call("/mcp", "user", `{"path_id":"`+id+`"}`)
		if sent := len(api.Requests()) > before; reply.IsError() != refused || sent == refused {
			t.Errorf("%s: sent is %v, and the reply %s", id, sent, reply.Body)
		}
	}
}

func TestAFilterOnTheListenersServiceRunsOnOtherServicesTools(t *testing.T) {
	api := hosttest.NewAPI(t, hosttest.JSON(`{"a":1,"b":2,"c":3}`))
	g := hosttest.Start(t, `services:
- {url: %q, plugins: [{name: response-transformer, config: {remove: {json: [a]}}}],
   routes: [{paths: [/mcp], plugins: [{name: ai-mcp-proxy, config: {mode: conversion-listener, tools: [{name: t, description: d, path: /api}]}}]}]}
- {url: %[1]q, routes: [{paths: [/api], plugins: [{name: response-transformer, config: {remove: {json: [b]}}}]}]}
`, api.URL)
	if got := g.Call("/mcp", "t", "{}").Text(); got != `{"c":3}` {
		t.Errorf("got %s", got)
	}
}

func TestABatchIsLoggedOnEachToolsRoute(t *testing.T) {
	api := hosttest.NewAPI(t, hosttest.JSON("{}"))
	g := hosttest.Start(t, `services: [{url: %q, routes: [{paths: [/quiet]}, {paths: [/audited], plugins: [{name: file-log, config: {path: /dev/stdout}}]},
  {paths: [/mcp], plugins: [{name: ai-mcp-proxy, config: {mode: conversion-listener, logging: {log_statistics: true},
    tools: [{name: audited, description: d, path: /audited}, {name: quiet, description: d, path: /quiet}]}}]}]}]`, api.URL)
	g.Post("/mcp", `[{"jsonrpc":"2.0","id":0,"method":"subscriptions/listen"},
		{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"audited"}},{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"quiet"}}]`)
	g.Stdout.WaitForLine(t, `"tool_name":"audited"`)
}

func TestAccentsDoNotChangeADerivedName(t *testing.T) {
	for _, title := range []string{"Cr\u00e8me br\u00fbl\u00e9e", "Cre\u0300me bru\u0302le\u0301e"} {
		g := hosttest.Start(t, `services: [{url: "http://127.0.0.1:1", routes: [{paths: [/mcp],
  plugins: [{name: ai-mcp-proxy, config: {mode: conversion-listener, tools: [{description: d, annotations: {title: %s}}]}}]}]}]`, title)
		if got := g.ToolNames("/mcp"); !slices.Equal(got, []string{"creme-brulee"}) {
			t.Errorf("%+q gives %q", title, got)
		}
	}
}
