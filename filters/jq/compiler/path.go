package compiler

import (
	"fmt"

	"github.com/itchyny/gojq"
)

// paths writes q so that each output comes with its path.
func (g *generator) paths(q *gojq.Query, c context, in operand, next continuation) string {
	return g.query(q, c, operand{value: in.value, path: "EmptyArray"}, next)
}

// descend goes on with a value that was found in a container under a key.
func (g *generator) descend(container operand, key string, found operand, next continuation) string {
	if container.path == "" {
		return next(found)
	}
	return g.let(goCall("Push", container.path, key), func(path operand) string { return next(operand{found.value, path.value}) })
}

// recurse writes `..`.
func (g *generator) recurse(in operand, next continuation) string {
	list, i := g.name("list"), g.name("i")
	found, start, stride := operand{value: g.name("v")}, "Absent", 1
	take := fmt.Sprintf("%s := Element(%s, %s)\n", found.value, list, i)
	if in.path != "" {
		found.path, start, stride = g.name("path"), in.path, 2
		take += fmt.Sprintf("%s := Element(%s, %s-1)\n", found.path, list, i)
	}
	return fmt.Sprintf("%[1]s := Descendants(EmptyArray, %[2]s, %[3]s)\nfor %[4]s := %[5]d - 1; %[4]s < Size(%[1]s); %[4]s += %[5]d {\n%[6]s}\n",
		list, in.value, start, i, stride, take+g.fork(func() string { return next(found) }))
}

// setEach puts a value into start at each path of q.
func (g *generator) setEach(q *gojq.Query, start string, c context, in operand, next continuation, value func(found operand) string) string {
	return g.let("NewDraft()", func(draft operand) string {
		return g.accumulate(start, next, func(whole string) string {
			return g.paths(q, c, in, func(found operand) string { return setting(draft.value, whole, found.path, value(found)) })
		})
	})
}

func setting(draft, whole, path, value string) string {
	return whole + " = " + goCall("SetPath", draft, whole, path, "0", value) + "\n"
}

// update writes `q |= change`. Each path gets the first output of change, and is
// deleted at the end if there is none.
func (g *generator) update(q *gojq.Query, c context, in operand, next continuation, change func(old operand, set continuation) string) string {
	draft, dropped := g.name("draft"), g.name("dropped")
	finish := func(whole operand) string { return g.let(goCall("DeletePaths", whole.value, dropped), next) }
	return draft + ", " + dropped + " := NewDraft(), EmptyArray\n" + g.accumulate(in.value, finish, func(whole string) string {
		return g.paths(q, c, in, func(found operand) string {
			return g.attempt(c, goCall("GetPath", whole, found.path), func(old operand) string {
				done := g.name("done")
				set := func(v operand) string { return setting(draft, whole, found.path, v.value) + "break " + done + "\n" }
				// The change may keep its input, so that must not be changed in place later.
				return fmt.Sprintf("if Owns(%[1]s, %[2]s) { %[1]s = NewDraft() }\n", draft, old.value) +
					block(done, change(old, set)+dropped+" = "+goCall("Push", dropped, found.path)+"\n")
			})
		})
	})
}
