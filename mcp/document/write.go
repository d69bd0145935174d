package document

import (
	"bytes"
	"slices"
	"strings"

	"github.com/sluice/sluice/mcp/internal/quote"
)

// AppendYAML appends the node in block style, such that Parse and decK read it
// back the same. Text that is not plainly a word is quoted as in JSON.
func (n *Node) AppendYAML(dst []byte) []byte { return n.appendBlock(dst, "") }

// appendBlock starts on a line that has been indented.
func (n *Node) appendBlock(dst []byte, indent string) []byte {
	if len(n.Items)+len(n.Fields) == 0 {
		if n.Kind == String {
			return append(appendYAMLString(dst, n.Text), '\n')
		}
		return append(n.AppendJSON(dst), '\n')
	}
	for i, item := range n.Items {
		if i > 0 {
			dst = append(dst, indent...)
		}
		dst = item.appendBlock(append(dst, "- "...), indent+"  ")
	}
	for i, field := range n.Fields {
		if i > 0 {
			dst = append(dst, indent...)
		}
		separator, inner := ": ", indent
		if len(field.Value.Fields) > 0 {
			inner += "  "
		}
		if len(field.Value.Items)+len(field.Value.Fields) > 0 {
			separator = ":\n" + inner
		}
		dst = append(appendYAMLString(dst, field.Key), separator...)
		dst = field.Value.appendBlock(dst, inner)
	}
	return dst
}

func appendYAMLString(dst []byte, text string) []byte {
	const openers = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_/"
	reserved := []string{"", "y", "n", "yes", "no", "on", "off", "true", "false", "null"}
	if !slices.Contains(reserved, strings.ToLower(text)) && strings.Contains(openers, text[:1]) && strings.Trim(text, openers+"0123456789.-") == "" {
		return append(dst, text...)
	}
	// decK would take ${{ for the start of a template.
	return append(dst, bytes.ReplaceAll(quote.Append(nil, text), []byte("${{"), []byte(`\u0024{{`))...)
}
