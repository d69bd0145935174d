package jq

import (
	"strings"
	"unicode/utf8"
)

// maxKeptPatterns is how many compiled patterns a machine keeps.
const maxKeptPatterns = 256

type patternKey struct{ source, flags string }

func (m *machine) pattern(source, flags string) (*pattern, error) {
	if p, ok := m.patterns[patternKey{source, flags}]; ok {
		return p, nil
	}
	key := patternKey{strings.Clone(source), strings.Clone(flags)} // they may point into the tape
	p, err := compilePattern(key.source, key.flags)
	if err != nil {
		return nil, err
	}
	if m.patterns == nil || len(m.patterns) == maxKeptPatterns {
		m.patterns = map[patternKey]*pattern{}
	}
	m.patterns[key] = p
	return p, nil
}

// onPattern makes a native of f. Its input is a text, and its arguments are a
// pattern, the flags and the machine.
func onPattern(f func(p *pattern, text string, clock *clock) (any, error)) func(any, []any) any {
	return func(v any, args []any) any {
		text, isText := v.(string)
		source, isSource := args[0].(string)
		flags, isFlags := args[1].(string)
		m, isMachine := args[2].(*machine)
		switch {
		case !isMachine:
			return errInternal
		case !isText:
			return typeError("a regular expression needs a string to match", v)
		case !isSource:
			return typeError("a regular expression must be a string", args[0])
		case !isFlags && args[1] != nil:
			return typeError("the flags of a regular expression must be a string", args[1])
		}
		p, err := m.pattern(source, flags)
		if err == nil {
			v, err = f(p, text, &m.clock)
		}
		if err != nil {
			return err
		}
		return v
	}
}

func testPattern(p *pattern, text string, clock *clock) (any, error) { return p.test(text, clock) }

// matchPattern returns the objects that match gives.
func matchPattern(p *pattern, text string, clock *clock) (any, error) {
	found, err := p.find(text, clock)
	at, characters := 0, 0
	offset := func(to int) int { // counts from the last place asked for, not from the start
		characters += utf8.RuneCountInString(text[at:max(at, to)]) - utf8.RuneCountInString(text[min(at, to):at])
		at = to
		return characters
	}
	describe := func(span []int, i int, last member) any {
		start, length, part := -1, 0, found.group(span, i)
		if part != nil {
			start, length = offset(span[2*i]), utf8.RuneCountInString(part.(string))
		}
		if i > 0 && length == 0 {
			return newObject(member{"offset", start}, member{"string", part}, member{"length", 0}, last) // jq's order
		}
		return newObject(member{"offset", start}, member{"length", length}, member{"string", part}, last)
	}
	objects := make([]any, len(found.spans))
	for n, span := range found.spans {
		captures := make([]any, len(found.names)-1)
		for i, name := range found.names[1:] {
			label := member{key: "name"}
			if name != "" {
				label.value = name
			}
			captures[i] = describe(span, i+1, label)
		}
		objects[n] = describe(span, 0, member{"captures", captures})
	}
	return objects, err
}

// scanPattern returns what scan gives: each match's text, or those of its groups.
func scanPattern(p *pattern, text string, clock *clock) (any, error) {
	found, err := p.find(text, clock)
	results := make([]any, len(found.spans))
	for n, span := range found.spans {
		groups := make([]any, len(found.names))
		for i := range groups {
			groups[i] = found.group(span, i)
		}
		if results[n] = groups[0]; len(groups) > 1 {
			results[n] = groups[1:]
		}
	}
	return results, err
}

// cutAtPattern returns two arrays: the texts around the matches, and an object
// with the named groups of each match.
func cutAtPattern(p *pattern, text string, clock *clock) (any, error) {
	found, err := p.find(text, clock)
	gaps, captures := make([]any, 0, len(found.spans)+1), make([]any, 0, len(found.spans))
	done, none := 0, newObject()
	for _, span := range found.spans {
		var named builder
		for i, name := range found.names {
			if name != "" {
				*named.slot(name) = found.group(span, i)
			}
		}
		object := none
		if len(named.members) > 0 {
			object = newObject(named.members...)
		}
		gaps, captures, done = append(gaps, text[done:span[0]]), append(captures, object), span[1]
	}
	return []any{append(gaps, text[done:]), captures}, err
}

// weave returns the results of sub. Its input has an array of replacements for
// each match, and args[0] the texts around the matches.
func weave(v any, args []any) any {
	replacements, _ := v.([]any)
	gaps, _ := args[0].([]any)
	if len(gaps) != len(replacements)+1 {
		return errInternal
	}
	var texts [][]byte
	for n, choices := range replacements {
		gap, _ := gaps[n].(string)
		choices, _ := choices.([]any)
		for i, choice := range choices {
			text, ok := choice.(string)
			if !ok && choice != nil {
				return typeError("a replacement must be a string", choice)
			}
			if i == len(texts) {
				texts = append(texts, nil)
			}
			texts[i] = append(append(texts[i], gap...), text...)
		}
	}
	last, _ := gaps[len(replacements)].(string)
	results := make([]any, len(texts))
	for i, text := range texts {
		results[i] = string(text) + last
	}
	return results
}
