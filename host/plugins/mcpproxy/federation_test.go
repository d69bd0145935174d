package mcpproxy_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp/proxy"
)

const listTools = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`

// restSource returns a service with one REST tool and the tag "all".
func restSource(t *testing.T, tool string) string {
	return fmt.Sprintf("- {name: rest, url: %q, routes: [{paths: [/rest], plugins: [{name: ai-mcp-proxy, tags: [all], config: {mode: conversion-only, tools: [{name: %s, description: d}]}}]}]}\n",
		hosttest.NewAPI(t, hosttest.JSON(`"from REST"`)).URL, tool)
}

func problemsOf(listing hosttest.Reply) string {
	return listing.Get("result._meta." + gjson.Escape(proxy.MetaProblems)).Raw
}

func TestAddingAServerRenamesNothing(t *testing.T) {
	t.Parallel()
	for _, version := range hosttest.Eras {
		configuration := listener("") + "services:\n" + restSource(t, "weather")
		gateway := hosttest.Start(t, configuration)
		u := connect(t, gateway.URL+"/all", version)
		for _, added := range []string{
			passthrough("a", startPeer(t, "a", oldEra).URL, ""),
			passthrough("b", startPeer(t, "b", newEra).URL, "server: {prefix: b_}"),
		} {
			before := u.tools()
			configuration += added
			gateway.Load(configuration)
			if after := u.tools(); len(after) <= len(before) || !slices.Equal(after[:len(before)], before) {
				t.Errorf("%s: %q became %q", version, before, after)
			}
		}
		u.want("weather", `{}`, `"from REST"`)
		u.want("echo", `{}`, "a: ")
		u.want("b_echo", `{}`, "b: ")
	}
}

func TestClashIsReportedAndNeverGuessed(t *testing.T) {
	t.Parallel()
	a, b := startPeer(t, "a", oldEra), startPeer(t, "b", newEra)
	b.RemoveTools("user")
	gateway := hosttest.Start(t, listener("")+"services:\n"+restSource(t, "count")+passthrough("a", a.URL, "")+passthrough("b", b.URL, ""))

	// Before any listing, too.
	if reply := gateway.Call("/all", "echo", `{}`); !strings.Contains(reply.Get("error.message").Str, `server "a" and server "b" each have a tool "echo"`) {
		t.Errorf("got %s", reply.Body)
	}
	listing := gateway.Post("/all", listTools)
	if names := listing.Get("result.tools.#.name").Raw; names != `["count","user"]` || !strings.Contains(problemsOf(listing), "server.prefix") {
		t.Errorf("listed %s with the problems %s", names, problemsOf(listing))
	}
	gateway.Log.WaitForLine(t, "only that of the REST APIs is served")
	if rest, unique := gateway.Call("/all", "count", `{}`), gateway.Call("/all", "user", `{}`); rest.Text() != `"from REST"` || !strings.Contains(unique.Text(), "Ada") {
		t.Errorf("got %s and %s", rest.Body, unique.Body)
	}

	// The name does not pass to one server while the other is away.
	b.become(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	gateway.Post("/all", listTools)
	if gateway.Call("/all", "echo", `{}`); a.received(`"name":"echo"`)+b.received(`"name":"echo"`) > 0 {
		t.Error("a clashing tool was called")
	}
}

func TestHangingServerLeavesTheOthersAndComesBack(t *testing.T) {
	t.Parallel()
	for _, version := range hosttest.Eras {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			good, bad, mended := startPeer(t, "good", oldEra), startPeer(t, "bad", oldEra), make(chan struct{})
			working := bad.Handler()
			bad.become(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				select {
				case <-mended:
					w.WriteHeader(http.StatusServiceUnavailable)
				case <-r.Context().Done():
				}
			}))
			gateway := hosttest.Start(t, listener("timeout: 500")+"services:\n"+restSource(t, "weather")+
				passthrough("good", good.URL, "server: {prefix: good_}")+passthrough("bad", bad.URL, "server: {prefix: bad_}"))
			u := connect(t, gateway.URL+"/all", version)
			hosttest.Eventually(t, "the others' tools", func() bool { return slices.Contains(u.tools(), "good_echo") })
			u.want("good_echo", `{}`, "good: ")
			u.want("weather", `{}`, `"from REST"`)
			if got := problemsOf(gateway.Post("/all", listTools)); !strings.Contains(got, `server \"bad\" are left out: it took longer than 500ms`) {
				t.Errorf("the problems are %s", got)
			}
			gateway.Log.WaitForLine(t, "are left out")

			bad.become(working)
			close(mended)
			heard(t, u.changed)
			hosttest.Eventually(t, "its tools", func() bool { return slices.Contains(u.tools(), "bad_echo") })
			u.want("bad_echo", `{}`, "bad: ")
		})
	}
}

