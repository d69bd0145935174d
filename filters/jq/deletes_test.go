package jq_test

import (
	"testing"

	"github.com/sluice/sluice/filters/jq"
)

func TestOnlyDeletes(t *testing.T) {
	for want, sources := range map[bool][]string{
		true: {
			`.`, `del(.ssn)`, `del(.a, .b[].c) | delpaths([["d"]])`, `del(.. | .ssn?)`, `map(del(.a))`, `map_values(del(.a)?)`, `[.[] | del(.a)]`,
			`walk(if type == "object" then del(.a) else . end)`, `walk(if type == "object" then with_entries(select(.key != "a")) end)`,
			`.items |= map(del(.a))`, `.items[] |= del(.a)`, `(.. | objects) |= del(.a)`, `.a |= empty`, `map(select(.public))`, `map_values(values)`,
			`with_entries(select(.key | test("^_") | not))`, `with_entries(.value |= del(.a))`, `with_entries(del(.value.a))`,
			`to_entries | map(select(.value)) | from_entries`, `to_entries | map(select(.value)) | from_entries | del(.a)`,
			`if .a then del(.b) elif .c then del(.d) end`, `(try del(.a[].b)) // .`, `["a"] as $keys | del(.[$keys[]])`,
			`reduce ("a", "b") as $k (.; del(.[$k]))`, `def clean: del(.a) | .children[]? |= clean; clean`,
		},
		false: {
			`del(`, `.a`, `{a}`, `pick(.a)`, `del(.a) | .b`, `del(.a).b`, `del(.a)[]`, `.[] | del(.a)`, `del(.a), .`, `[del(.a)]`, `[]`, `empty`, `select(.ok)`,
			`.a = 1`, `.a |= 1`, `.a += 1`, `map(.a)`, `map(del(.a) | length)`, `walk(tostring)`, `[.a[] | del(.b)]`, `[.[] as $x | del(.a)]`,
			`with_entries(.key |= del(.[0]))`, `with_entries(del(.key))`, `with_entries(.value = 1)`, `to_entries | map(select(.value))`,
			`to_entries | map(.key = "a") | from_entries`, `to_entries | map(select(.value)) | from_entries | .a`,
			`if .a then del(.b) else .c end`, `if .a then . elif .b then 1 end`, `try del(.a) catch .`, `del(.a) // 1`, `. as $x | del(.a) | $x`,
			`reduce .[] as $k ({}; del(.a))`, `def del(f): f; del(.a)`, `def f: .a; f`, `def f: def g: f; g | .a; f`,
		},
	} {
		for _, source := range sources {
			if got := jq.OnlyDeletes(source); got != want {
				t.Errorf("%s: got %v", source, got)
			}
		}
	}
}
