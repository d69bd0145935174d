package mcpproxy_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/mcptest"
)

var searchTools = []string{"search_tools", "describe_tool", "call_tool"}

// found returns the names in the result of a search.
func found(reply hosttest.Reply) (names []string) {
	for _, name := range gjson.Get(reply.Text(), "tools.#.name").Array() {
		names = append(names, name.Str)
	}
	return names
}

// converted returns `services` with a conversion-listener at /mcp. settings and plugins are in flow style.
func converted(url, settings string, plugins ...string) string {
	own := fmt.Sprintf("{name: ai-mcp-proxy, config: {mode: conversion-listener, %s}}", settings)
	return fmt.Sprintf("services: [{url: %q, routes: [{paths: [/mcp], plugins: [%s]}]}]\n", url, strings.Join(append(plugins, own), ", "))
}

const invoiceTools = `tools: [
  {name: listInvoices, description: List the invoices., parameters: [{name: page, in: query, schema: {type: integer}}]},
  {name: voidInvoice, description: Void an invoice for good., method: POST, acl: {allow: [alice]}},
  {name: getWeather, description: 获取城市天气}]`

func TestSearchDescribeAndCallThroughEveryKindOfEndpoint(t *testing.T) {
	t.Parallel()
	a, b := startPeer(t, "a", oldEra), startPeer(t, "b", newEra)
	gateway := hosttest.Start(t, listener("tool_search: true")+"services:\n"+restSource(t, "weather")+
		passthrough("a", a.URL, "server: {prefix: a_, tool_search: true}")+passthrough("b", b.URL, "server: {prefix: b_, tool_search: true}"))
	for _, version := range hosttest.Eras {
		for _, place := range []struct{ path, prefix, peer string }{{"/a", "", "a"}, {"/b", "", "b"}, {"/all", "a_", "a"}, {"/all", "b_", "b"}} {
			u := connect(t, gateway.URL+place.path, version)
			if got := u.tools(); !slices.Equal(got, searchTools) {
				t.Errorf("%s %v lists %q", version, place, got)
			}
			// It is on the last page of the peer's listing.
			wantIn(t, `\"name\":\"`+place.prefix+`wait\"`)(u.CallTool(t.Context(), &sdk.CallToolParams{Name: "search_tools", Arguments: map[string]any{"query": "waiting"}}))
			wantIn(t, `inputSchema`)(u.CallTool(t.Context(), &sdk.CallToolParams{Name: "describe_tool", Arguments: map[string]any{"name": place.prefix + "echo"}}))
			u.want("call_tool", `{"name":"`+place.prefix+`echo","arguments":{"text":"hi"}}`, place.peer+": hi")
			u.want("call_tool", `{"name":"`+place.prefix+`routed","arguments":"{\"text\":\"eu\"}"}`, "in eu")
			direct, _ := hosttest.CallText(t, u.ClientSession, place.prefix+"ask", `{"text":"elicit"}`)
			u.want("call_tool", `{"name":"`+place.prefix+`ask","arguments":{"text":"elicit"}}`, direct)
		}
		connect(t, gateway.URL+"/all", version).want("call_tool", `{"name":"weather"}`, `"from REST"`)
	}
	mcptest.Validate(t, oldEra, "ListToolsResult", gateway.Post("/all", listTools).Get("result").Raw)
	mcptest.Validate(t, newEra, "CallToolResult", callStateless(gateway, "/all", "search_tools", `"arguments":{"query":""},`).Get("result").Raw)
}

func TestSearchFollowsAServersTools(t *testing.T) {
	t.Parallel()
	peer := startPeer(t, "a", oldEra)
	gateway := hosttest.Start(t, listener("tool_search: true")+"services:\n"+passthrough("a", peer.URL, "")+passthrough("down", unused, "server: {prefix: down_}"))
	search := func() hosttest.Reply { return gateway.Call("/all", "search_tools", `{"query":"search"}`) }
	if reply := search(); found(reply) != nil || !strings.Contains(gjson.Get(reply.Text(), "problems.0").Str, `server "down" are left out`) {
		t.Errorf("got %s", reply.Body)
	}
	peer.AddText("search_tools", func(context.Context, *sdk.CallToolRequest, mcptest.Args) string { return "the server's own" })
	hosttest.Eventually(t, "the new tool", func() bool { return slices.Equal(found(search()), []string{"search_tools"}) })
	connect(t, gateway.URL+"/all", oldEra).want("call_tool", `{"name":"search_tools"}`, "the server's own")
}

