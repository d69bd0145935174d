package compiler

import (
	"fmt"
	"strings"

	"github.com/itchyny/gojq"
)

// primitives are the built-in functions that are one expression of the runtime,
// on the input and then the arguments.
var primitives = map[string]string{
	"not/0": "Bool(!Truthy(%s))", "type/0": "Type(%s)", "length/0": "Length(%s)", "utf8bytelength/0": "ByteLength(%s)",
	"keys/0": "Keys(%s)", "keys_unsorted/0": "KeysInOrder(%s)", "has/1": "Has(%s, %s)",
	"to_entries/0": "ToEntries(%s)", "from_entries/0": "FromEntries(%s)",
	"add/0": "Sum(%s)", "reverse/0": "Reverse(%s)", "flatten/1": "Flatten(%s, %s)",
	"contains/1": "Contains(%s, %s)", "indices/1": "Indices(%s, %s)", "delpaths/1": "DeletePaths(%s, %s)",
	"floor/0": "Floor(%s)", "ceil/0": "Ceil(%s)", "round/0": "Round(%s)",

	"tostring/0": "ToString(%s)", "@text/0": "ToString(%s)", "tojson/0": "ToJSON(%s)", "@json/0": "ToJSON(%s)",
	"startswith/1": "StartsWith(%s, %s)", "endswith/1": "EndsWith(%s, %s)",
	"ltrimstr/1": "TrimStart(%s, %s)", "rtrimstr/1": "TrimEnd(%s, %s)",
	"split/1": "Split(%s, %s)", "join/1": "Join(%s, %s)", "ascii_downcase/0": "Downcase(%s)", "ascii_upcase/0": "Upcase(%s)",

	"_array/0": "OnlyArray(%s)", "_is_container/0": "Bool(IsContainer(%s))", "_refill/1": "Refill(%s, %s)",
	"_sort_by/1": "SortBy(%s, %s)", "_group_by/1": "GroupBy(%s, %s)", "_min_by/1": "MinBy(%s, %s)", "_max_by/1": "MaxBy(%s, %s)",
	"_setpath/2":    "SetPath(NewDraft(), %s, %s, 0, %s)",
	"_inside_out/0": "InsideOut(%s)", "_rebuilt/1": "Rebuilt(%s, %s)", "_popped/1": "Popped(%s, %s)",
}

func (g *generator) call(f *gojq.Func, c context, in operand, next continuation) string {
	found := c.scope.find(f.Name, len(f.Args))
	switch {
	case found != nil && found.goName == "":
		return g.inline(found, f.Args, c, in, next)
	case found != nil && in.path == "":
		return next(operand{value: found.goName})
	case strings.HasPrefix(f.Name, "_") && !inLibrary(c.scope):
		return g.refuse("it uses %s", f.Name)
	}
	// These can be part of a path.
	signature := fmt.Sprintf("%s/%d", f.Name, len(f.Args))
	switch signature {
	case "empty/0":
		return ""
	case "_give_up/0":
		return "GiveUp()\n"
	case "error/0":
		return raise(c, in)
	case "error/1":
		if in.path == "" {
			return g.query(f.Args[0], c, in, func(message operand) string { return raise(c, message) })
		}
	case "recurse/0":
		return g.recurse(in, next)
	case "first/1":
		return g.first(f.Args[0], c, in, next)
	case "getpath/1":
		return g.getPath(f.Args[0], c, in, next)
	}
	if in.path != "" {
		return g.refuse("it uses %s in a path", f.Name)
	}
	return g.compute(signature, f, c, in, next)
}

// compute writes a call of a built-in function that makes a value.
func (g *generator) compute(signature string, f *gojq.Func, c context, in operand, next continuation) string {
	switch signature {
	case "path/1":
		return g.paths(f.Args[0], c, in, func(found operand) string { return next(operand{value: found.path}) })
	case "pick/1":
		return g.setEach(f.Args[0], "Null", c, in, next, func(found operand) string { return found.value })
	case "range/3":
		return g.values(f.Args, c, in, func(args []string) string { return g.count(args[0], args[1], args[2], next) })
	}
	expression, ok := primitives[signature]
	if !ok {
		return g.callHost(signature, f, c, in, next)
	}
	return g.values(f.Args, c, in, func(args []string) string {
		values := []any{in.value}
		for _, arg := range args {
			values = append(values, arg)
		}
		code := fmt.Sprintf(expression, values...)
		switch {
		case strings.HasPrefix(f.Name, "_"), f.Name == "indices": // gojq's error may name another function
			return g.attempt(c, code, next)
		case len(args) == 0:
			return g.perform(c, operation{source: f.Name, input: in.value}, code, next)
		}
		return g.perform(c, operation{f.Name + "($a)", in.value, args[0]}, code, next)
	})
}

func raise(c context, message operand) string {
	return c.try + "Error = " + message.value + "\nbreak " + c.try + "\n"
}

func (g *generator) first(q *gojq.Query, c context, in operand, next continuation) string {
	outside := g.forks
	return g.join(in, next, func(next continuation) string {
		return g.query(q, c, in, func(output operand) string {
			// With no fork counted, the join jumps out of q at this output.
			inside := g.forks
			g.forks = outside
			defer func() { g.forks = inside }()
			return next(output)
		})
	})
}

func (g *generator) getPath(q *gojq.Query, c context, in operand, next continuation) string {
	return g.query(q, c, in.plain(), func(path operand) string {
		return g.attempt(c, goCall("GetPath", in.value, path.value), func(found operand) string {
			if in.path == "" {
				return next(found)
			}
			return g.let(goCall("Add", in.path, path.value), func(whole operand) string { return next(operand{found.value, whole.value}) })
		})
	})
}

// count writes range.
func (g *generator) count(from, to, step string, next continuation) string {
	n := g.name("n")
	body := g.fork(func() string { return g.let(n, next) })
	return fmt.Sprintf("for %[1]s := %[2]s; InRange(%[1]s, %[3]s, %[4]s); %[1]s = Add(%[1]s, %[4]s) {\n%[5]s}\n", n, from, to, step, body)
}
