package jq_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"github.com/sluice/sluice/filters/jq"
	"github.com/sluice/sluice/filters/jq/compiler"
)

const orders = `{"page":{"next":null,"size":3},"orders":[
	{"id":1234567890123456789,"state":"paid","total":19.90,"placed":"2026-03-01T10:00:00Z","buyer":{"name":"Zoë Ng","email":"zoe@example.com"},"tags":["gift","rush"],"meta":"{\"b\":1,\"a\":2}"},
	{"id":1234567890123456790,"state":"open","total":5,"placed":"2026-02-11T08:30:00Z","buyer":{"name":"Al \"Bo\" Cy","email":null},"tags":[]},
	{"id":7,"state":"paid","total":0.30000000000000004,"placed":"2026-03-09T23:59:59Z","buyer":{"name":"Di"},"tags":["rush"]}]}`

// recipes are of the kinds that people write for APIs.
var recipes = map[string]string{
	`[.orders[] | {id, buyer: .buyer.name}][1:]`:                                                                `[{"id":1234567890123456790,"buyer":"Al \"Bo\" Cy"},{"id":7,"buyer":"Di"}]`,
	`.orders | map(select(.state == "paid" and .total > 1).id)`:                                                 `[1234567890123456789]`,
	`.orders[] | select(.id == 1234567890123456790) | .state`:                                                   `"open"`,
	`.orders | sort_by(.id) | reverse | map(.total)`:                                                            `[5,19.90,0.30000000000000004]`,
	`.orders | sort_by(.state, -.total) | first.total, (max_by(.placed) | .id)`:                                 "5\n7",
	`.orders | group_by(.state) | map({(.[0].state): (map(.total) | add)}) | add`:                               `{"open":5,"paid":20.2}`,
	`reduce .orders[] as {$state} ({}; .[$state] += 1)`:                                                         `{"paid":2,"open":1}`,
	`[.orders[].tags[]] | unique | join("+")`:                                                                   `"gift+rush"`,
	`.orders | map(.buyer.email // "none" | split("@")[0] | ascii_upcase)`:                                      `["ZOE","NONE","NONE"]`,
	`[limit(2; .orders[] | "\(.buyer.name[:3]): \(.total * 100 | round)")]`:                                     `["Zoë: 1990","Al : 500"]`,
	`del(.orders, .page.next) + {source: "shop"}`:                                                               `{"page":{"size":3},"source":"shop"}`,
	`(.orders[] | select(.tags | index("rush")) | .state) = "sent" | [.orders[].state]`:                         `["sent","open","sent"]`,
	`.orders[1].buyer | with_entries(select(.value != null) | .key |= "buyer_" + .)`:                            `{"buyer_name":"Al \"Bo\" Cy"}`,
	`{page} | walk(if type == "object" then del(.[] | nulls) end)`:                                              `{"page":{"size":3}}`,
	`[.. | .email? | strings]`:                                                                                  `["zoe@example.com"]`,
	`pick(.page.size, .orders[0].state)`:                                                                        `{"page":{"size":3},"orders":[{"state":"paid"}]}`,
	`.orders[1] | [.id, .buyer.name, .buyer.email] | @csv`:                                                      `"1234567890123456790,\"Al \"\"Bo\"\" Cy\","`,
	`.orders[0] | @uri "/find?q=\(.buyer.name)", (.meta | fromjson | keys_unsorted)`:                            `"/find?q=Zo%C3%AB%20Ng"` + "\n" + `["b","a"]`,
	`.orders[2].placed | fromdate + 1 | strftime("%d %b")`:                                                      `"10 Mar"`,
	`[.orders[].buyer.name | select(test("^zo"; "i") or test("Cy|Ed")) | gsub("\\W+"; "-")]`:                    `["Zoë-Ng","Al-Bo-Cy"]`,
	`.orders[0].buyer.email | capture("(?<user>.*)@(?<host>.*)")`:                                               `{"user":"zoe","host":"example.com"}`,
	`def cents: . * 100 | floor; any(.orders[]; .total | cents == 30)`:                                          `true`,
	`"a constant that is longer than most are" as $k | {($k): 1, "a constant that is longer than most are": 2}`: `{"a constant that is longer than most are":2}`,
	`try (.orders[0].state | tonumber) catch "no number"`:                                                       `"no number"`,

	// Values share memory, and a change to one must not show in another.
	`[1] | (. + [2]) as $a | (. + [3]) as $b | [$a, $b, .]`:               `[[1,2],[1,3],[1]]`,
	`.page | (.a = 1) as $x | (.b = 2) as $y | [$x.b, $y.a, has("a")]`:    `[null,null,false]`,
	`("a" + "b") as $s | [$s + "c", $s + "d", $s]`:                        `["abc","abd","ab"]`,
	`{a: {n: 0}} | (.a.n, .a, .a.n) |= (numbers + 1 // {n, old: .}) | .a`: `{"n":2,"old":{"n":1}}`,
	`[range(3000) | {key: "k\(.)", value: .}] | from_entries | . as $index | del(.k5) + {k5: 0, new: 1} | [length, keys_unsorted[-2], ([$index["k\(range(2990; 3010))"]] | add), $index.new]`: `[3001,"k5",29945,null]`,
}

