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
	values = []string{
		"null", "true", "false", "1", "2", "-1.50", `"K"`, `"\u00e9\/"`, "[]", "{}", "[V]", "[ V , V ]", "[V,V,V]", "[V,V,V]",
		`{"K":V}`, `{"c": V, "a": V}`, `{"b":V,"c":V,"a":V}`, `{"d":V,"\u0061":V,"e":1,"f":V,"b":V}`, `{"K":V,"K":V}`,
	}
)

const flatValues = 10 // the first values hold no other

type generator struct{ *rand.Rand }

func (g generator) expand(from []string, depth int) string {
	var text strings.Builder
	for _, c := range from[g.IntN(len(from))] {
		switch {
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

func (g generator) body() string { return g.expand(values[flatValues:], 2) }
