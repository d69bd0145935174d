package schema

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/sluice/sluice/mcp/document"
)

// Index follows JSON pointers. It remembers the keys of the wide objects that
// they pass through, so that many references cost no more each than a few.
type Index map[*document.Node]map[string]*document.Node

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// Follow returns the node that a reference's fragment names, or nil.
func (x Index) Follow(node *document.Node, fragment string) *document.Node {
	if fragment == "" {
		return node
	}
	for token := range strings.SplitSeq(strings.TrimPrefix(fragment, "/"), "/") {
		if unescaped, err := url.PathUnescape(token); err == nil {
			token = unescaped
		}
		if node = x.child(node, pointerEscapes.Replace(token)); node == nil {
			return nil
		}
	}
	return node
}

func (x Index) child(node *document.Node, key string) *document.Node {
	const wide = 32
	if node.Kind == document.Array {
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(node.Items) {
			return node.Items[i]
		}
	}
	if len(node.Fields) < wide {
		return node.Get(key)
	}
	if x[node] == nil {
		x[node] = make(map[string]*document.Node, len(node.Fields))
		for _, field := range node.Fields {
			x[node][field.Key] = field.Value
		}
	}
	return x[node][key]
}
