package compiler

import (
	"math"
	"regexp/syntax"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/itchyny/gojq"

	"github.com/sluice/sluice/filters/jq"
	"github.com/sluice/sluice/filters/jq/internal/wire"
)

// The host runs regular expressions for a module, within these limits.
const (
	maxPattern     = 512 // bytes of a pattern, its flags or its replacement
	maxPatternSize = 2000
	// maxMatchSteps limits the size of a compiled pattern times that of the text,
	// or times the square of that for a function that looks for every match.
	maxMatchSteps = 1 << 22
	maxScanSteps  = 1 << 26
	matchTimeout  = 100 * time.Millisecond
)

// callWithPattern writes a call whose arguments are all plain to see.
func (g *generator) callWithPattern(f *gojq.Func, c context, in operand, next continuation) string {
	var texts []string // the pattern, and perhaps the flags
	for i, arg := range f.Args {
		text, constant := constantText(arg)
		switch {
		case len(arg.String()) > maxPattern:
			return g.refuse("an argument of its %s is longer than %d bytes", f.Name, maxPattern)
		case strings.HasSuffix(f.Name, "sub") && i == 1:
			if !onlyReadsCaptures(arg) {
				return g.refuse("it computes the replacement of %s", f.Name)
			}
		case !constant:
			return g.refuse("it computes the pattern or the flags of %s", f.Name)
		default:
			texts = append(texts, text)
		}
	}
	size := len(texts[0]) + 1 // for a pattern that backtracks, and is ended by the timeout
	if tree, err := syntax.Parse(texts[0], syntax.Perl); err == nil {
		size = patternSize(tree)
	}
	if size > maxPatternSize {
		return g.refuse("the pattern of its %s repeats too much", f.Name)
	}
	var function hostFunction
	source, limit := f.String(), int(math.Sqrt(float64(maxScanSteps/size)))
	hasOneOutput := slices.Contains([]string{"test", "split", "sub", "gsub"}, f.Name)
	switch {
	case f.Name == "test":
		limit = maxMatchSteps / size
		function = tester(jq.QuickTest(texts[0], strings.Join(texts[1:], "")), limit, g.byGojq(source, limit, matchTimeout))
	case hasOneOutput:
		function = g.byGojq(source, limit, matchTimeout)
	default:
		function = g.byGojq("["+source+"]", limit, matchTimeout)
	}
	return g.attempt(c, goCall("CallHost", g.addHostFunction(function), in.value), func(result operand) string {
		if hasOneOutput {
			return next(result)
		}
		return g.iterate(c, result, next)
	})
}

// tester is test, which spares most texts the way through gojq.
func tester(quick func(string) (found, decided bool), limit int, otherwise hostFunction) hostFunction {
	return func(dst, argument []byte) ([]byte, error) {
		if argument[0] != wire.String || len(argument) > limit {
			return otherwise(dst, argument)
		}
		text := argument[1+wire.SizeBytes:]
		switch found, decided := quick(unsafe.String(unsafe.SliceData(text), len(text))); {
		case !decided:
			return otherwise(dst, argument)
		case found:
			return append(dst, wire.True), nil
		}
		return append(dst, wire.False), nil
	}
}

// patternSize is about how many instructions a pattern compiles to.
func patternSize(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, part := range tree.Sub {
		size += patternSize(part)
	}
	return size * max(1, tree.Min, tree.Max)
}

// bare returns the term of q if q is no more than that.
func bare(q *gojq.Query) *gojq.Term {
	if q.Term == nil || len(q.Term.SuffixList) > 0 || len(q.FuncDefs) > 0 {
		return &gojq.Term{}
	}
	if q.Term.Type == gojq.TermTypeQuery {
		return bare(q.Term.Query)
	}
	return q.Term
}

func constantText(q *gojq.Query) (string, bool) {
	if t := bare(q); t.Type == gojq.TermTypeString && t.Str.Queries == nil {
		return t.Str.Str, true
	}
	return "", bare(q).Type == gojq.TermTypeNull
}

// onlyReadsCaptures reports whether a replacement is made of text and of .name.
func onlyReadsCaptures(q *gojq.Query) bool {
	if q.Op == gojq.OpAdd && len(q.FuncDefs) == 0 {
		return onlyReadsCaptures(q.Left) && onlyReadsCaptures(q.Right)
	}
	switch t := bare(q); t.Type {
	case gojq.TermTypeIndex:
		return t.Index.Name != ""
	case gojq.TermTypeString:
		return !slices.ContainsFunc(t.Str.Queries, func(part *gojq.Query) bool { return !onlyReadsCaptures(part) })
	}
	return false
}