func TestRecipesAreCompiledAndNeedNoGojq(t *testing.T) {
	e := newEngines(t, wazero.NewRuntimeConfig())
	for source, want := range recipes {
		expect(t, source, orders, jq.Options{}, want)
		before := e.compared
		if err := e.compare(source, jq.Options{}, orders); err != nil || e.compared == before {
			t.Errorf("%s was left to gojq (%v)", source, err)
		}
	}
}

func TestHardInputsAreLeftToGojq(t *testing.T) {
	e := newEngines(t, wazero.NewRuntimeConfigInterpreter())
	for source, body := range map[string]string{
		`. + 1`:          `576460752303423487`,
		`. * .`:          `4294967296`,
		`. * 10`:         `1e308`,
		`.a`:             `[]`,
		`try .a catch .`: `1`,
		`@base64d`:       `"/w=="`,
		`gsub("a"; "b")`: fmt.Sprintf("%q", strings.Repeat("a", 10_000)),
	} {
		if err := e.compare(source, jq.Options{}, body); err != nil || e.compared > 0 {
			t.Fatalf("%s on %.20s did not give up (%v)", source, body, err)
		}
	}
}

func TestProgramsThatNeedGojqSayWhy(t *testing.T) {
	doubling := "def f0: .a;"
	for i := range 40 {
		doubling += fmt.Sprintf("def f%d: f%d | f%[2]d;", i+1, i)
	}
	for source, want := range map[string]string{
		`def f: .[]? | f; f`:               "its function f is recursive",
		`tostream`:                         "it uses tostream/0",
		`_array`:                           "it uses _array",
		`def tostring: 1; @text`:           "it defines tostring",
		`. as [$a] ?// $a | $a`:            "it uses ?//",
		`del(.[1:])`:                       "it changes or deletes a slice",
		`test(.pattern)`:                   "it computes the pattern or the flags of test",
		`sub("a"; "b" * 1e9)`:              "it computes the replacement of sub",
		`test("(abc){900}")`:               "the pattern of its test repeats too much",
		strings.Repeat(".[] | ", 65) + ".": "it is too large",
		`def f: "` + strings.Repeat("x", 50_000) + `"; ` + strings.Repeat("f | ", 900) + ".": "it is too large",
		doubling + "f40":                         "it is too large",
		strings.Repeat("(.a, .b) | ", 100) + ".": "it is too large",
	} {
		if _, err := compiler.Translate(source, jq.Options{}); err == nil || err.Error() != want {
			t.Errorf("%.40s: got %v, want %s", source, err, want)
		}
	}
}
