//go:build interop

package interop

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp/mcptest"
)

var ada = mcptest.User{Name: "Ada", SSN: "078-05-1120"}

func addShape[Out any](server *sdk.Server, name string, result *sdk.CallToolResult, out Out, err error) {
	sdk.AddTool(server, &sdk.Tool{Name: name}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, Out, error) {
		if result == nil {
			return nil, out, err
		}
		return new(*result), out, err
	})
}

// goShapes is a server on the official Go SDK that returns one record in every shape.
func goShapes(t *testing.T) string {
	server := sdk.NewServer(&sdk.Implementation{Name: "shapes", Version: "1"}, nil)
	record, _ := json.Marshal(ada)
	text := func(text string) *sdk.CallToolResult {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
	}
	addShape(server, "struct", nil, ada, nil)
	addShape(server, "pointer", nil, &ada, nil)
	addShape(server, "map", nil, map[string]any{"name": ada.Name, "ssn": ada.SSN}, nil)
	addShape(server, "summary", text("Ada has the number "+ada.SSN), ada, nil)
	addShape[any](server, "text", text(string(record)), nil, nil)
	addShape[any](server, "failure", nil, nil, fmt.Errorf("already there: %s", record))
	return hosttest.NewAPI(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil).ServeHTTP).URL
}

func TestInteropNoCopySurvivesInAnySDKsResult(t *testing.T) {
	here, err := filepath.Abs(".")
	if err != nil {
		t.Fatal(err)
	}
	// The same server is behind three routes: without a filter, to show that the field is there, and with each.
	routes := map[string]string{
		"open":   "{name: correlation-id}",
		"jq":     "{name: jq, config: {response_jq_program: del(.ssn)}}",
		"redact": "{name: wasm, config: {filters: [{builtin: redact, config: {keys: [ssn]}}]}}",
	}
	for language, server := range map[string]string{
		"Python":     fmt.Sprintf("command: [python3, %q]", filepath.Join(here, "shapes.py")),
		"TypeScript": fmt.Sprintf("command: [node, %q]", filepath.Join(here, "shapes.js")),
		"Go":         "",
	} {
		t.Run(language, func(t *testing.T) {
			file := fmt.Sprintf("services:\n- url: %s\n  routes:\n", goShapes(t))
			for name, filter := range routes {
				file += fmt.Sprintf("  - {paths: [/%s], plugins: [%s, {name: ai-mcp-proxy, config: {mode: passthrough-listener, server: {%s}}}]}\n", name, filter, server)
			}
			gateway := hosttest.Start(t, "%s", file)
			for name := range routes {
				for _, version := range hosttest.Eras {
					callEachShape(t, hosttest.Connect(t, gateway.URL+"/"+name, version, nil), name+" "+version, name == "open")
				}
			}
		})
	}
}

func callEachShape(t *testing.T, session *sdk.ClientSession, where string, wantField bool) {
	called := 0
	for tool, err := range session.Tools(t.Context(), nil) {
		if err != nil {
			t.Fatal(err)
		}
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool.Name})
		got, _ := json.Marshal(result)
		// redact refuses or hides prose in which it cannot tell where a value ends.
		refused := err == nil && result.IsError && strings.HasPrefix(where, "redact")
		if called++; err != nil || strings.Contains(string(got), ada.SSN) != wantField || !strings.Contains(string(got), ada.Name) && !refused {
			t.Errorf("%s: %s gave %s, %v", where, tool.Name, got, err)
		}
	}
	if called < 6 {
		t.Errorf("%s has only %d tools", where, called)
	}
}
