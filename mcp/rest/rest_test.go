package rest_test

import (
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/mcp/document"
	"github.com/sluice/sluice/mcp/rest"
)

const (
	oldest = "2025-03-26"
	legacy = "2025-11-25"
	modern = "2026-07-28"
)

func parse(t testing.TB, yaml string) *document.Node {
	t.Helper()
	node, err := document.Parse("tool.yaml", []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	return node
}

// define reads a tool as Kong's tools[] spells it.
func define(t testing.TB, yaml string) rest.Definition {
	t.Helper()
	return definitionOf(parse(t, yaml))
}

func definitionOf(node *document.Node) rest.Definition {
	return rest.Definition{
		Name: "tool", Description: "d", Method: node.Get("method").String(), Path: node.Get("path").String(),
		Parameters: node.Get("parameters"), RequestBody: node.Get("request_body"), Responses: node.Get("responses"),
	}
}

func compile(t testing.TB, def rest.Definition, opts rest.Options) *rest.Tool {
	t.Helper()
	tool, problems := rest.Compile(def, opts)
	if len(problems) > 0 {
		t.Fatalf("problems: %v", problems)
	}
	return tool
}

// bind returns the request as "target|content type|body", or the error.
func bind(tool *rest.Tool, arguments string) string {
	var req rest.Request
	if err := tool.Bind([]byte(arguments), &req); err != nil {
		return "error: " + err.Error()
	}
	target := string(req.Path)
	if len(req.Query) > 0 {
		target += "?" + string(req.Query)
	}
	return strings.TrimRight(target+"|"+string(req.HTTP.Header.ContentType())+"|"+string(req.HTTP.Body()), "|")
}

func reply(status int, contentType, body string) *fasthttp.Response {
	resp := &fasthttp.Response{}
	resp.SetStatusCode(status)
	resp.Header.SetContentType(contentType)
	resp.SetBodyString(body)
	return resp
}

func weather(t testing.TB) *rest.Tool {
	def := define(t, `
path: /weather
parameters:
- {name: lon, in: query, description: Longitude, required: true, schema: {type: number}}
- {name: lat, in: query, description: Latitude, required: true, schema: {type: number}}
- {name: appid, in: query, schema: {type: string}}`)
	def.ID, def.Annotations.Title, def.FixedQuery = "id-1", "Weather", []string{"appid"}
	return compile(t, def, rest.Options{})
}

func TestListingHasKongsShape(t *testing.T) {
	want := `{"name":"tool","description":"d","inputSchema":{"type":"object","properties":{` +
		`"query_lon":{"type":"number","description":"Longitude"},"query_lat":{"type":"number","description":"Latitude"}},` +
		`"required":["query_lon","query_lat"],"additionalProperties":false},"annotations":{"title":"Weather"},"id":"id-1"}`
	for _, version := range []string{oldest, legacy, modern} {
		if got := string(weather(t).Listing(version)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", version, got, want)
		}
	}
}

// plainCall returns one call of the weather tool, reusing its buffers as the host does.
func plainCall(t testing.TB) func() {
	tool, arguments := weather(t), []byte(`{"query_lon":139.74,"query_lat":35.65}`)
	resp := reply(200, "application/json; charset=utf-8", strings.Repeat(`{"main":{"temp":13.25},"name":"Mita"},`, 13))
	var req rest.Request
	var result []byte
	return func() {
		req.HTTP.Reset()
		req.Path, req.Query = req.Path[:0], req.Query[:0]
		if err := tool.Bind(arguments, &req); err != nil {
			t.Fatal(err)
		}
		rest.DecodeCharset(resp)
		result, _ = tool.AppendResult(result[:0], resp, modern)
	}
}

func TestAPlainCallAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(100, plainCall(t)); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkPlainCall(b *testing.B) {
	call := plainCall(b)
	for b.Loop() {
		call()
	}
}
