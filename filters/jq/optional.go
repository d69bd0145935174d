package jq

import (
	"strconv"

	"github.com/itchyny/gojq"
)

// bindOptionalKeys turns a[k]? into `k as $k | a[$k]?`. gojq would evaluate k on
// a, where jq evaluates it on the input, as it does without the question mark.
func bindOptionalKeys(program *gojq.Query) {
	count := 0
	visitor{onQuery: func(*gojq.Query) {}, onTerm: func(t *gojq.Term) {
		inner := *t
		whole := &gojq.Query{Term: &inner}
		variableFor := func(key *gojq.Query) *gojq.Query {
			if key == nil || isLiteral(key) {
				return key
			}
			count++
			name := "$%key" + strconv.Itoa(count)
			whole = bind(key, []*gojq.Pattern{{Name: name}}, whole)
			return call(name)
		}
		for i, suffix := range t.SuffixList {
			x := suffix.Index
			if x == nil || i+1 == len(t.SuffixList) || !t.SuffixList[i+1].Optional {
				continue
			}
			if x.Str != nil && x.Str.Queries != nil {
				x.Start, x.Str = stringQuery(x.Str), nil
			}
			x.End = variableFor(x.End)
			x.Start = variableFor(x.Start)
		}
		if whole.Term == nil {
			*t = gojq.Term{Type: gojq.TermTypeQuery, Query: whole}
		}
	}}.queries(program)
}

func isLiteral(q *gojq.Query) bool {
	t := bareTerm(q)
	return t.Type == gojq.TermTypeNumber || t.Type == gojq.TermTypeString && t.Str.Queries == nil
}
