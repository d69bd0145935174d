package mcpproxy_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/mcptest"
	"github.com/sluice/sluice/mcp/toolsearch"
)

const kubernetes = "kubernetes-full-2.0.json"

// serveDocument serves a document of the corpus at /mcp.
func serveDocument(t testing.TB, name, server string) *hosttest.Gateway {
	return hosttest.Start(t, `services: [{url: %q, routes: [{paths: [/mcp], plugins: [{name: ai-mcp-proxy,
  config: {mode: conversion-listener, openapi: {file: %q}, server: {%s}}}]}]}]`, unused, mcptest.Corpus(t, "openapi/"+name)[0], server)
}

// labelled is a request in plain language, and the tools that would do it.
type labelled struct {
	document, request string
	tools             []string
}

func readRequests(t testing.TB, file string) (requests []labelled) {
	data, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if fields := strings.Split(line, "\t"); !strings.HasPrefix(line, "#") {
			requests = append(requests, labelled{fields[0], fields[1], strings.Fields(fields[2])})
		}
	}
	return requests
}

func TestPlainRequestsFindTheirTool(t *testing.T) {
	t.Parallel()
	for file, percent := range map[string]int{"requests.tsv": 90, "more-requests.tsv": 70, "fresh-requests.tsv": 70} {
		gateways := map[string]*hosttest.Gateway{}
		requests, first, topFive := readRequests(t, file), 0, 0
		for _, r := range requests {
			if gateways[r.document] == nil {
				gateways[r.document] = serveDocument(t, r.document, "tool_search: true")
			}
			names := found(gateways[r.document].Call("/mcp", "search_tools", fmt.Sprintf(`{"query":%q,"limit":5}`, r.request)))
			switch place := slices.IndexFunc(names, func(name string) bool { return slices.Contains(r.tools, name) }); {
			case place < 0:
				t.Logf("%q found %s, not %s", r.request, names, r.tools)
			case place == 0:
				first++
				fallthrough
			default:
				topFive++
			}
		}
		t.Logf("%s: of %d requests, the tool is first for %d and in the top five for %d", file, len(requests), first, topFive)
		if topFive*100 < percent*len(requests) {
			t.Errorf("%s: that is under %d%%", file, percent)
		}
	}
}

func TestJobsFindAllTheirTools(t *testing.T) {
	t.Parallel()
	gateways := map[string]*hosttest.Gateway{}
	for file, percent := range map[string]int{"jobs.tsv": 85, "fresh-jobs.tsv": 70} {
		requests, needed, got, whole := readRequests(t, file), 0, 0, 0
		for _, r := range requests {
			if gateways[r.document] == nil {
				gateways[r.document] = serveDocument(t, r.document, "tool_search: true")
			}
			names := found(gateways[r.document].Call("/mcp", "search_tools", fmt.Sprintf(`{"query":%q}`, r.request)))
			missing := slices.DeleteFunc(slices.Clone(r.tools), func(choices string) bool {
				return slices.ContainsFunc(strings.Split(choices, "|"), func(name string) bool { return slices.Contains(names, name) })
			})
			needed, got = needed+len(r.tools), got+len(r.tools)-len(missing)
			if len(missing) == 0 {
				whole++
			}
		}
		t.Logf("%s: the first eight hold %d of %d tools, and all of them for %d of %d requests", file, got, needed, whole, len(requests))
		if got*100 < percent*needed {
			t.Errorf("%s: that is under %d%% of the tools", file, percent)
		}
	}
}

func TestKubernetesListsInUnderAThousandTokens(t *testing.T) {
	t.Parallel()
	const fewestBytesAToken = 2
	listing := serveDocument(t, kubernetes, "tool_search: true, result_filter: true").Post("/mcp", listTools)
	if len(listing.Get("result.tools").Array()) != 3 || len(listing.Body)/fewestBytesAToken >= 1000 {
		t.Errorf("the listing has %d bytes: %.2000s", len(listing.Body), listing.Body)
	}
}

// BenchmarkSearch is whole calls of search_tools on the largest document, less their transport.
func BenchmarkSearch(b *testing.B) {
	var tools [][]byte
	for _, tool := range serveDocument(b, kubernetes, "").Post("/mcp", listTools).Get("result.tools").Array() {
		tools = append(tools, []byte(tool.Raw))
	}
	options := toolsearch.Options{Fixed: func(context.Context, string) [][]byte { return slices.Clone(tools) }}
	requests := slices.DeleteFunc(readRequests(b, "requests.tsv"), func(r labelled) bool { return r.document != kubernetes })
	ask := func(search *toolsearch.Search, i int) {
		arguments := fmt.Appendf(nil, `{"query":%q}`, requests[i%len(requests)].request)
		req := &mcp.Request{Message: mcp.Message{ID: []byte("1"), Method: mcp.MethodCallTool, Name: "search_tools", Arguments: arguments}}
		if response := search.ServeMCP(b.Context(), req); response.ToolFailed || !gjson.ValidBytes(response.Result) {
			b.Fatalf("got %s", response.Result)
		}
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			ask(toolsearch.New(options), 0)
		}
	})
	b.Run("later", func(b *testing.B) {
		search := toolsearch.New(options)
		ask(search, 0)
		for i := 0; b.Loop(); i++ {
			ask(search, i)
		}
	})
}
