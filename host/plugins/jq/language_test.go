package jq

import (
	"testing"
)

func TestPatternsAndLoopsOnEachEngine(t *testing.T) {
	for _, c := range []struct{ source, body, want string }{
		{`gsub("\\W"; "")`, `"Zoë Müller"`, `"ZoëMüller"`},
		{`test("^\\d+$"), gsub("(?<=\\d)(?=(\\d{3})+$)"; ",")`, `"1234567\n"`, "true\n" + `"1,234,567\n"`},
		{`[range(5000) | {k: "key\(.)", id: .}] | reduce .[] as $i ({}; .[$i.k] = $i.id) | [length, .key4999]`, `null`, `[5000,4999]`},
	} {
		for _, engine := range engineNames {
			if out, err := responseFilter(t, c.source, engine)([]byte(c.body)); err != nil || string(out) != c.want {
				t.Errorf("%s, %s: got %s (%v), want %s", c.source, engine, out, err, c.want)
			}
		}
	}
}
