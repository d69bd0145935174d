//go:build interop

package jq_test

import (
	"cmp"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/filters/jq"
)

// realJq returns what jq prints, or "error".
func realJq(t *testing.T, program, input string) string {
	t.Helper()
	command := exec.Command("jq", "-c", " "+program)
	command.Stdin, command.Env = strings.NewReader(input), []string{"A=1"}
	out, err := command.Output()
	if command.ProcessState == nil {
		t.Fatal(err)
	} else if err != nil {
		return "error"
	}
	return strings.TrimSuffix(string(out), "\n")
}

func needJq18(t *testing.T) {
	t.Helper()
	if version, err := exec.Command("jq", "--version").Output(); !strings.HasPrefix(string(version), "jq-1.8") {
		t.Fatalf("these tests need jq 1.8, and found %q (%v)", version, err)
	}
}

func TestInteropJqGivesTheSameText(t *testing.T) {
	needJq18(t)
	check := func(program, input, want string) {
		if got := realJq(t, program, input); got != want {
			t.Errorf("%s\n  jq %s\nwant %s", program, got, want)
		}
	}
	for _, c := range orderCases {
		check(c.program, cmp.Or(c.input, sample), c.want)
	}
	for program, want := range languageCases(t) {
		check(program, "null", want)
	}
	for _, row := range documentedDifferences(t) {
		check(row.program, "null", row.inJq)
	}
	for _, program := range linearLoops {
		ours, _ := run(t, program, rows(50), jq.Options{}, 0)
		check(program, rows(50), ours)
	}
}

// Every function of jq's is called on values and arguments of every type. Where
// jq gives a result, ours must be the same.
func TestInteropJqBuiltins(t *testing.T) {
	needJq18(t)
	const inputs = `null true 0 2 1.5 "" "a" "Zoë 1,a" "12" [] [1,2,2] ["a","b"] [[1,2],[3]] [{"key":"k","value":1}] {} {"b":1,"a":2}`
	// These never end, or depend on the time and place.
	notComparable := strings.Fields(`halt halt_error now builtins repeat while until recurse range localtime strflocaltime`)
	_, manual, _ := strings.Cut(readFile(t, "../../docs/jq.md"), "## Differences from jq")
	manual, _, _ = strings.Cut(manual, "\n## ")
	for builtin := range strings.FieldsSeq(realJq(t, "builtins[]", "null")) {
		name, arity, _ := strings.Cut(strings.Trim(builtin, `"`), "/")
		if slices.Contains(notComparable, name) {
			continue
		}
		program := callsOf(name, int(arity[0]-'0'))
		if problem := compareCalls(t, program, inputs); problem != "" && !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("%s differs, and docs/jq.md does not name it: %s", builtin, problem)
		}
	}
}

// callsOf returns a program with one output for each way to call a function.
func callsOf(name string, arity int) string {
	calls := []string{name}
	for i := range arity {
		var longer []string
		for _, call := range calls[:min(5, len(calls))] {
			for _, argument := range []string{`.`, `1`, `"a"`, `["a"]`, `null`} {
				longer = append(longer, call+[]string{"(", ";"}[min(i, 1)]+argument)
			}
		}
		calls = longer
	}
	end := strings.Repeat(")", min(arity, 1))
	return "(try [" + strings.Join(calls, end+`] catch "failed"), (try [`) + end + `] catch "failed")`
}

var number = regexp.MustCompile(`-?\d+(\.\d+)?(e[+-]?\d+)?`)

func compareCalls(t *testing.T, program, inputs string) (problem string) {
	if _, err := jq.Compile(program, jq.Options{}); err != nil {
		return err.Error()
	}
	rounded := func(outputs string) []string {
		return strings.Split(number.ReplaceAllStringFunc(outputs, func(text string) string {
			n, _ := strconv.ParseFloat(text, 64)
			return strconv.FormatFloat(n, 'g', 10, 64)
		}), "\n")
	}
	out, err := run(t, program, inputs, jq.Options{}, 0)
	ours, theirs := rounded(out), rounded(realJq(t, program, inputs))
	if err != nil || len(ours) != len(theirs) {
		return fmt.Sprintf("%d outputs (%v), and jq has %d", len(ours), err, len(theirs))
	}
	for i, want := range theirs {
		if want != `"failed"` && ours[i] != want {
			return fmt.Sprintf("output %d is %s, and %s in jq", i, ours[i], want)
		}
	}
	return ""
}
