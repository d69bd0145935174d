package host_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/mcp/mcptest"
)

var yamlBlock = regexp.MustCompile("(?ms)^```yaml\n(.*?)^```")

// TestManualsConfigurationsLoad takes every whole configuration in the manual.
func TestManualsConfigurationsLoad(t *testing.T) {
	root := mcptest.Root(t)
	pages, _ := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	loaded := 0
	for _, page := range append(pages, filepath.Join(root, "README.md")) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range yamlBlock.FindAllSubmatch(text, -1) {
			if !strings.Contains(string(block[1]), "_format_version") {
				continue
			}
			loaded++
			snapshot, err := host.New(host.Options{}).Check(host.Input{
				Sources:  []config.Source{{Name: page, Data: block[1]}},
				Env:      exampleVariable,
				ReadFile: os.ReadFile,
			})
			if snapshot.Close(); err != nil {
				t.Errorf("an example does not load (lines count from its start):\n%v", err)
			}
		}
	}
	if loaded == 0 {
		t.Error("the manual has no configuration")
	}
}

func exampleVariable(name string) (string, bool) {
	if strings.HasSuffix(name, "URL") {
		return "http://127.0.0.1:1", true
	}
	return "Example:" + name, true
}
