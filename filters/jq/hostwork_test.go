package jq_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"

	"github.com/sluice/sluice/filters/jq"
	"github.com/sluice/sluice/filters/jq/compiler"
	"github.com/sluice/sluice/filters/jq/prune"
)

// These tests are about what a program can make the host do, outside the sandbox.

func TestPatternsThatAreSlowToParseAreLeftToGojq(t *testing.T) {
	const often = `; def g: f, f, f, f; g, g, g, g`
	for source, want := range map[string]bool{
		`test("(?i)` + strings.Repeat("[B-\U0001e942]", 60) + `")`:       false,
		`def f: test("[B-\\x{1e942}]"; "i")` + often:                     false,
		`def f: gsub("(?=.)(?i:[B-\\uffff])"; "")` + often:               false,
		`def f: test("[` + strings.Repeat(`\\pL`, 100) + `]")` + often:   false,
		`def f: test("[B-\\x{1e942}]")` + often:                          true,
		`def f: test("^[а-яa-z]+\\p{Lu}[\\x{e0}-\\x{ff}]"; "i")` + often: true,
	} {
		if _, err := compiler.Translate(source, jq.Options{}); (err == nil) != want {
			t.Errorf("%.70s: got %v", source, err)
		}
	}
}

func TestAReplacementThatRepeatsAGroupGetsLessText(t *testing.T) {
	e := newEngines(t, wazero.NewRuntimeConfigInterpreter())
	e.patience = time.Minute
	source := `gsub("(?=(?<a>.*))"; "` + strings.Repeat(`\(.a)`, 30) + `") | utf8bytelength`
	if err := e.compare(source, jq.Options{}, `"abc"`, `"`+strings.Repeat("x", 450)+`"`); err != nil || e.runs != 2 || e.compared != 1 {
		t.Errorf("the host took %d of %d texts, want only the short one (%v)", e.compared, e.runs, err)
	}
}

func TestNullIsNoPattern(t *testing.T) {
	e := newEngines(t, wazero.NewRuntimeConfigInterpreter())
	_ = e.compare(`[test(null)?]`, jq.Options{}, `"a"`)
	if err := e.compare(`test("a"; null)`, jq.Options{}, `"a"`); err != nil {
		t.Error(err)
	}
}

func TestTheAnalysisCountsAllOfItsWork(t *testing.T) {
	calls := strings.Repeat("f, ", 300) + "f"
	for name, source := range map[string]string{
		"definitions": `def f: ` + strings.Repeat("def a: 1; ", 300) + `1; ` + calls,
		"variables":   `1 as $x | def f: {` + strings.Repeat("$x, ", 300) + `$x}; ` + calls,
		"arguments":   `def g(` + strings.Repeat("a; ", 300) + `a): 1; def f: g(` + strings.Repeat("1; ", 300) + `1); ` + calls,
	} {
		if _, err := jq.Parse(source); err != nil || prune.For(source, jq.Options{}) != prune.Whole {
			t.Errorf("%s: the analysis did not give up (%v)", name, err)
		}
	}
}
