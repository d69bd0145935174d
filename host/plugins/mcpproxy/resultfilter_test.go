package mcpproxy_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp/mcptest"
)

const itemTools = `tools: [
  {name: items, description: d, query: {api_key: upstream-secret}, responses: {200: {content: {application/json: {schema: {type: object}}}}}},
  {name: add, description: d, method: POST}]`

// longList has some 300 KB, and its cursor at the end.
var longList = `{"items":[` + strings.Repeat(`{"id":1,"text":"`+strings.Repeat("x", 80)+`"},`, 2999) + `{"id":3000}],"next":"abc"}`

func TestCallersExpressionSeesOnlyWhatTheCallerMay(t *testing.T) {
	t.Parallel()
	api := hosttest.NewAPI(t, hosttest.JSON(`{"ids":[1,2],"ssn":"078","self":"/?api_key=upstream-secret"}`))
	for _, search := range []bool{false, true} {
		gateway := hosttest.Start(t, converted(api.URL, fmt.Sprintf("%s, server: {result_filter: true, tool_search: %v}", itemTools, search),
			`{name: jq, config: {response_jq_program: "del(.ssn)", sandbox: false}}`))
		if listing := gateway.Post("/mcp", listTools); listing.Get("result.tools.#.inputSchema.properties._jq.type|#").Int() == 0 {
			t.Errorf("no tool takes _jq in %s", listing.Body)
		}
		for _, version := range hosttest.Eras {
			u := connect(t, gateway.URL+"/mcp", version)
			for expression, want := range map[string]string{
				`.ssn`:                 `null`,
				`.self | ascii_upcase`: `"/?API_KEY=REDACTED"`,
				`.ids[]`:               `[1,2]`,
				`empty`:                `[]`,
				`[env, $ENV]`:          `[{},{}]`,
				` `:                    `{"ids":[1,2],"self":"/?api_key=REDACTED"}`,
			} {
				if u.want("items", fmt.Sprintf(`{"_jq":%q}`, expression), want); search {
					u.want("call_tool", fmt.Sprintf(`{"name":"items","_jq":%q}`, expression), want)
				}
			}
		}
	}
}

func TestBadExpressionNeverHidesAWrite(t *testing.T) {
	t.Parallel()
	api := hosttest.NewAPI(t, hosttest.JSON(`{"id":7}`))
	gateway := hosttest.Start(t, converted(api.URL, itemTools+", server: {result_filter: true}"))
	for _, expression := range []string{`".id |"`, `"nosuch(1)"`, `7`, `"` + strings.Repeat(".|", 32<<10) + `."`} {
		if reply := gateway.Call("/mcp", "add", `{"_jq":`+expression+`}`); !reply.IsError() || !strings.Contains(reply.Text(), "was not called") || len(api.Requests()) > 0 {
			t.Errorf("%.20s gave %s, after %d requests", expression, reply.Body, len(api.Requests()))
		}
	}
	for i, expression := range []string{`.id[0]`, `error("no")`, `"x" * 1e9`} {
		reply := gateway.Call("/mcp", "add", fmt.Sprintf(`{"_jq":%q}`, expression))
		says := strings.HasPrefix(reply.Text(), "The call succeeded") && strings.Contains(reply.Text(), `{"id":"number"}`)
		if reply.IsError() || !says || reply.Get("result.content.1.text").Str != `{"id":7}` || len(api.Requests()) != i+1 {
			t.Errorf("%s gave %s", expression, reply.Body)
		}
	}
	failing := hosttest.NewAPI(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, `{"why":"taken"}`, http.StatusConflict) })
	gateway.Load(converted(failing.URL, itemTools+", server: {result_filter: true}"))
	if reply := gateway.Call("/mcp", "add", `{"_jq":".id"}`); !reply.IsError() || !strings.Contains(reply.Text(), `409: {"why":"taken"}`) {
		t.Errorf("a failure gave %s", reply.Body)
	}
}

