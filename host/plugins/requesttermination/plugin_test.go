package requesttermination_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
)

const name = "request-termination"

func TestAnswers(t *testing.T) {
	api := hosttest.NewAPI(t, hosttest.JSON("{}"))
	const json = "application/json; charset=utf-8"
	for _, tc := range []struct {
		settings          string
		status            int
		contentType, body string
	}{
		{`{}`, 503, json, `{"message":"Service unavailable"}`},
		{`{status_code: 403, message: 'a "b"'}`, 403, json, `{"message":"a \"b\""}`},
		{`{status_code: 200, body: up, content_type: text/plain}`, 200, "text/plain", "up"},
		{`{status_code: 204}`, 204, "", ""},
	} {
		hosttest.StartPlugin(t, name, tc.settings, api).Do("GET", "/api", "").Want(t, tc.status, "Content-Type: "+tc.contentType).WantBody(t, tc.body)
	}
	hosttest.StartPlugin(t, name, `{}`, api).Call("/mcp", "read", "{}").Want(t, 503)
	if seen := api.Requests(); len(seen) > 0 {
		t.Errorf("the upstream got %v", seen)
	}
}

func TestRouteWithoutAServiceBacksATool(t *testing.T) {
	g := hosttest.Start(t, `routes:
- paths: [/mcp]
  plugins:
  - {name: request-termination, config: {status_code: 200, body: '{"open":true}'}}
  - {name: ai-mcp-proxy, config: {mode: conversion-listener, tools: [{name: hours, description: Hours., method: GET}]}}`)
	if reply := g.Call("/mcp", "hours", "{}"); reply.Text() != `{"open":true}` || reply.IsError() {
		t.Errorf("the reply is %s", reply.Body)
	}
}

func TestTriggerAndEcho(t *testing.T) {
	g := hosttest.StartPlugin(t, name, `{status_code: 200, echo: true, trigger: debug}`, hosttest.NewAPI(t, hosttest.JSON("{}")))
	g.Do("POST", "/api", "x").WantBody(t, "{}")
	for _, reply := range []hosttest.Reply{
		g.Do("POST", "/api?debug&api_key=hunter2", "x", "X-Note: hello"),
		g.Do("POST", "/api", "x", "X-Note: hello", "Debug: 1", "Authorization: hunter2"),
	} {
		if reply.Get("[request.raw_body,request.headers.x-note,matched_route.name]").Raw != `["x","hello","api"]` || strings.Contains(reply.Body, "hunter2") {
			t.Errorf("the echo is %s", reply.Body)
		}
	}
}

func TestMistakes(t *testing.T) {
	hosttest.WantProblems(t, name, map[string]string{
		`{message: a, body: b}`:      "keep one",
		`{content_type: text/plain}`: "needs a body",
		`{echo: true, body: b}`:      "keep one",
	})
}
