package hosttest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/host"
)

// routesWithPlugin serves a service as plain HTTP under /api, and as the tools
// read and write at /mcp.
const routesWithPlugin = `
plugins:
- {name: %s, config: %s}
services:
- name: api
  url: %s
  routes:
  - {name: api, paths: [/api, '~/items/(?<item>.+)$']}
  - name: mcp
    paths: [/mcp]
    plugins:
    - name: ai-mcp-proxy
      config:
        mode: conversion-listener
        tools:
        - {name: read, description: Read., method: GET, path: /api/read, parameters: [{name: q, in: query, schema: {type: string}}]}
        - {name: write, description: Write., method: POST, path: /api/write}
`

// WithPlugin returns a configuration with one global plugin, whose settings
// are flow YAML. The service at url is plain HTTP under /api and
// /items/ITEM, and the tools read (with query_q) and write at /mcp.
func WithPlugin(name, settings, url string) string {
	return fmt.Sprintf(routesWithPlugin, name, settings, url)
}

// StartPlugin starts a gateway on WithPlugin.
func StartPlugin(t testing.TB, name, settings string, api *API) *Gateway {
	t.Helper()
	return Start(t, "%s", WithPlugin(name, settings, api.URL))
}

// WantProblems checks that each of a plugin's settings fails the load, with the given text.
func WantProblems(t testing.TB, name string, problems map[string]string) {
	t.Helper()
	g := New(t, host.Options{})
	for settings, want := range problems {
		if err := g.TryLoad(WithPlugin(name, settings, "http://127.0.0.1:1")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

// Want checks the reply's status and headers. Each is written "Name: value",
// with several values joined by commas; "Name: " must be absent.
func (r Reply) Want(t testing.TB, status int, headers ...string) Reply {
	t.Helper()
	if r.Status != status {
		t.Errorf("status is %d, want %d; body: %.300s", r.Status, status, r.Body)
	}
	for _, header := range headers {
		name, want, _ := strings.Cut(header, ": ")
		if got := strings.Join(r.Header.Values(name), ","); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	return r
}

// WantBody checks the reply's body.
func (r Reply) WantBody(t testing.TB, want string) {
	t.Helper()
	if r.Body != want {
		t.Errorf("body is %.300q, want %.300q", r.Body, want)
	}
}

// WantToolError checks that the reply is a tool's error that holds text, with no HTTP error around it.
func (r Reply) WantToolError(t testing.TB, text string) Reply {
	t.Helper()
	if r.Status != http.StatusOK || !r.IsError() || !strings.Contains(r.Text(), text) {
		t.Errorf("got %d %.300s, want a tool error with %q", r.Status, r.Body, text)
	}
	return r
}

// WantAdmitted checks that a tool call has succeeded, or else that a rate limit has refused it.
func (r Reply) WantAdmitted(t testing.TB, admitted bool) {
	t.Helper()
	if !admitted {
		r.WantToolError(t, "rate limit exceeded; try again in ")
	} else if !r.Get("result").Exists() || r.IsError() {
		t.Errorf("got %d %.300s, want a result", r.Status, r.Body)
	}
}
