//go:build !race

// These inputs take twenty times as long under the race detector, which has nothing to find in them.

package document_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/mcp/document"
)

func TestSizeLimits(t *testing.T) {
	nest := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	aliases := func(n int, value string) string {
		return "- &a " + value + "\n- [" + strings.Repeat("*a,", n-1) + "]"
	}
	for name, c := range map[string]struct {
		limit int
		build func(n int) string
		want  string
	}{
		"JSON depth":  {document.MaxDepth, nest, "nested deeper"},
		"flow depth":  {document.MaxDepth, func(n int) string { return "#\n" + nest(n) }, "nested deeper"},
		"block depth": {document.MaxDepth, func(n int) string { return strings.Repeat("- ", n) + "x" }, "nested deeper"},
		"alias depth": {document.MaxDepth, func(n int) string { return aliases(2, nest(n-2)) }, "nested deeper"},
		"alias values": {document.MaxValues/1000 - 1, func(n int) string {
			return aliases(n, "["+strings.Repeat("1,", 999)+"]")
		}, "values"},
		"alias bytes": {document.MaxBytes >> 16, func(n int) string { return aliases(n, strings.Repeat("x", 1<<16)) }, "aliases expand"},
		"keys": {document.MaxYAMLKeys, func(n int) string {
			var text strings.Builder
			for i := range n {
				fmt.Fprintf(&text, "k%d: 1\n", i)
			}
			return text.String()
		}, "keys"},
		"empty values": {document.MaxYAMLKeys, func(n int) string { return strings.Repeat("- a:\n", n) + "- x" }, "without a value"},
		"YAML bytes":   {document.MaxYAMLBytes, func(n int) string { return "#" + strings.Repeat("x", n-1) }, "YAML larger"},
		"key length":   {document.MaxYAMLKeyBytes, func(n int) string { return strings.Repeat("k", n) + ": 1" }, "a key longer"},
		"bytes":        {document.MaxBytes, func(n int) string { return "[]" + strings.Repeat(" ", n-2) }, "larger than"},
	} {
		if _, err := document.Parse("f", []byte(c.build(c.limit))); err != nil {
			t.Errorf("%s at the limit: %v", name, err)
		}
		if _, err := document.Parse("f", []byte(c.build(c.limit+1))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s over the limit: %v", name, err)
		}
	}
}
