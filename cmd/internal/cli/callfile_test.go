package cli

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp/mcptest"
)

func TestCallWritesAFilesBytes(t *testing.T) {
	file := strings.Repeat("\x00\xff\r\nbytes", 70_000) + "\n"
	api := hosttest.NewAPI(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, file) })
	for _, server := range []string{"", "max_result_size: 2000"} {
		gateway := hosttest.Start(t, `services: [{url: %q, routes: [{paths: [/mcp], plugins: [{name: ai-mcp-proxy,
  config: {mode: conversion-listener, server: {%s}, tools: [{name: download, description: d}]}}]}]}]`, api.URL, server)
		if got := hosttest.Sluice(t, t.TempDir(), "call", gateway.URL+"/mcp", "download").Output(); got != file {
			t.Errorf("with %q it wrote %d bytes: %.200q", server, len(got), got)
		}
	}
}

func TestCallKeepsTextAndOtherFilesOutOfAFile(t *testing.T) {
	peer := mcptest.NewPeer("peer", hosttest.Eras[0])
	sdk.AddTool(peer.Server, &sdk.Tool{Name: "images"}, func(_ context.Context, _ *sdk.CallToolRequest, args mcptest.Args) (*sdk.CallToolResult, any, error) {
		content := []sdk.Content{&sdk.TextContent{Text: "a caption"}}
		for range args.Size {
			content = append(content, &sdk.ImageContent{MIMEType: "image/png", Data: []byte("\x89PNG")})
		}
		return &sdk.CallToolResult{Content: content}, nil, nil
	})
	url := hosttest.NewAPI(t, peer.Handler().ServeHTTP).URL
	if one := hosttest.Sluice(t, t.TempDir(), "call", url, "images", `{"size":1}`); one.Output() != "\x89PNG" || one.Stderr.String() != "a caption\n" {
		t.Errorf("one image gave %q and %q", one.Stdout, one.Stderr)
	}
	if two := hosttest.Sluice(t, t.TempDir(), "call", url, "images", `{"size":2}`); two.ExitCode() != 1 || two.Stdout.String() != "" || !strings.Contains(two.Stderr.String(), "2 files") {
		t.Errorf("two images gave %q and %q", two.Stdout, two.Stderr)
	}
}