func TestExpressionOnAnotherServersResult(t *testing.T) {
	t.Parallel()
	for _, era := range hosttest.Eras {
		peer := startPeer(t, "a", era)
		gateway := hosttest.Start(t, listener("result_filter: true")+"services:\n"+passthrough("a", peer.URL, "server: {result_filter: true}"))
		for _, version := range hosttest.Eras {
			for _, path := range []string{"/a", "/all"} {
				u := connect(t, gateway.URL+path, version)
				for tool, err := range u.Tools(t.Context(), nil) {
					if err != nil || tool.OutputSchema != nil || !strings.Contains(asJSON(tool.InputSchema), "_jq") {
						t.Fatalf("listed %s, %v", asJSON(tool), err)
					}
				}
				for _, arguments := range []string{`{"_jq":"{name}"}`, `{"_jq":"{name}","text":"in prose: "}`} {
					result, err := u.CallTool(t.Context(), &sdk.CallToolParams{Name: "user", Arguments: json.RawMessage(arguments)})
					wantIn(t, `"content":[{"type":"text","text":"{\"name\":\"Ada\"}"}],"structuredContent":{"name":"Ada"}`)(result, err)
				}
				u.want("routed", `{"text":"eu","_jq":"split(\" \")[1]"}`, `"eu"`)
				u.want("ask", `{"text":"who","_jq":".[:10]"}`, `"Ada to who"`)
			}
		}
		mcptest.Validate(t, oldEra, "CallToolResult", gateway.Call("/a", "user", `{"_jq":".name"}`).Get("result").Raw)
		if peer.received("_jq") > 0 {
			t.Error("the server got the expression")
		}
	}
}

func TestLargeResultIsShortenedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	api := hosttest.NewAPI(t, hosttest.JSON(longList))
	for server, size := range map[string]int{
		"": 0, "tool_search: true": 0, "result_filter: true, max_result_size: 0": 0, "result_filter: true": 50_000, "max_result_size: 1024": 1024,
	} {
		gateway := hosttest.Start(t, converted(api.URL, itemTools+", server: {"+server+"}"))
		text := gateway.Call("/mcp", "items", `{}`).Text()
		if size == 0 {
			if text != longList {
				t.Errorf("with %q the result became %.200s", server, text)
			}
			continue
		}
		if marks := gjson.Get(text, "[truncated,data.next,shape.items.0]").Raw; !gjson.Valid(text) || marks != `[true,"abc","3000 items like"]` || len(text) > size || len(text) < size/2 {
			t.Errorf("with %q the result has %d bytes: %.900s", server, len(text), text)
		}
		if listing := gateway.Post("/mcp", listTools).Body; strings.Contains(listing, "outputSchema") || strings.Contains(listing, "_jq") != (size == 50_000) {
			t.Errorf("with %q the listing is %s", server, listing)
		}
	}
}

func TestChosenHeadersAreShown(t *testing.T) {
	t.Parallel()
	api := hosttest.NewAPI(t, func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Link": `</?page=2&api_key=upstream-secret>; rel="next"`, "X-RateLimit-Remaining": "9", "X-Page-Token": "p2", "X-Auth-Token": "t", "Server-Timing": "1",
		} {
			w.Header().Set(name, value)
		}
		if r.Method == http.MethodPost {
			w.Header().Set("Link", strings.Repeat("l", 8<<10))
		}
		hosttest.JSON(longList)(w, r)
	})
	gateway := hosttest.Start(t, converted(api.URL, itemTools+", server: {result_filter: true, result_headers: [link, X-*, x-page-token]}"))
	const want = "Response headers:\nLink: </?page=2&api_key=REDACTED>; rel=\"next\"\nX-Page-Token: p2\nX-Ratelimit-Remaining: 9"
	for arguments, text := range map[string]string{`{}`: `{"truncated":true`, `{"_jq":".items[-1]"}`: `{"id":3000}`, `{"_jq":".items"}`: `{"truncated":true`} {
		reply := gateway.Call("/mcp", "items", arguments)
		if headers := reply.Get("result.content.1.text").Str; headers != want || !strings.HasPrefix(reply.Text(), text) {
			t.Errorf("%s gave %.100s and %q", arguments, reply.Text(), headers)
		}
		mcptest.Validate(t, oldEra, "CallToolResult", reply.Get("result").Raw)
	}
	if headers := gateway.Call("/mcp", "add", `{}`).Get("result.content.1.text").Str; len(headers) > 8<<10 || !strings.Contains(headers, "[truncated") {
		t.Errorf("long headers gave %d bytes", len(headers))
	}
}

func TestMistakesInResultSettings(t *testing.T) {
	t.Parallel()
	for server, want := range map[string]string{
		"max_result_size: 1023":     "at least 1024",
		"result_headers: ['*-Id']":  "neither a header's name",
		"result_headers: ['Link:']": "neither a header's name",
	} {
		if got := problemsIn(t, converted(unused, itemTools+", server: {"+server+"}")); !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", server, got, want)
		}
	}
}
