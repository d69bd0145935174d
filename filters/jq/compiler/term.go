package compiler

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/itchyny/gojq"
)

// term writes t with only its first count suffixes.
func (g *generator) term(t *gojq.Term, count int, c context, in operand, next continuation) string {
	if count == 0 {
		return g.bareTerm(t, c, in, next)
	}
	if g.steps++; !g.fits(0) {
		return ""
	}
	before := func(c context, next continuation) string { return g.term(t, count-1, c, in, next) }
	switch suffix := t.SuffixList[count-1]; {
	case suffix.Index != nil:
		return g.index(suffix.Index, c, in, next, before)
	case suffix.Iter:
		return before(c, func(container operand) string { return g.iterate(c, container, next) })
	case count > 1 && !t.SuffixList[count-2].Optional: // in a.b? and a[]?, the ? covers only the last step
		last := &gojq.Term{Type: gojq.TermTypeIdentity, SuffixList: t.SuffixList[count-2 : count-1]}
		return g.term(t, count-2, c, in, func(target operand) string {
			return g.try(&gojq.Try{Body: &gojq.Query{Term: last}}, c, target, next)
		})
	}
	code, _ := g.guarded(c, func(c context) string { return before(c, next) })
	return code
}

// bareTerm writes the terms that can be part of a path, and hands on the rest.
func (g *generator) bareTerm(t *gojq.Term, c context, in operand, next continuation) string {
	switch t.Type {
	case gojq.TermTypeIdentity:
		return next(in)
	case gojq.TermTypeRecurse:
		return g.recurse(in, next)
	case gojq.TermTypeIndex:
		return g.index(t.Index, c, in, next, func(_ context, next continuation) string { return next(in) })
	case gojq.TermTypeQuery:
		return g.query(t.Query, c, in, next)
	case gojq.TermTypeFunc:
		return g.call(t.Func, c, in, next)
	case gojq.TermTypeIf:
		return g.join(in, next, func(next continuation) string { return g.conditional(t.If, c, in, next) })
	case gojq.TermTypeTry:
		return g.try(t.Try, c, in, next)
	case gojq.TermTypeLabel:
		label := g.name("label")
		return block(label, g.query(t.Label.Body, c.with("label "+t.Label.Ident, label), in, next))
	case gojq.TermTypeBreak:
		if label := c.scope.find("label "+t.Break, 0); label != nil {
			return "break " + label.goName + "\n"
		}
		return g.refuse("it has no label %s", t.Break)
	}
	if in.path != "" {
		return g.refuse("it has a path with a part that is no key or index")
	}
	return g.construct(t, c, in, next)
}

// construct writes the terms that make a value.
func (g *generator) construct(t *gojq.Term, c context, in operand, next continuation) string {
	switch t.Type {
	case gojq.TermTypeNull:
		return next(operand{value: "Null"})
	case gojq.TermTypeTrue:
		return next(operand{value: "True"})
	case gojq.TermTypeFalse:
		return next(operand{value: "False"})
	case gojq.TermTypeNumber:
		return g.let(g.number(t.Number), next)
	case gojq.TermTypeString, gojq.TermTypeFormat:
		return g.format(t.Format, t.Str, c, in, next)
	case gojq.TermTypeObject:
		return g.object(t.Object.KeyVals, nil, c, in, next)
	case gojq.TermTypeArray:
		if t.Array.Query == nil {
			return next(operand{value: "EmptyArray"})
		}
		return g.accumulate("EmptyArray", next, func(array string) string {
			return g.query(t.Array.Query, c, in, func(item operand) string { return array + " = " + goCall("Push", array, item.value) + "\n" })
		})
	case gojq.TermTypeUnary:
		if t.Unary.Op != gojq.OpSub {
			return g.refuse("it uses a unary +")
		}
		return g.query(&gojq.Query{Term: t.Unary.Term}, c, in, func(o operand) string { return g.attempt(c, goCall("Negate", o.value), next) })
	case gojq.TermTypeReduce:
		return g.reduce(t.Reduce, c, in, next)
	case gojq.TermTypeForeach:
		return g.foreach(t.Foreach, c, in, next)
	}
	return g.refuse("it uses %s", t)
}

func integer(n int) string { return strconv.Itoa(n) }

func (g *generator) number(written string) string {
	g.steps += len(written) / bytesPerStep
	const inlineBits = 59 // of the runtime's Int
	if n, ok := new(big.Int).SetString(written, 10); ok && n.BitLen() <= inlineBits {
		return goCall("Int", n.String())
	} else if ok {
		return goCall("Digits", strconv.Quote(n.String()))
	}
	f, err := strconv.ParseFloat(written, 64)
	if err != nil || math.IsInf(f, 0) {
		return g.refuse("its number %s is too large", written)
	}
	return goCall("Float", strconv.FormatFloat(f, 'x', -1, 64))
}

func (g *generator) text(s string) string {
	if g.steps += len(s) / bytesPerStep; !utf8.ValidString(s) {
		return g.refuse("it has a string that is not UTF-8")
	}
	return goCall("Text", strconv.Quote(s))
}

