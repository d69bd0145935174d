package openapi

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/match"
)

// Fence keeps the path arguments of one operation from spelling another, as
// admin does for /users/{id} beside /users/admin. It reads a path as the most
// lenient servers do: decoded, in any case, and without empty segments.
type Fence struct {
	closed  bool // an operation ends here
	literal map[string]*Fence
	varying map[string]*Fence // by a segment's pattern
}

// NewFence returns a fence around operations, or nil if there are none.
func NewFence(operations []*Operation) *Fence {
	if len(operations) == 0 {
		return nil
	}
	root := newFence()
	for _, op := range operations {
		at := root
		for _, segment := range segments(op.Method, op.pathWith("?*")) {
			children := at.literal
			if strings.Contains(segment, "?*") {
				children = at.varying
			}
			if children[segment] == nil {
				children[segment] = newFence()
			}
			at = children[segment]
		}
		at.closed = true
	}
	return root
}

func newFence() *Fence { return &Fence{literal: map[string]*Fence{}, varying: map[string]*Fence{}} }

// For returns a test of whether a filled path of op names an operation behind
// the fence, or nil if none can. One that takes all of op's paths does not
// count: servers prefer the narrower.
func (f *Fence) For(op *Operation) func(path string) bool {
	if f == nil || !placeholder.MatchString(op.Path) {
		return nil
	}
	method, wider := op.Method, f.find(nil, segments(op.Method, op.pathWith("\x00")))
	return func(path string) bool {
		return slices.ContainsFunc(f.find(nil, segments(method, path)), func(end *Fence) bool { return !slices.Contains(wider, end) })
	}
}

// find appends the ends of the operations that a path fits.
func (f *Fence) find(ends []*Fence, path []string) []*Fence {
	if len(path) == 0 {
		if f.closed {
			ends = append(ends, f)
		}
		return ends
	}
	if next := f.literal[path[0]]; next != nil {
		ends = next.find(ends, path[1:])
	}
	for pattern, next := range f.varying {
		if match.Match(path[0], pattern) {
			ends = next.find(ends, path[1:])
		}
	}
	return ends
}

var placeholder = regexp.MustCompile(`\{[^}]*\}`)

// barePath is the path without the query or fragment that a document may add.
func (op *Operation) barePath() string { return op.Path[:strings.IndexAny(op.Path+"?", "?#")] }

func (op *Operation) pathWith(filler string) string {
	return placeholder.ReplaceAllLiteralString(op.barePath(), filler)
}

func segments(method, path string) []string {
	if decoded, err := url.PathUnescape(path); err == nil {
		path = decoded
	}
	return strings.FieldsFunc(strings.ToLower(method+"/"+path), func(r rune) bool { return r == '/' })
}
