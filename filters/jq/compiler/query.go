package compiler

import (
	"fmt"

	"github.com/itchyny/gojq"
)

// arithmetic names the runtime's function for each operator that may fail.
var arithmetic = map[gojq.Operator]string{
	gojq.OpAdd: "Add", gojq.OpSub: "Subtract", gojq.OpMul: "Multiply", gojq.OpDiv: "Divide", gojq.OpMod: "Modulo",
}

// updates names the same for each form of `a op= b`.
var updates = map[gojq.Operator]string{
	gojq.OpUpdateAdd: "Add", gojq.OpUpdateSub: "Subtract", gojq.OpUpdateMul: "Multiply",
	gojq.OpUpdateDiv: "Divide", gojq.OpUpdateMod: "Modulo", gojq.OpUpdateAlt: "Or",
}

var comparisons = map[gojq.Operator]string{
	gojq.OpEq: "Equal(%s, %s)", gojq.OpNe: "!Equal(%s, %s)",
	gojq.OpLt: "Compare(%s, %s) < 0", gojq.OpLe: "Compare(%s, %s) <= 0",
	gojq.OpGt: "Compare(%s, %s) > 0", gojq.OpGe: "Compare(%s, %s) >= 0",
}

func (g *generator) query(q *gojq.Query, c context, in operand, next continuation) string {
	if g.steps++; !g.fits(0) {
		return ""
	}
	c = g.define(c, q.FuncDefs)
	switch {
	case q.Term != nil:
		return g.term(q.Term, len(q.Term.SuffixList), c, in, next)
	case len(q.Patterns) > 0:
		return g.bind(q.Left, q.Patterns, c, in, func(inner context) string { return g.query(q.Right, inner, in, next) })
	case q.Op == gojq.OpPipe:
		return g.query(q.Left, c, in, func(middle operand) string { return g.query(q.Right, c, middle, next) })
	case q.Op == gojq.OpComma:
		return g.join(in, next, func(next continuation) string {
			return g.fork(func() string { return g.query(q.Left, c, in, next) }) + g.query(q.Right, c, in, next)
		})
	case q.Op == gojq.OpAlt:
		return g.alternative(q, c, in, next)
	case in.path != "":
		return g.refuse("it uses %s in a path", q.Op)
	}
	return g.operator(q, c, in, next)
}

func (g *generator) operator(q *gojq.Query, c context, in operand, next continuation) string {
	switch {
	case q.Op == gojq.OpAnd || q.Op == gojq.OpOr:
		return g.logic(q, c, in, next)
	case q.Op == gojq.OpAssign:
		return g.query(q.Right, c, in, func(right operand) string {
			return g.setEach(q.Left, in.value, c, in, next, func(operand) string { return right.value })
		})
	case q.Op == gojq.OpModify:
		return g.update(q.Left, c, in, next, func(old operand, set continuation) string { return g.query(q.Right, c, old, set) })
	case updates[q.Op] != "":
		return g.query(q.Right, c, in, func(right operand) string {
			return g.update(q.Left, c, in, next, func(old operand, set continuation) string {
				return g.attempt(c, goCall(updates[q.Op], old.value, right.value), set)
			})
		})
	}
	return g.operands([]*gojq.Query{q.Left, q.Right}, c, in, func(sides []string) string {
		if function := arithmetic[q.Op]; function != "" {
			return g.perform(c, operation{". " + q.Op.String() + " $a", sides[0], sides[1]}, goCall(function, sides...), next)
		}
		return g.let(goCall("Bool", fmt.Sprintf(comparisons[q.Op], sides[0], sides[1])), next)
	})
}

func ifTruthy(condition operand, then, otherwise string) string {
	return "if Truthy(" + condition.value + ") {\n" + then + "} else {\n" + otherwise + "}\n"
}

func (g *generator) logic(q *gojq.Query, c context, in operand, next continuation) string {
	return g.join(in, next, func(next continuation) string {
		return g.query(q.Left, c, in, func(left operand) string {
			undecided := g.query(q.Right, c, in, func(right operand) string { return g.let("Bool(Truthy("+right.value+"))", next) })
			if q.Op == gojq.OpAnd {
				return ifTruthy(left, undecided, next(operand{value: "False"}))
			}
			return ifTruthy(left, next(operand{value: "True"}), undecided)
		})
	})
}

func (g *generator) alternative(q *gojq.Query, c context, in operand, next continuation) string {
	return g.join(in, next, func(next continuation) string {
		missing := g.name("missing")
		left := g.query(q.Left, c, in, func(output operand) string { return ifTruthy(output, missing+" = false\n"+next(output), "") })
		return missing + " := true\n" + left + "if " + missing + " {\n" + g.query(q.Right, c, in, next) + "}\n"
	})
}

func (g *generator) conditional(branches *gojq.If, c context, in operand, next continuation) string {
	return g.query(branches.Cond, c, in.plain(), func(condition operand) string {
		then := g.query(branches.Then, c, in, next)
		switch {
		case len(branches.Elif) > 0:
			first := branches.Elif[0]
			rest := &gojq.If{Cond: first.Cond, Then: first.Then, Elif: branches.Elif[1:], Else: branches.Else}
			return ifTruthy(condition, then, g.conditional(rest, c, in, next))
		case branches.Else != nil:
			return ifTruthy(condition, then, g.query(branches.Else, c, in, next))
		}
		return ifTruthy(condition, then, next(in))
	})
}

// guarded writes a piece whose errors end it. What follows an output has the
// context outside, so its errors are not caught here.
func (g *generator) guarded(c context, write func(context) string) (code, raised string) {
	c.try = g.name("try")
	raised = c.try + "Error"
	return raised + " := Failed\n" + block(c.try, write(c)), raised
}

func (g *generator) try(t *gojq.Try, c context, in operand, next continuation) string {
	if t.Catch == nil {
		code, _ := g.guarded(c, func(c context) string { return g.query(t.Body, c, in, next) })
		return code
	}
	if in.path != "" {
		return g.refuse("it uses catch in a path")
	}
	return g.join(in, next, func(next continuation) string {
		done := g.name("done")
		code, raised := g.guarded(c, func(c context) string { return g.query(t.Body, c, in, next) + "break " + done + "\n" })
		// Only a handler that reads its input evaluates this, and may give up.
		return block(done, code+g.query(t.Catch, c, operand{value: goCall("Caught", raised)}, next))
	})
}

func (g *generator) reduce(r *gojq.Reduce, c context, in operand, next continuation) string {
	return g.query(r.Start, c, in, func(start operand) string {
		return g.accumulate(start.value, next, func(state string) string {
			return g.bind(r.Query, r.Patterns, c, in, func(inner context) string {
				return g.advance(state, r.Update, inner, func(operand) string { return "" })
			})
		})
	})
}

func (g *generator) foreach(f *gojq.Foreach, c context, in operand, next continuation) string {
	return g.query(f.Start, c, in, func(start operand) string {
		state := g.name("state")
		return state + " := " + start.value + "\n" + g.bind(f.Query, f.Patterns, c, in, func(inner context) string {
			return g.advance(state, f.Update, inner, func(updated operand) string {
				if f.Extract == nil {
					return next(updated)
				}
				return g.query(f.Extract, inner, updated, next)
			})
		})
	})
}

// advance makes each output of update the state of a reduce or a foreach.
func (g *generator) advance(state string, update *gojq.Query, c context, next continuation) string {
	return g.let(state, func(before operand) string {
		return g.query(update, c, before, func(after operand) string { return state + " = " + after.value + "\n" + next(after) })
	})
}
