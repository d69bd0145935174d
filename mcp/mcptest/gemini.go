package mcptest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
)

// CheckGemini reports the first thing in a tool's input schema that Gemini's
// API is known to refuse. The errors follow that API's own.
func CheckGemini(schema []byte) error { return checkGemini(gjson.ParseBytes(schema), true) }

var geminiFields = []string{
	"type", "nullable", "title", "description", "default", "format", "enum", "pattern", "minimum", "maximum",
	"minLength", "maxLength", "minItems", "maxItems", "items", "properties", "required", "anyOf",
}

func checkGemini(schema gjson.Result, isRoot bool) error {
	if err := checkGeminiFields(schema.Map(), isRoot); err != nil {
		return fmt.Errorf("%w in %.200s", err, schema.Raw)
	}
	for _, child := range slices.Concat(schema.Get("anyOf").Array(), schema.Get("properties.@values").Array(), schema.Get("[items]").Array()) {
		if err := checkGemini(child, false); err != nil {
			return err
		}
	}
	return nil
}

func checkGeminiFields(fields map[string]gjson.Result, isRoot bool) error {
	for name := range fields {
		if !slices.Contains(geminiFields, name) {
			return fmt.Errorf("unknown name %q", name)
		}
	}
	kind, properties := fields["type"].Str, fields["properties"].Map()
	switch {
	case fields["anyOf"].Exists() && len(fields) > 1:
		return errors.New("anyOf must be the only field")
	case fields["anyOf"].Exists():
		return nil
	case kind == "" || kind == "null":
		return errors.New("no type")
	case (kind == "array") != fields["items"].Exists():
		return errors.New("items are needed for an array, and only there")
	case (kind == "object") != (len(properties) > 0) && !isRoot:
		return errors.New("properties are needed for an object, and only there")
	case slices.ContainsFunc(fields["enum"].Array(), func(value gjson.Result) bool { return kind != "string" || value.Str == "" }):
		return errors.New("an enum needs strings that are not empty")
	case slices.ContainsFunc(fields["required"].Array(), func(name gjson.Result) bool { return !properties[name.Str].Exists() }):
		return errors.New("a required property is not defined")
	}
	return nil
}