func stringQuery(s *gojq.String) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeString, Str: s}}
}

// format writes a string, a format such as @uri, or a string with a format.
func (g *generator) format(name string, s *gojq.String, c context, in operand, next continuation) string {
	formatter := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name}}}
	switch {
	case s == nil:
		return g.query(formatter, c, in, next)
	case len(s.Str) > bytesPerStep: // as an operand, it would be written out at each use
		return g.let(g.text(s.Str), next)
	case s.Queries == nil:
		return next(operand{value: g.text(s.Str)})
	}
	parts := make([]*gojq.Query, len(s.Queries))
	for i, part := range s.Queries {
		if parts[i] = part; name != "" && part.Term.Str == nil {
			parts[i] = &gojq.Query{Left: part, Op: gojq.OpPipe, Right: formatter}
		}
	}
	return g.operands(parts, c, in, func(parts []string) string {
		return g.let("Mark()", func(mark operand) string {
			return "Interpolate(" + strings.Join(parts, ")\nInterpolate(") + ")\n" + g.let(goCall("TextFrom", mark.value), next)
		})
	})
}

// index writes target[x]. As in gojq, x is evaluated first.
func (g *generator) index(x *gojq.Index, c context, in operand, next continuation, target func(context, continuation) string) string {
	function, args := "Index", []*gojq.Query{x.Start}
	switch {
	case x.Name != "":
		function, args[0] = "Field", stringQuery(&gojq.String{Str: x.Name})
	case x.Str != nil:
		function, args[0] = "Field", stringQuery(x.Str)
	case x.IsSlice && in.path != "":
		return g.refuse("it changes or deletes a slice")
	case x.IsSlice:
		function, args = "Slice", append(args, x.End)
	}
	return g.values(args, c, in, func(args []string) string {
		return target(c, func(container operand) string {
			expression := goCall(function, append([]string{container.value}, args...)...)
			descend := func(found operand) string { return g.descend(container, args[0], found, next) }
			if x.IsSlice {
				return g.attempt(c, expression, descend)
			}
			return g.perform(c, operation{".[$a]", container.value, args[0]}, expression, descend)
		})
	})
}

func (g *generator) iterate(c context, container operand, next continuation) string {
	i := g.name("i")
	body := g.fork(func() string {
		return g.let(goCall("Element", container.value, i), func(element operand) string {
			return g.descend(container, goCall("KeyAt", container.value, i), element, next)
		})
	})
	return g.failAs(c, operation{source: ".[]", input: container.value}, "!"+goCall("IsContainer", container.value)) +
		"for " + i + " := range " + goCall("Size", container.value) + " {\n" + body + "}\n"
}

// member is an entry of an object that has been evaluated.
type member struct{ key, value string }

// object evaluates the entries that are left, and then makes the object.
func (g *generator) object(left []*gojq.ObjectKeyVal, done []member, c context, in operand, next continuation) string {
	if len(left) == 0 {
		return g.newObject(done, next)
	}
	key, value := entryParts(left[0])
	return g.query(key, c, in, func(key operand) string {
		rest := func(value operand) (check string) {
			if !isConstantText(key.value) {
				check = failIf(c, "!"+goCall("IsString", key.value))
			}
			return check + g.object(left[1:], append(done[:len(done):len(done)], member{key.value, value.value}), c, in, next)
		}
		if value == nil {
			return g.perform(c, operation{".[$a]", in.value, key.value}, goCall("Field", in.value, key.value), rest)
		}
		return g.query(value, c, in, rest)
	})
}

// entryParts returns the key and the value of an entry. In {name}, the value is nil.
func entryParts(entry *gojq.ObjectKeyVal) (key, value *gojq.Query) {
	name, isVariable := strings.CutPrefix(entry.Key, "$")
	variable := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: entry.Key}}}
	switch {
	case entry.KeyQuery != nil:
		return entry.KeyQuery, entry.Val
	case entry.KeyString != nil:
		return stringQuery(entry.KeyString), entry.Val
	case isVariable && entry.Val != nil:
		return variable, entry.Val
	case isVariable:
		return stringQuery(&gojq.String{Str: name}), variable
	}
	return stringQuery(&gojq.String{Str: name}), entry.Val
}

func isConstantText(expression string) bool { return strings.HasPrefix(expression, "Text(") }

func (g *generator) newObject(members []member, next continuation) string {
	// As long as the keys are constant and differ, they need no search for a repeat.
	seen := map[string]bool{}
	for _, m := range members {
		if seen[m.key] || !isConstantText(m.key) {
			break
		}
		seen[m.key] = true
	}
	return g.accumulate(goCall("NewObject", integer(len(seen))), next, func(object string) (code string) {
		for i, m := range members {
			if i < len(seen) {
				code += goCall("SetMember", object, integer(i), m.key, m.value) + "\n"
			} else {
				code += object + " = " + goCall("Put", object, m.key, m.value) + "\n"
			}
		}
		return code
	})
}