func TestSearchHidesWhatTheACLHides(t *testing.T) {
	t.Parallel()
	api, peer := hosttest.NewAPI(t, hosttest.JSON(`{}`)), startPeer(t, "a", oldEra)
	guarded := "tools: [{name: echo, acl: {allow: [alice]}}]"
	for _, c := range []struct{ configuration, path, tool, query string }{
		{converted(api.URL, invoiceTools+", server: {tool_search: true}", keyAuth), "/mcp", "voidInvoice", "void an invoice"},
		{"services:\n" + passthrough("a", peer.URL, guarded+", server: {tool_search: true}", keyAuth), "/a", "echo", "echoes"},
		{listener("tool_search: true", keyAuth) + "services:\n" + passthrough("a", peer.URL, guarded), "/all", "echo", "echoes"},
	} {
		gateway, named := hosttest.Start(t, consumers+c.configuration), `{"name":"`+c.tool+`"}`
		for _, who := range []string{"alice", "bob", "alice"} {
			key, allowed := "apikey: "+who+"-key", who == "alice"
			for _, query := range []string{c.query, c.tool, ""} {
				if reply := gateway.Call(c.path, "search_tools", `{"limit":50,"query":"`+query+`"}`, key); strings.Contains(reply.Body, c.tool) != allowed {
					t.Errorf("%s searched %s for %q: %s", who, c.path, query, reply.Body)
				}
			}
			if reply := gateway.Call(c.path, "describe_tool", named, key); reply.IsError() == allowed || strings.Contains(reply.Body, "inputSchema") != allowed {
				t.Errorf("%s described at %s: %s", who, c.path, reply.Body)
			}
			direct, wrapped := gateway.Call(c.path, c.tool, `{}`, key), gateway.Call(c.path, "call_tool", named, key)
			if wrapped.Body != direct.Body || strings.HasPrefix(wrapped.Text(), "you may not call") == allowed {
				t.Errorf("%s called at %s: %d %s, but directly %s", who, c.path, wrapped.Status, wrapped.Body, direct.Body)
			}
		}
	}
}

