//go:build interop

package cli

import (
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp/mcptest"
)

func TestInteropRustFilters(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("CARGO_TARGET_DIR", filepath.Join(dir, "target"))
	t.Setenv("CARGO_NET_OFFLINE", "true")
	hosttest.Sluice(t, dir, "filter", "new", "mark", "--lang", "rust").Output()
	for folder, want := range map[string]string{
		filepath.Join(dir, "mark"):                                      `{"a": "b c","filtered":true}`,
		filepath.Join(mcptest.Root(t), "examples", "filters", "minify"): `{"a":"b c"}`,
	} {
		hosttest.Launch(t, folder, "cargo", "test", "--quiet").Output()
		hosttest.Sluice(t, dir, "filter", "build", folder, "-o", "f.wasm").Output()
		if got := hosttest.Sluice(t, dir, "filter", "test", "f.wasm", "--input", `{ "a": "b c" }`).Output(); got != want+"\n" {
			t.Errorf("%s gave %s", folder, got)
		}
	}
}
