package jq_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/itchyny/gojq"

	"github.com/sluice/sluice/filters/jq"
)

// linearLoops build a value from rows such as {"k":"key7","id":7,"g":"b"}.
var linearLoops = []string{
	`reduce .[] as $i ({}; .[$i.k] = $i.id)`,
	`reduce .[] as $i (null; .[$i.k] += 1)`,
	`reduce .[] as $i ({}; .[$i.k] |= . + 1)`,
	`reduce .[] as $i ({}; .[$i.k] |= ($i.id | select(. > 2)))`,
	`reduce .[] as $i ({}; .[$i.k] = (.[$i.k] // 0) + 1)`,
	`reduce .[] as $i ({}; .[$i.k] = (.[$i.k]? // 0) + 1)`,
	`reduce .[] as {$k, $id} ({}; . + {($k): $id})`,
	`reduce .[] as $i ({}; . * {($i.g): {($i.k): $i.id}})`,
	`reduce .[] as $i ({}; setpath([$i.g, $i.k]; getpath([$i.g, $i.k]) + 1))`,
	`reduce .[] as $i ({}; .[$i.g] += [$i.id])`,
	`reduce .[] as $i ({}; .[$i.g] = (.[$i.g] // []) + [$i.id])`,
	`reduce .[] as $i ({}; .[$i.g] |= (. // {}) + {($i.k): 1})`,
	`reduce .[] as $i ({}; .[$i.g] //= {} | .[$i.g][$i.k] = $i)`,
	`reduce .[] as $i ({}; if has($i.k) then . else .[$i.k] = length end)`,
	`reduce .[] as $i ({}; if .[$i.g] then .[$i.g][$i.k] = 1 else .[$i.g] = {} end)`,
	`reduce .[] as $i ({seen: {}, out: []}; if .seen | has($i.k) | not then .seen[$i.k] = true | .out += [$i.id] end)`,
	`reduce .[] as $i ({}; reduce ($i.k, $i.g) as $tag (.; .[$tag] += [$i.id]))`,
	`reduce .[] as $i (INDEX(.k); del(.[$i.k]))`,
	`def name: .k | ascii_upcase; reduce .[] as $i ({}; .["x\($i | name)"] = $i.id)`,
	`reduce .[] as $i ([]; . + [$i.id])`,
	`reduce .[] as $i ([]; . + [.[-1] + $i.id])`,
	`reduce .[] as $i ([]; .[$i.id * 2] += 1)`,
	`reduce .[] as $i ([]; .[length] = $i.k)`,
	`reduce .[] as $i (""; if . == "" then $i.k else . + ", " + $i.k end)`,
	`[foreach .[] as $i ({}; .[$i.k] += 1; select(.[$i.k] == 1) | $i.id)]`,
	`[foreach .[] as $i ([]; . + [$i.id]; length)]`,
	`length as $n | [] | until(length == $n; . + [length])`,
	`INDEX(.k)`, `map({(.k): .id}) | add`, `map([.id]) | add`, `map(.k) | add`, `fromstream(tostream)`,
	`map(.k) | join(" é ") | gsub("\\W+"; "-"), [match("y"; "g").offset], [splits(" ")]`,
}

func rows(count int) string {
	var items []string
	for i := range count {
		items = append(items, fmt.Sprintf(`{"k":"key%d","id":%d,"g":"%c"}`, count-i, i, "ba"[i%2]))
	}
	return "[" + strings.Join(items, ",") + "]"
}

// Memory stands in for time: a loop that copies its state allocates 16 times as
// much for 4 times the rows.
func TestLoopsAreLinear(t *testing.T) {
	allocated := func(source, input string) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if _, err := run(t, source, input, jq.Options{}, 0); err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	few, many := rows(1250), rows(5000)
	for _, source := range linearLoops {
		if small, large := allocated(source, few), allocated(source, many); large > 8*small {
			t.Errorf("%s allocates %d bytes for 1,250 rows and %d for 5,000", source, small, large)
		}
	}
}

func TestArraysThatShareTheirStartStayApart(t *testing.T) {
	expect(t, `reduce range(40) as $i ([]; . + [$i]) | [. + [1], . + [2], .[:39] + [3], . + [4] + [5], .] | map(.[39:])`,
		`null`, jq.Options{}, `[[39,1],[39,2],[3],[39,4,5],[39]]`)
}

// Parts of random loops: S is an update, P a path, E a value, K a key.
var loopForms = map[rune][]string{
	'S': {
		"P = E", "P = E", "P += E", "P += E", "P *= E", "P -= E", "P //= E", "P |= (S)", "P |= (S)", "P |= E", ". + E", ". * E", "(S) + E", ". // E", "E", ".",
		"S | S", "S | S", "(S), (S)", "select(E) | S", "if E then S else S end", "if E then S elif E then S end", "E as $x | S", "del(P)", "setpath([K, K]; E)",
		"reduce (E, E) as $x (.; S)", "try (S) catch 1",
	},
	'P': {".a", ".b", ".[K]", ".[K]", ".a[K]", ".[K].b", ".[K][K]", ".[1:]", ".a?"},
	'K': {`"a"`, `"b"`, `"c"`, "$k", "$k", "$k", "0", "-1", "2", `("a", "b")`, "(length | tostring)"},
	'E': {
		"1", "null", "false", `"s"`, "$k", "$x", "[$x]", "[E]", "{}", "{a: E}", "{($k): E}", "{$k}", "{a}", ".", "P", "P", "P", "length", "(P | length)", "has(K)",
		"(P | has(K) | not)", "getpath([K])", "(E // E)", "(E + E)", "(E == E)", "(E and E)", "(E, E)", "empty", "first(E)", "(E)?", "$x[$k]?", ".[K]?", "(if E then E end)",
		`"\(E | type)"`, "(select(E) | E)", "(-length)",
	},
}

func expandLoop(random *rand.Rand, form string, depth int) string {
	var text strings.Builder
	for _, c := range form {
		forms := loopForms[c]
		if forms == nil {
			text.WriteRune(c)
			continue
		}
		if depth <= 0 {
			forms = forms[:min(7, len(forms))]
		}
		text.WriteString(expandLoop(random, forms[random.IntN(len(forms))], depth-1))
	}
	return text.String()
}

func TestChangingInPlaceKeepsTheMeaning(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	starts := []string{`{}`, `null`, `[]`, `""`, `{"a":{"b":[1]},"b":{"a":"s"}}`, `{"a":[1,2],"b":{}}`, `[{"a":1},[2]]`}
	loops := []string{`reduce ("a", "b", "a") as $k (.; S), .`, `[foreach ("a", "b", "a") as $k (.; S; E)]`}
	succeeded := 0
	for i := range 2 * *programs {
		source := `{a: {c: 1}} as $x | ` + expandLoop(random, loops[i%2], 1+random.IntN(3))
		query, err := gojq.Parse(source)
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		code, _ := gojq.Compile(query)
		start := starts[random.IntN(len(starts))]
		got, err := run(t, source, start, jq.Options{SortKeys: true}, 0)
		want, ok := runGojq(code, decode(start))
		if got != want || ok != (err == nil) {
			t.Errorf("%s\non %s\nours: %s (%v)\ngojq: %s", source, start, got, err, want)
		} else if ok {
			succeeded++
		}
	}
	if succeeded < *programs/2 {
		t.Errorf("only %d loops ran to their end", succeeded)
	}
}
