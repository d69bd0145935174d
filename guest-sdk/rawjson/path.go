package rawjson

import (
	"strconv"
	"strings"
)

// Escape returns a name as one step of a path, whatever characters it has. It
// puts a backslash before each dot, star and backslash.
func Escape(name string) string {
	var escaped []byte
	for _, c := range []byte(name) {
		if c == '.' || c == '*' || c == '\\' {
			escaped = append(escaped, '\\')
		}
		escaped = append(escaped, c)
	}
	return string(escaped)
}

// step is one part of a path.
type step struct {
	name  string
	index int // -1 unless the name is a number
	every bool
}

func appendSteps(steps []step, path string) []step {
	start, escaped := 0, false
	for i := 0; i <= len(path); i++ {
		if i == len(path) || path[i] == '.' {
			steps = append(steps, newStep(path[start:i], escaped))
			start, escaped = i+1, false
		} else if path[i] == '\\' && i+1 < len(path) {
			i, escaped = i+1, true
		}
	}
	return steps
}

func newStep(name string, escaped bool) step {
	s := step{name: name, index: -1, every: name == "*"}
	if escaped {
		var plain strings.Builder
		for i := 0; i < len(name); i++ {
			if name[i] == '\\' && i+1 < len(name) {
				i++
			}
			plain.WriteByte(name[i])
		}
		s.name = plain.String()
	} else if name != "" && name[0]-'0' <= 9 {
		if index, err := strconv.Atoi(name); err == nil {
			s.index = index
		}
	}
	return s
}

// selects reports whether the step leads to the child that the cursor is at.
func (s *step) selects(c *cursor) bool {
	switch {
	case s.every:
		return true
	case !c.isObject:
		return c.index == s.index
	}
	// Escapes only make a name longer.
	return len(c.name)-2 >= len(s.name) && (s.name == "" || c.name[1] == s.name[0] || c.name[1] == '\\') &&
		string(unquote(c.name)) == s.name
}

// usualSteps is how long a path may be without an allocation.
const usualSteps = 6

// Get returns the value at a path, or the zero Value if there is none. A path
// with "*" gives an array of all the values that it finds.
func (v Value) Get(path string) Value {
	steps := appendSteps(make([]step, 0, usualSteps), path)
	var found []Value
	if v.text != nil {
		found, _ = find(make([]Value, 0, 1), v.text, 0, steps)
	}
	if hasStar(steps) {
		return List(found...)
	}
	if len(found) == 0 {
		return Value{}
	}
	return found[0]
}

// find appends what the steps lead to from the value at a place, and returns that value's end.
func find(found []Value, text []byte, at int, steps []step) (_ []Value, end int) {
	if len(steps) == 0 || text[at] != '{' && text[at] != '[' {
		if end = skipValue(text, at); len(steps) == 0 {
			found = append(found, Value{text[at:end:end]})
		}
		return found, end
	}
	c, before := enter(text, at), len(found)
	for c.next() {
		if !steps[0].selects(&c) {
			c.skip()
			continue
		}
		if !steps[0].every {
			found = found[:before] // the last of a repeated name counts
		}
		found, c.at = find(found, text, c.at, steps[1:])
	}
	return found, c.at
}