func TestListingReadsEveryPageKeepsEveryFieldAndEnds(t *testing.T) {
	t.Parallel()
	const first, second = `{"name":"one","annotations":{"x":[]},"_meta":{"n":1.10},"icons":[]}`, `{"name":"two"}`
	peer := startPeer(t, "web", oldEra)
	peer.become(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page := first
		if strings.Contains(peer.Last().Body, `"cursor":"again"`) {
			page = second
		}
		hosttest.JSON(`{"jsonrpc":"2.0","id":`+gjson.Get(peer.Last().Body, "id").Raw+`,"result":{"tools":[`+page+`],"nextCursor":"again"}}`)(w, r)
	}))
	gateway := hosttest.Start(t, listener("")+"services:\n"+passthrough("web", peer.URL, "server: {prefix: p_}"))
	want := strings.ReplaceAll("["+first+","+second+"]", `"name":"`, `"name":"p_`)
	if got := gateway.Post("/all", listTools).Get("result").Raw; got != `{"tools":`+want+`}` || peer.received("tools/list") != 2 {
		t.Errorf("got %s after %d requests", got, len(peer.Requests()))
	}
}

func TestPassthroughRouteIsNoWayAroundItsListener(t *testing.T) {
	t.Parallel()
	peer := startPeer(t, "web", oldEra)
	for settings, status := range map[string]int{"": 403, "server: {expose_rest: true}": 200} {
		gateway := hosttest.Start(t, consumers+listener("", keyAuth)+"services:\n"+passthrough("web", peer.URL, settings))
		if reply := gateway.Call("/web", "echo", `{}`); reply.Status != status {
			t.Errorf("%q: got %d %s", settings, reply.Status, reply.Body)
		}
		if reply := gateway.Call("/all", "echo", `{}`, "apikey: bob-key"); reply.Text() != "web: " {
			t.Errorf("%q: the listener gave %s", settings, reply.Body)
		}
	}
}

func TestListenerIsNoWayAroundAPassthroughRoute(t *testing.T) {
	t.Parallel()
	peer := startPeer(t, "web", oldEra)
	gateway := hosttest.Start(t, consumers+listener("")+"services:\n"+passthrough("web", peer.URL, "", keyAuth))
	if names, reply := gateway.ToolNames("/all"), gateway.Call("/all", "echo", `{}`); len(names) > 0 || !reply.IsError() || len(peer.Requests()) > 0 {
		t.Errorf("listed %q and answered %s", names, reply.Body)
	}
	if reply := gateway.Call("/all", "echo", `{}`, "apikey: bob-key"); reply.Text() != "web: " {
		t.Errorf("with a key: %s", reply.Body)
	}
}

func TestOperatorSeesEveryServersTools(t *testing.T) {
	t.Parallel()
	gateway := hosttest.Start(t, consumers+listener("")+"services:\n"+restSource(t, "weather")+
		passthrough("web", startPeer(t, "web", oldEra).URL, "server: {prefix: p_}, default_acl: [{allow: [alice]}]", keyAuth))
	for _, route := range gateway.Current().Endpoints() {
		tools, err := route.Endpoint.Tools(t.Context())
		listed := fmt.Sprintf("%s", tools)
		want := map[string][]string{"all": {`"weather"`, `"p_wait"`}, "web": {`"wait"`}}[route.Name]
		if err != nil || slices.ContainsFunc(want, func(name string) bool { return !strings.Contains(listed, name) }) {
			t.Errorf("%s: got %s, %v", route.Name, listed, err)
		}
	}
}

func TestDeniedToolAmongSeveralServersIsForbidden(t *testing.T) {
	t.Parallel()
	other := startPeer(t, "b", oldEra)
	other.RemoveTools("user")
	gateway := hosttest.Start(t, listener("")+"services:\n"+passthrough("b", other.URL, "")+
		passthrough("a", startPeer(t, "a", oldEra).URL, "tools: [{name: user, acl: {allow: [alice]}}]"))
	if denied, absent := gateway.Call("/all", "user", `{}`), gateway.Call("/all", "absent", `{}`); !strings.HasPrefix(denied.Text(), "you may not call") || absent.Get("error.code").Int() != -32602 {
		t.Errorf("got %s and %s", denied.Body, absent.Body)
	}
}

func TestServersOwnTimeoutEndsACall(t *testing.T) {
	t.Parallel()
	gateway := hosttest.Start(t, listener("")+"services:\n"+passthrough("web", startPeer(t, "web", newEra).URL, "server: {prefix: web_, timeout: 200}")+
		passthrough("local", unused, "server: {prefix: local_, timeout: 200, "+command(t, oldEra)+"}"))
	for _, tool := range []string{"web_wait", "local_wait"} {
		if reply := callStateless(gateway, "/all", tool, ""); !reply.IsError() || !strings.Contains(reply.Text(), "no answer") {
			t.Errorf("%s: got %s", tool, reply.Body)
		}
	}
}
