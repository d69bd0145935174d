package mcptest

import (
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
)

var compiled sync.Map

// Validate fails the test unless value is what the protocol's JSON Schema of
// that version defines under name, such as CallToolResult.
func Validate(t testing.TB, version, name, value string) {
	t.Helper()
	path := Corpus(t, "mcp-schema/"+version+".json")[0]
	schema, ok := compiled.Load(version + name)
	if !ok {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		section := "#/$defs/"
		if gjson.GetBytes(text, "definitions").Exists() {
			section = "#/definitions/"
		}
		if schema, err = jsonschema.NewCompiler().Compile(path + section + name); err != nil {
			t.Fatal(err)
		}
		compiled.Store(version+name, schema)
	}
	instance, err := jsonschema.UnmarshalJSON(strings.NewReader(value))
	if err == nil {
		err = schema.(*jsonschema.Schema).Validate(instance)
	}
	if err != nil {
		t.Errorf("not a %s of %s: %s\n%v", name, version, value, err)
	}
}
