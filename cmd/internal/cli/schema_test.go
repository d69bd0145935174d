package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sluice/sluice/mcp/document"
	"github.com/sluice/sluice/mcp/mcptest"
)

func printedSchema(t *testing.T) *bytes.Buffer {
	out, cmd := new(bytes.Buffer), newSchemaCommand()
	cmd.SetOut(out)
	if err := cmd.RunE(cmd, nil); err != nil {
		t.Fatal(err)
	}
	return out
}

func TestCommittedSchemaIsCurrent(t *testing.T) {
	committed, _ := os.ReadFile(filepath.Join(mcptest.Root(t), "docs", "sluice.schema.json"))
	if !bytes.Equal(bytes.ReplaceAll(committed, []byte("\r"), nil), printedSchema(t).Bytes()) {
		t.Error("docs/sluice.schema.json is stale: run make schema")
	}
}

func TestSchemaAcceptsWhatLoadsAndCatchesMistakes(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	parsed, _ := jsonschema.UnmarshalJSON(printedSchema(t))
	if err := compiler.AddResource("sluice.json", parsed); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("sluice.json")
	validate := func(text []byte) error {
		// An editor sees a template as text.
		node, err := document.Parse("f", regexp.MustCompile(`env "(\w+)"`).ReplaceAll(text, []byte("env $1")))
		if err != nil {
			t.Fatal(err)
		}
		return schema.Validate(node.Any())
	}
	for text, valid := range map[string]bool{
		`services: [{host: h, port: '${{ env "DECK_PORT" }}', routes: [{paths: /a}]}]`: true,
		`services: [{host: h, prot: 1}]`:                                               false,
		`services: [{host: h, port: eighty}]`:                                          false,
		`services: [{host: h, port: 70000}]`:                                           false,
		`plugins: [{name: file-logs}]`:                                                 false,
		`routes: [{plugins: [{name: file-log, config: {reopen: true}}]}]`:              false,
		`plugins: [{name: rate-limiting, config: {limit_by: nobody}}]`:                 false,
	} {
		if err := validate([]byte(text)); (err == nil) != valid {
			t.Errorf("%s: %v", text, err)
		}
	}
	for _, name := range append(mcptest.Corpus(t, "kong/shinichi*"), mcptest.Corpus(t, "kong/*bootcamp-repo-0[1-5]*")...) {
		text, _ := os.ReadFile(name)
		if err := validate(text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
