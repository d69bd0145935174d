package jq

import "github.com/itchyny/gojq"

// visitor walks a program, children first, so that it can change the nodes in
// place without meeting its own changes.
type visitor struct {
	onQuery func(*gojq.Query)
	onTerm  func(*gojq.Term)
}

func (v visitor) queries(queries ...*gojq.Query) {
	for _, q := range queries {
		if q == nil {
			continue
		}
		for _, def := range q.FuncDefs {
			v.queries(def.Body)
		}
		v.term(q.Term)
		v.patterns(q.Patterns...)
		v.queries(q.Left, q.Right)
		v.onQuery(q)
	}
}

func (v visitor) term(t *gojq.Term) {
	if t == nil {
		return
	}
	v.index(t.Index)
	v.str(t.Str)
	for _, suffix := range t.SuffixList {
		v.index(suffix.Index)
	}
	switch t.Type {
	case gojq.TermTypeFunc:
		v.queries(t.Func.Args...)
	case gojq.TermTypeObject:
		for _, kv := range t.Object.KeyVals {
			v.str(kv.KeyString)
			v.queries(kv.KeyQuery, kv.Val)
		}
	case gojq.TermTypeArray:
		v.queries(t.Array.Query)
	case gojq.TermTypeUnary:
		v.term(t.Unary.Term)
	case gojq.TermTypeIf:
		v.queries(t.If.Cond, t.If.Then, t.If.Else)
		for _, branch := range t.If.Elif {
			v.queries(branch.Cond, branch.Then)
		}
	case gojq.TermTypeTry:
		v.queries(t.Try.Body, t.Try.Catch)
	case gojq.TermTypeReduce:
		v.patterns(t.Reduce.Patterns...)
		v.queries(t.Reduce.Query, t.Reduce.Start, t.Reduce.Update)
	case gojq.TermTypeForeach:
		v.patterns(t.Foreach.Patterns...)
		v.queries(t.Foreach.Query, t.Foreach.Start, t.Foreach.Update, t.Foreach.Extract)
	case gojq.TermTypeLabel:
		v.queries(t.Label.Body)
	case gojq.TermTypeQuery:
		v.queries(t.Query)
	}
	v.onTerm(t)
}

func (v visitor) index(x *gojq.Index) {
	if x != nil {
		v.str(x.Str)
		v.queries(x.Start, x.End)
	}
}

func (v visitor) str(s *gojq.String) {
	if s != nil {
		v.queries(s.Queries...)
	}
}

func (v visitor) patterns(patterns ...*gojq.Pattern) {
	for _, p := range patterns {
		if p == nil {
			continue
		}
		v.patterns(p.Array...)
		for _, kv := range p.Object {
			v.str(kv.KeyString)
			v.queries(kv.KeyQuery)
			v.patterns(kv.Val)
		}
	}
}

func call(name string, args ...*gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name, Args: args}}}
}

func operate(left *gojq.Query, op gojq.Operator, right *gojq.Query) *gojq.Query {
	return &gojq.Query{Left: left, Op: op, Right: right}
}

func identity() *gojq.Query { return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeIdentity}} }