func TestWrappedCallMeetsFiltersLimitsAndLogs(t *testing.T) {
	t.Parallel()
	api := hosttest.NewAPI(t, hosttest.JSON(`{"total":3,"ssn":"078"}`))
	gateway := hosttest.Start(t, converted(api.URL, invoiceTools+", server: {tool_search: true}, logging: {log_statistics: true}",
		`{name: jq, config: {response_jq_program: "del(.ssn)", sandbox: false}}`, `{name: file-log, config: {path: /dev/stdout}}`,
		`{name: rate-limiting, config: {year: 2}}`))
	const call = `{"name":"listInvoices","arguments":{"query_page":2}}`
	if reply := gateway.Call("/mcp", "call_tool", call); reply.Text() != `{"total":3}` || api.Last().URI != "/?page=2" {
		t.Errorf("got %s from %s", reply.Body, api.Last().URI)
	}
	if line := gateway.Stdout.WaitForLine(t, `"listInvoices"`); strings.Contains(line, "call_tool") {
		t.Errorf("logged %s", line)
	}
	message := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"call_tool","arguments":` + call + `}}`
	if reply := gateway.Post("/mcp", "["+message+","+message+"]"); !strings.Contains(reply.Get("1.result.content.0.text").Str, "rate limit exceeded") || len(api.Requests()) != 2 {
		t.Errorf("a batch made it %d calls: %s", len(api.Requests()), reply.Body)
	}
}

func TestSearchArguments(t *testing.T) {
	t.Parallel()
	api := hosttest.NewAPI(t, hosttest.JSON(`{}`))
	gateway := hosttest.Start(t, converted(api.URL, invoiceTools+", server: {tool_search: true, schema_profile: gemini}"))
	for _, c := range []struct {
		tool, arguments, want string
		fails                 bool
	}{
		{"search_tools", `{"query":"","limit":1}`, `"matches":2,"next_offset":1}`, false},
		{"search_tools", `{"query":"","offset":1}`, `{"tools":[{"name":"listInvoices","description":"List the invoices."}],"matches":2}`, false},
		{"search_tools", `{"query":"","offset":9223372036854775807}`, `{"tools":[],"matches":2}`, false},
		{"search_tools", `{"query":"北京天气"}`, `getWeather`, false},
		{"search_tools", `{"query":"` + strings.Repeat("z", 2048) + `"}`, "None of the 2 tools matches", false},
		{"search_tools", `{"query":"` + strings.Repeat("z", 2049) + `"}`, "at most 2048 bytes", true},
		{"search_tools", `{"query":"a","limit":51}`, "from 1 to 50", true},
		{"search_tools", `null`, "query must be a string", true},
		{"describe_tool", `{"name":"void_invoice"}`, `there is no tool named "void_invoice"; the nearest are listInvoices`, true},
		{"describe_tool", `{}`, "name must be", true},
		{"call_tool", `{"name":["listInvoices"]}`, "name must be", true},
		{"call_tool", `{"name":"listInvoices","query_page":1}`, "inside arguments", true},
		{"call_tool", `{"name":"listInvoices","_jq":"."}`, "inside arguments", true},
		{"call_tool", `{"name":"listInvoices","arguments":[]}`, "one JSON object", true},
		{"call_tool", `{"name":"listInvoices","arguments":"{\"query_page\":1,\"query_page\":2}"}`, "one JSON object", true},
		{"call_tool", `{"name":"listInvoices","arguments":"{},\"name\":\"voidInvoice\""}`, "one JSON object", true},
		{"call_tool", `{"name":"listInvoices","arguments":{"query_page":"x"}}`, "query_page", true},
	} {
		if reply := gateway.Call("/mcp", c.tool, c.arguments); reply.IsError() != c.fails || !strings.Contains(reply.Text(), c.want) {
			t.Errorf("%s %.80s gave %s, want %s", c.tool, c.arguments, reply.Body, c.want)
		}
	}
	if len(api.Requests()) > 0 {
		t.Errorf("the API got %v", api.Requests())
	}
	if listing := gateway.Post("/mcp", listTools); listing.Get("result.tools.2.inputSchema.properties.arguments.type").Str != "string" {
		t.Errorf("Gemini would refuse %s", listing.Body)
	}
}

func TestSearchIsSuggestedAbove128Tools(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		tools         int
		search, warns bool
	}{{128, false, false}, {129, false, true}, {129, true, false}} {
		settings := fmt.Sprintf(`server: {tool_search: %v}, tools: [%s]`, c.search, strings.Repeat("{description: d},", c.tools))
		problems := problemsIn(t, converted(unused, settings))
		if strings.Contains(problems, "129 tools, and some clients take only 128; set server.tool_search") != c.warns {
			t.Errorf("%+v: %s", c, problems)
		}
	}
}

// problemsIn returns the mistakes in a configuration, or else its warnings.
func problemsIn(t *testing.T, yaml string) string {
	source := config.Source{Name: "kong.yaml", Data: []byte(yaml + `_format_version: "3.0"`)}
	snapshot, err := hosttest.New(t, host.Options{}).Check(host.Input{Sources: []config.Source{source}})
	t.Cleanup(snapshot.Close)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(snapshot.Problems)
}

func TestTurningSearchOnTellsClients(t *testing.T) {
	t.Parallel()
	gateway := hosttest.Start(t, converted(unused, invoiceTools))
	u := connect(t, gateway.URL+"/mcp", mcp.Version20260728)
	on := false
	hosttest.Eventually(t, "notice of the change", func() bool {
		on = !on // until the client has begun to listen
		gateway.Load(converted(unused, fmt.Sprintf("%s, server: {tool_search: %v}", invoiceTools, on)))
		return len(u.changed) > 0
	})
}
