package mcptest

import (
	"bytes"
	"regexp"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

var metaschema = sync.OnceValue(func() *jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	// Patterns are ECMAScript's, of which Go knows only a part.
	compiler.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) {
		if compiled, err := regexp.Compile(pattern); err == nil {
			return compiled, nil
		}
		return regexp.Compile("")
	})
	return compiler.MustCompile("https://json-schema.org/draft/2020-12/schema")
})

// CheckSchema returns what keeps a text from being valid JSON Schema 2020-12, or nil.
func CheckSchema(text []byte) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return err
	}
	return metaschema().Validate(value)
}
