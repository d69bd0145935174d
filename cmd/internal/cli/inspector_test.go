//go:build interop

package cli

import (
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp/mcptest"
)

func TestInteropInspectorWalksThroughTheWeatherFiles(t *testing.T) {
	plain, withJQ := weatherFiles(t)
	gateway := serveWeather(t, plain)
	inspector := filepath.Join(mcptest.Root(t), "examples", "interop", "node_modules", ".bin", "mcp-inspector")
	inspect := func(args ...string) gjson.Result {
		args = append([]string{"HOME=" + gateway.Dir, "--cli", gateway.URL() + "/weather/mcp", "--transport", "http", "--method"}, args...)
		return gjson.Parse(hosttest.Launch(t, gateway.Dir, inspector, args...).Output())
	}
	call := func() string {
		return inspect("tools/call", "--tool-name", weatherTool, "--tool-arg", "query_lat=35.65", "--tool-arg", "query_lon=139.74").Get("content.0.text").Str
	}

	if listing := inspect("tools/list"); listing.Get("tools.#.name").Raw != `["`+weatherTool+`"]` {
		t.Errorf("listed %s", listing.Raw)
	}
	if text := call(); gjson.Get(text, "name").Str != "Mita" {
		t.Errorf("got %s", text)
	}
	hosttest.WriteFile(t, gateway.Dir, "kong.yaml", withJQ)
	gateway.Stderr.WaitForLine(t, "sluice reloaded")
	if text := call(); text != mitaShaped {
		t.Errorf("got %s", text)
	}
}
