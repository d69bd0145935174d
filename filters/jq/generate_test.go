package jq_test

import (
	"math/rand/v2"
	"strings"
)

// Forms of random programs and bodies. Q is any program, P a path, K a key, V a
// JSON value.
var (
	leaves = []string{
		".", ".K", ".K", ".K", ".K.K", ".K?", ".[]", ".[]?", ".[]?", ".K[]?", ".K[]?.K?", ".[0]", ".[1]?", ".[-1]?", ".[:1]", ".[1:]?", ".[1:2]?",
		`.["K"]`, "$x", "$x.K?", "1", `"K"`, "null", "{}", "[]", "empty", "length", "keys?", "keys_unsorted?", "type", "not", "add?", "first?", "last?",
		"to_entries?", "tojson", "values", "objects", "arrays", "scalars", "reverse?", "any?", "all?", `has("K")?`, "[..]", "{K, K}", "{$x}", "error", "[paths]",
		"[tostream]", "fromstream(tostream)", "flatten?", "sort?", "@base64",
	}
	forms = []string{
		"Q | Q", "Q | Q", "Q | Q", "Q | Q", "Q, Q", "Q // Q", "Q + Q", "Q + Q", "Q * Q", "Q - Q", "Q == Q", "Q != null", "Q < 2", "Q and Q", "-Q", "Q?", "Q[]", "Q.K", "Q[Q]", "Q[Q]?", "Q[:Q]",
		"[Q]", "[Q]", "{K: Q}", "{K: Q, K: Q}", "{(Q): Q, K}", `{"\(Q)"}`, `"s\(Q)\(Q)"`, `.["\(Q)"]`,
		"if Q then Q else Q end", "if Q then Q elif Q then Q end", "try Q catch .", "try Q catch 1",
		"Q as $x | Q", "Q as [$x, $y] | Q, $y", "Q as {K: $x, $K} | Q", "Q as [$x] ?// $x | Q",
		"reduce Q as $x (Q; Q)", "foreach Q as $x (Q; Q; Q)", "label $out | Q, break $out",
		"def f: Q; Q | f", "def f(g): Q | g; f(Q)", "def f($x): Q, x; f(Q)", "def map(f): f; map(Q)",
		"map(Q)", "map(Q)?", "select(Q)", "map(select(Q))?", "map_values(Q)", "with_entries(.value |= Q)", "sort_by(Q)", "group_by(Q)", "unique_by(Q)", "min_by(Q)", "max_by(Q)",
		"first(Q)", "last(Q)", "limit(1; Q)", "skip(1; Q)", "isempty(Q)", "any(Q)", "all(Q; Q)", "add(Q)", "INDEX(Q)", "walk((scalars | [Q][:1]) // .)", "walk(.K? // .)", "error(Q)", "[path(P)]",
		"P = Q", "P = Q", "P |= Q", "P |= Q", "P += Q", "P //= Q", "del(P)", "del(P)", "pick(P)",
	}
	paths = []string{
		".K", ".K", ".K", ".K?", ".K.K", ".[]", ".[]?", ".K[]?", ".[0]", ".[-1]", ".[4]", ".[1:]", ".[:2][1]", "(P, P)", "(P | P)", "(P | select(Q))", "..", ".",
	}
	// C is a computation, which has more of the built-in functions than Q, and S a scalar.
	computations = []string{
		"C | C", "C | C", "C, C", "C + C", "C - C", "C * C", "C / C", "C % C", "C < C", "C >= C", "C == C", "C or C", "C // C", "-C", "Q", "C?", "[C, C, C]", "{K: C, (C): C}",
		"C[C]", "C[C:C]", `"\(C) \(C)"`, `@uri "?\(C)"`, "try error(C) catch .", "P |= C", "P -= C", "setpath([C]; C)", "delpaths([[C], [C, C]])", "getpath([C, C])", "del(getpath([C]))", "del(first(P))",
		"has(C)", "in(C)", "contains(C)", "inside(C)", "index(C)", "rindex(C)", "indices(C)", "startswith(C)", "endswith(C)", "ltrimstr(C)", "rtrimstr(C)", "split(C)", "join(C)", "flatten(C)",
		"limit(C; C, C)", "limit(3; range(C; C; C))", "nth(C)", "pow(C; C)", "IN(C, C)", "IN(C; C)", "walk(C?)", "paths(C)", "[C, C, C] | sort, unique, min, max, add", "[C, C, C] | group_by(C), max_by(C)",
		"[{key: C, value: C}, {name: C, Value: C}] | from_entries", "reduce (C, C) as $y (C; C, $y)", "foreach (C, C) as [$y] (C; C; [., $y])",
	}
	operands = []string{
		".", ".", ".", ".", ".", ".K", ".[]", "S", "S", "S", "S", "S", "S", "length", "utf8bytelength", "floor", "ceil", "round", "abs", "sqrt", "tostring", "tonumber", "fromjson", "explode", "trim",
		"ascii_downcase", "ascii_upcase", "keys", "@csv", "@base64d", "todate", "leaf_paths", `test("a|é")`, `test("^A"; "i")`, `gsub("(?<x>[a-c])"; "<\(.x)>")`, `scan("\\w")`, `capture("(?<x>b)?")`, `split(", *"; null)`,
	}
	scalars = []string{
		"null", "true", "0", "1", "2", "3", "-1", "-2", "0.5", "2.5", "-0.0", "1.0", "1e3", "1E-7", "0.1234567890123456789", "12345678901", "9007199254740993", "576460752303423488", "-12345678901234567890123",
		`""`, `"K"`, `"K"`, `"12"`, `"A, b,K"`, `"abcabcabcKabcabc"`, `"é😀K"`, `"\"\\\n\u0001\u007f and more"`,
	}
	values = []string{
		"null", "true", "false", "1", "2", "-1.50", `"K"`, `"\u00e9\/"`, "[]", "{}", "S", "S", "S", "S", "[V]", "[ V , V ]", "[V,V,V]", "[V,V,V]",
		`{"K":V}`, `{"c": V, "a": V}`, `{"b":V,"c":V,"a":V}`, `{"d":V,"\u0061":V,"e":1,"f":V,"b":V}`, `{"K":V,"K":V}`, "{\"\xff\":V, \"K\":\"\x7f\xc3\",\"\xfe\":V}",
	}
)

