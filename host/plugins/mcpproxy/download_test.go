package mcpproxy_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/mcptest"
)

var largeFile = func() []byte {
	data := make([]byte, 600_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}()

const downloadTool = "tools: [{name: download, description: d}]"

func startFileAPI(t *testing.T) *hosttest.API {
	return hosttest.NewAPI(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/pdf")
		_, _ = w.Write(largeFile)
	})
}

// startImageServer starts an MCP server that has one tool, and no resources.
func startImageServer(t *testing.T, version string) *hosttest.API {
	server := sdk.NewServer(&sdk.Implementation{Name: "images", Version: "1"}, &sdk.ServerOptions{SupportedProtocolVersions: []string{version}})
	sdk.AddTool(server, &sdk.Tool{Name: "image"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.ImageContent{MIMEType: "image/png", Data: largeFile}}}, nil, nil
	})
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: mcp.IsStateless(version)})
	return hosttest.NewAPI(t, handler.ServeHTTP)
}

func TestLargeBinaryResultIsALinkOnEveryKindOfEndpoint(t *testing.T) {
	t.Parallel()
	const limit = "max_result_size: 50000"
	files := startFileAPI(t)
	for _, era := range hosttest.Eras {
		gateway := hosttest.Start(t, listener(limit)+"services:\n"+passthrough("images", startImageServer(t, era).URL, "server: {"+limit+"}")+
			fmt.Sprintf("- {url: %q, routes: [{paths: [/rest], plugins: [{name: ai-mcp-proxy, tags: [all], config: {mode: conversion-listener, server: {%s}, %s}}]}]}\n", files.URL, limit, downloadTool))
		for _, version := range hosttest.Eras {
			for _, c := range []struct{ path, tool, mimeType string }{
				{"/rest", "download", "application/pdf"}, {"/images", "image", "image/png"}, {"/all", "download", "application/pdf"}, {"/all", "image", "image/png"},
			} {
				session := hosttest.Connect(t, gateway.URL+c.path, version, nil)
				if session.InitializeResult().Capabilities.Resources == nil {
					t.Errorf("%s %v declares no resources", version, c)
				}
				if listed, err := session.ListResources(t.Context(), nil); err != nil || len(listed.Resources) > 0 {
					t.Errorf("%s %v lists %s, %v", version, c, asJSON(listed), err)
				}
				result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: c.tool})
				if err != nil || len(asJSON(result)) > 1000 {
					t.Fatalf("%s %v gave %.300s, %v", version, c, asJSON(result), err)
				}
				link := result.Content[0].(*sdk.ResourceLink)
				read, err := session.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: link.URI})
				if err != nil || !bytes.Equal(read.Contents[0].Blob, largeFile) || read.Contents[0].MIMEType != c.mimeType || *link.Size != int64(len(largeFile)) {
					t.Errorf("%s %v: reading %s gave %.300s, %v", version, c, asJSON(link), asJSON(read), err)
				}
			}
		}
	}
}

func readResource(uri string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":%q}}`, uri)
}

func TestOnlyItsCallerReadsALink(t *testing.T) {
	t.Parallel()
	const route = "{paths: [%s], plugins: [{name: ai-mcp-proxy, config: {mode: conversion-listener, server: {max_result_size: 2000}, " + downloadTool + "}}%s]}"
	file := consumers + fmt.Sprintf("services: [{url: %q, routes: ["+route+", "+route+", "+route+"]}]\n",
		startFileAPI(t).URL, "/keyed", ", "+keyAuth, "/other", ", "+keyAuth, "/open", "")
	gateway := hosttest.Start(t, file)
	const alice, bob, session = "apikey: alice-key", "apikey: bob-key", mcp.HeaderSession + ": "
	called := gateway.Call("/keyed", "download", `{}`, alice, session+"1")
	mcptest.Validate(t, oldEra, "CallToolResult", called.Get("result").Raw)
	alices, strangers := called.Get("result.content.0.uri").Str, gateway.Call("/open", "download", `{}`, session+"1").Get("result.content.0.uri").Str
	gateway.Load(file) // links outlive a reload
	for _, c := range []struct {
		uri, path string
		headers   []string
		opens     bool
	}{
		{alices, "/keyed", []string{alice, session + "2"}, true},
		{alices, "/keyed", []string{bob, session + "1"}, false},
		{alices, "/other", []string{alice}, false},
		{strangers, "/open", []string{session + "1"}, true},
		{strangers, "/open", []string{session + "2"}, false},
		{strangers, "/open", nil, false},
	} {
		reply := gateway.Post(c.path, readResource(c.uri), c.headers...)
		if opened := reply.Get("result.contents.0.blob").Exists(); opened != c.opens || !opened && reply.Get("error.code").Int() != -32002 {
			t.Errorf("%v gave %.200s", c, reply.Body)
		}
	}
}

func TestLinkIsATextBeforeTheProtocolHadLinks(t *testing.T) {
	t.Parallel()
	gateway := hosttest.Start(t, converted(startFileAPI(t).URL, downloadTool+", server: {result_filter: true}"))
	reply := gateway.Post("/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"download"}}`)
	mcptest.Validate(t, mcp.Version20250326, "CallToolResult", reply.Get("result").Raw)
	_, uri, _ := strings.Cut(reply.Text(), "Its URI is ")
	if read := gateway.Post("/mcp", readResource(uri)); len(read.Get("result.contents.0.blob").Str) != len(largeFile)/3*4 {
		t.Errorf("%q led to %.200s", reply.Text(), read.Body)
	}
}

func TestAServersOwnResourcesStayBesideLinks(t *testing.T) {
	t.Parallel()
	gateway := hosttest.Start(t, "services:\n"+passthrough("a", startPeer(t, "a", oldEra).URL, "server: {max_result_size: 2000}"))
	for _, version := range hosttest.Eras {
		session := hosttest.Connect(t, gateway.URL+"/a", version, nil)
		wantIn(t, "read at a")(session.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: "a://doc"}))
		wantIn(t, "a://doc")(session.ListResources(t.Context(), nil))
	}
}
