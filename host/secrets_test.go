package host_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/hosttest"
)

func echoTarget(w http.ResponseWriter, r *http.Request) {
	hosttest.JSON(fmt.Sprintf("%q", r.RequestURI))(w, r)
}

func TestACredentialIsMaskedWhereverItStands(t *testing.T) {
	const token = "123456:planted-token"
	for name, c := range map[string]struct{ url, tool, plugin, sent string }{
		"service path":  {url: `API/bot${{ env "DECK_BOT_TOKEN" }}`, sent: "/bot" + token + "/me"},
		"vault address": {url: "{vault://env/hook}", sent: "/services/incoming/" + token + "/me"},
		"fixed query":   {url: "API", tool: `, query: {code: ['${{ env "DECK_BOT_TOKEN" }}']}`, sent: "/me?code=123456%3Aplanted-token"},
		"replaced path": {url: "API", plugin: `, {name: request-transformer, config: {replace: {uri: '/${{ env "DECK_BOT_TOKEN" }}'}}}`, sent: "/" + token},
		"template": {url: "API", sent: "/me?q=x123456%3Aplanted-token",
			plugin: `, {name: request-transformer, config: {add: {querystring: ['q:$(headers.a or "x")${{ env "DECK_BOT_TOKEN" }}']}}}`},
	} {
		api, g := hosttest.NewAPI(t, echoTarget), hosttest.New(t, host.Options{})
		g.Env["DECK_BOT_TOKEN"], g.Env["HOOK"] = token, api.URL+"/services/incoming/"+token
		g.Load(`services: [{url: '%s', routes: [{paths: [/mcp], plugins: [{name: file-log, config: {path: /dev/stdout}},
  {name: ai-mcp-proxy, config: {mode: conversion-listener, logging: {log_payloads: true}, tools: [{name: me, description: d, path: me%s}]}}%s]}]}]`,
			strings.Replace(c.url, "API", api.URL, 1), c.tool, c.plugin)
		want := `"` + strings.NewReplacer(token, "REDACTED", "123456%3Aplanted-token", "REDACTED").Replace(c.sent) + `"`
		if got := g.Call("/mcp", "me", "{}").Text(); got != want || api.Last().URI != c.sent {
			t.Errorf("%s: sent %s and got %s, want %s and %s", name, api.Last().URI, got, c.sent, want)
		}
		g.ToolNames("/mcp") // it makes no trip, and logs the service all the same
		g.Stdout.WaitForLine(t, "tools/list")
		if shown := g.Stdout.String() + string(g.Current().Dump().AppendJSON(nil)); strings.Contains(shown, "planted") {
			t.Errorf("%s: the log or the dump has the token:\n%s", name, shown)
		}
	}
}

func TestAnEchoInUTF16IsMasked(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		wide := unicode.UTF16(order, unicode.UseBOM)
		api := hosttest.NewAPI(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/csv")
			if r.URL.Path == "/stream" {
				w.(http.Flusher).Flush()
			}
			text, _ := wide.NewEncoder().String("é," + r.URL.RawQuery)
			_, _ = io.WriteString(w, text)
		})
		g := hosttest.Start(t, `services: [{url: %q, plugins: [{name: request-transformer, config: {add: {querystring: ["key:planted-key"]}}}], routes: [{paths: [/plain]},
  {paths: [/mcp], plugins: [{name: ai-mcp-proxy, config: {mode: conversion-listener, tools: [{name: t, description: d}]}}]}]}]`, api.URL)
		const want = "é,key=REDACTED"
		if got := g.Call("/mcp", "t", "{}").Text(); got != want {
			t.Errorf("a tool gives %q", got)
		}
		wantWide, _ := wide.NewEncoder().String(want)
		for _, path := range []string{"/plain", "/plain/stream"} {
			if got := g.Do("GET", path, "").Body; got != wantWide {
				t.Errorf("%s gives %q", path, got)
			}
		}
	}
}

func TestMaskingSparesPlainValuesAndKeepsJSON(t *testing.T) {
	const reply = `{"key":"PLATFORM-12","created_at":1,"team":"BACKOFFICE","appid":%s,"next":"?sig=%s"}`
	api := hosttest.NewAPI(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.(http.Flusher).Flush()
		fmt.Fprintf(w, reply, r.FormValue("appid"), strings.ToUpper(r.FormValue("sig")))
	})
	g := hosttest.New(t, host.Options{})
	g.Env["DECK_TEAM_KEY"] = "BACKOFFICE"
	g.Load(`
services:
- url: %q
  plugins: [{name: request-transformer, config: {add: {querystring: ["appid:12345678", "sig:Zq81LmXw0PbT7vKd"]}}}]
  routes:
  - paths: [/plain]
  - paths: [/mcp]
    plugins:
    - name: ai-mcp-proxy
      config:
        mode: conversion-listener
        tools: [{name: t, description: d, query: {projectKey: PLATFORM, sort_key: created_at, team: '${{ env "DECK_TEAM_KEY" }}'}}]`, api.URL)
	want := fmt.Sprintf(reply, "11111111", "REDACTED")
	g.Do("GET", "/plain", "").WantBody(t, want)
	if got := g.Call("/mcp", "t", "{}").Text(); got != want {
		t.Errorf("a tool gives %s", got)
	}
}
