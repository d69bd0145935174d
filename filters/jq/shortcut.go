package jq

import (
	"slices"

	"github.com/itchyny/gojq"

	"github.com/sluice/sluice/filters/jq/internal/wire"
)

// record is an object that the program makes only to print it, which spares it
// a map. It holds the values from last to first, and then an array of the keys,
// each as `"key":`.
type record []any

func newRecord(_ any, args []any) any { return record(slices.Clone(args)) }

// takeShortcuts puts cheaper forms in the parts of a program that are plainly
// not evaluated as paths: an instruction or a map costs ten times as much inside
// Wasm. The program must give neither map nor select a meaning of its own.
// printed says that the outputs of q are only written out, as compact JSON.
func takeShortcuts(q *gojq.Query, printed bool) {
	if q == nil {
		return
	}
	switch q.Op {
	case gojq.OpPipe, gojq.OpAlt:
		takeShortcuts(q.Left, false)
		takeShortcuts(q.Right, printed)
	case gojq.OpComma:
		takeShortcuts(q.Left, printed)
		takeShortcuts(q.Right, printed)
	}
	t := q.Term
	if t == nil {
		return
	}
	suffixes := t.SuffixList
	t.SuffixList = nil
	shortenTerm(t, printed && len(suffixes) == 0)
	appendSuffixes(t, suffixes, values)
}

// values is .[] where it need not be a path.
func values() *gojq.Query {
	q := call("_values_in_order")
	q.Term.SuffixList = []*gojq.Suffix{{Iter: true}}
	return q
}

func shortenTerm(t *gojq.Term, printed bool) {
	if f := t.Func; f != nil && len(f.Args) == 1 {
		switch f.Name {
		case "map":
			each := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeIdentity, SuffixList: []*gojq.Suffix{{Iter: true}}}}
			*t = gojq.Term{Type: gojq.TermTypeArray, Array: &gojq.Array{Query: operate(each, gojq.OpPipe, f.Args[0])}}
		case "select":
			*t = gojq.Term{Type: gojq.TermTypeIf, If: &gojq.If{Cond: f.Args[0], Then: identity(), Else: call("empty")}}
		}
	}
	switch t.Type {
	case gojq.TermTypeQuery:
		takeShortcuts(t.Query, printed)
	case gojq.TermTypeArray:
		takeShortcuts(t.Array.Query, printed)
	case gojq.TermTypeIf:
		takeShortcuts(t.If.Cond, false)
		takeShortcuts(t.If.Then, printed)
		takeShortcuts(t.If.Else, printed)
	case gojq.TermTypeObject:
		for _, kv := range t.Object.KeyVals {
			takeShortcuts(kv.Val, printed)
		}
		if args := recordArgs(t.Object.KeyVals); printed && args != nil {
			*t = *call("%record", args...).Term
		}
	}
}

// recordArgs returns the arguments of %record for an object with constant keys
// that all differ, or nil. gojq evaluates the last argument first.
func recordArgs(entries []*gojq.ObjectKeyVal) []*gojq.Query {
	if len(entries) == 0 || len(entries) >= maxArgs {
		return nil
	}
	var args []*gojq.Query
	var keys *gojq.Query
	seen := map[string]bool{}
	for _, kv := range entries {
		written := constantKey(kv)
		if written == nil {
			return nil
		}
		key, value := *written, kv.Val
		if kv.Key != "" && key[0] == '$' {
			key, value = key[1:], call(key)
		} else if value == nil {
			value = &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeIndex, Index: &gojq.Index{Name: key}}}
		}
		if seen[key] {
			return nil
		}
		seen[key], args = true, append(args, value)
		text := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeString, Str: &gojq.String{Str: string(wire.AppendString(nil, key)) + ":"}}}
		if keys != nil {
			text = operate(keys, gojq.OpComma, text)
		}
		keys = text
	}
	slices.Reverse(args)
	return append(args, &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeArray, Array: &gojq.Array{Query: keys}}})
}

// redefinesShortcuts reports whether program has its own meaning for a name
// that takeShortcuts replaces or relies on.
func redefinesShortcuts(program *gojq.Query) (found bool) {
	visitor{onTerm: func(*gojq.Term) {}, onQuery: func(q *gojq.Query) {
		for _, def := range q.FuncDefs {
			found = found || def.Name == "map" || def.Name == "select" || def.Name == "empty" ||
				slices.Contains(def.Args, "empty") || slices.Contains(def.Args, "$empty")
		}
	}}.queries(program)
	return found
}