const flatValues = 14 // the first values hold no other

type generator struct{ *rand.Rand }

func (g generator) expand(from []string, depth int) string {
	var text strings.Builder
	form := from[g.IntN(len(from))]
	for i, c := range form {
		switch {
		case strings.HasPrefix(form[i:], "Value"):
			text.WriteRune(c)
		case c == 'S':
			text.WriteString(g.expand(scalars, 0))
		case c == 'C' && (depth <= 0 || g.IntN(2) == 0):
			text.WriteString("(" + g.expand(operands, 0) + ")")
		case c == 'C':
			text.WriteString("(" + g.expand(computations, depth-1) + ")")
		case c == 'K':
			text.WriteByte("abc"[g.IntN(3)])
		case c == 'Q' && (depth <= 0 || g.IntN(3) == 0):
			text.WriteString("(" + g.expand(leaves, 0) + ")")
		case c == 'Q':
			text.WriteString("(" + g.expand(forms, depth-1) + ")")
		case c == 'P':
			text.WriteString(g.expand(paths, depth-1))
		case c == 'V' && depth <= 0:
			text.WriteString(g.expand(values[:flatValues], 0))
		case c == 'V':
			text.WriteString(g.expand(values, depth-1))
		default:
			text.WriteRune(c)
		}
	}
	return text.String()
}

func (g generator) program() string { return ". as $x | " + g.expand(forms, g.IntN(3)) }

func (g generator) computation() string { return ". as $x | " + g.expand(computations, g.IntN(3)) }

func (g generator) body() string { return g.expand(values[flatValues:], 2) }
