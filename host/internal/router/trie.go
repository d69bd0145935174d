package router

import "strings"

// trie is a radix tree of the literal text that entries' paths start with.
type trie struct {
	label    string
	entries  []*entry // best first
	initials string   // the first byte of each child's label
	children []*trie
}

// insert takes entries in order of rank.
func (t *trie) insert(key string, e *entry) {
	for key != "" {
		i := strings.IndexByte(t.initials, key[0])
		if i < 0 {
			i = len(t.children)
			t.initials += key[:1]
			t.children = append(t.children, &trie{label: key})
		}
		child := t.children[i]
		common := 0
		for common < min(len(key), len(child.label)) && key[common] == child.label[common] {
			common++
		}
		if common < len(child.label) {
			t.children[i] = &trie{label: key[:common], initials: child.label[common : common+1], children: []*trie{child}}
			child.label = child.label[common:]
		}
		t, key = t.children[i], key[common:]
	}
	t.entries = append(t.entries, e)
}

// next returns the child whose label path starts with, and the rest of path.
func (t *trie) next(path []byte) (*trie, []byte) {
	if len(path) > 0 {
		if i := strings.IndexByte(t.initials, path[0]); i >= 0 && hasPrefix(path, t.children[i].label) {
			return t.children[i], path[len(t.children[i].label):]
		}
	}
	return nil, nil
}

// related visits the entries whose key starts with text or is a prefix of it.
func (t *trie) related(text string, visit func(*entry)) {
	common := min(len(text), len(t.label))
	if text[:common] != t.label[:common] {
		return
	}
	for _, e := range t.entries {
		visit(e)
	}
	for _, child := range t.children {
		child.related(text[common:], visit)
	}
}
