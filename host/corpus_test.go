package host_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/mcp/mcptest"
)

func TestKongFilesValidate(t *testing.T) {
	anotherProduct := regexp.MustCompile(`^Kong-(ai-deck-converter|deck)-`)
	skippable := regexp.MustCompile(`^plugin "(ai-[a-z-]+|opa|pre-function|post-function)" is not supported`)
	for _, path := range mcptest.Corpus(t, "kong/*.yaml") {
		if anotherProduct.MatchString(filepath.Base(path)) {
			continue
		}
		input, err := host.ReadInput([]string{path})
		if err != nil {
			t.Fatal(err)
		}
		input.Env = func(string) (string, bool) { return "https://value.test", true }
		snapshot, err := host.New(host.Options{SkipUnsupported: true}).Check(input)
		if err != nil {
			t.Errorf("%s: %v", path, err)
		}
		for _, problem := range snapshot.Problems {
			if problem.Severity != config.Warning && (!skippable.MatchString(problem.Message) || strings.Contains(problem.Message, `"ai-mcp`)) {
				t.Error(problem)
			}
		}
		snapshot.Close()
	}
}
