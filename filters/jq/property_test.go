package jq_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/itchyny/gojq"

	"github.com/sluice/sluice/filters/jq"
	"github.com/sluice/sluice/filters/jq/prune"
)

var (
	programs = flag.Int("programs", 1500, "how many random programs each property test tries")
	seed     = flag.Uint64("seed", 5, "which programs the compiler is tried on")
)

// runaway ends the rare random program that grows without bounds.
const runaway = 100 * time.Millisecond

// comparePruned fails the test if pruning changes what the program does, and
// reports whether it succeeded on a tape that differs from the whole one.
func comparePruned(t *testing.T, source string, program *jq.Program, body string) bool {
	t.Helper()
	var outcomes [2]string
	var tapes [2][]byte
	var err error
	for i, plan := range []prune.Plan{prune.Whole, prune.For(source, jq.Options{})} {
		var out []byte
		err = plan.Apply([]byte(body), func(tape []byte) (err error) {
			tapes[i] = tape
			out, err = program.Run(nil, tape, runaway)
			return err
		})
		if errors.Is(err, jq.ErrTimeout) {
			return false
		}
		outcomes[i] = fmt.Sprintf("%s (%v)", out, err)
	}
	// Apply hides a failure that only the pruned tape has, at twice the cost.
	if tape, _ := prune.For(source, jq.Options{}).Pack(nil, []byte(body)); err == nil {
		if _, err := program.Run(nil, tape, 0); err != nil {
			outcomes[1] = err.Error()
		}
	}
	if outcomes[0] != outcomes[1] {
		t.Fatalf("%s\non %s\n whole: %s\npruned: %s", source, body, outcomes[0], outcomes[1])
	}
	return err == nil && !bytes.Equal(tapes[0], tapes[1])
}

func TestPruningChangesNoResultOrError(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 2))}
	pruned := 0
	for range *programs {
		source := g.program()
		program, err := jq.Compile(source, jq.Options{})
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		for range 5 {
			if comparePruned(t, source, program, g.body()) {
				pruned++
			}
		}
	}
	if pruned < *programs {
		t.Errorf("only %d runs succeeded on pruned input", pruned)
	}
}

// TestRewritingKeepsTheMeaning compares with plain gojq, which goes through
// objects in sorted order. So the body is sorted, and a program that can make
// another order and then show it is left out, as is one that reads a message or
// uses reverse or a[k]?, in which gojq differs from jq.
func TestRewritingKeepsTheMeaning(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(3, 4))}
	makesOrder := regexp.MustCompile(`, [abc][:}]|[+*]|[^=!]= |add|INDEX|pick`)
	showsOrder := regexp.MustCompile(`\[\]|\.\.|\\\(|tojson|base64|paths|stream|entries|map|add|flatten|INDEX|_by`)
	differs := regexp.MustCompile(`catch \.|reverse|\)\]\?`)
	compared := 0
	for range *programs {
		source := g.program()
		query, _ := gojq.Parse(source)
		code, err := gojq.Compile(query)
		if err != nil || differs.MatchString(source) || makesOrder.MatchString(source) && showsOrder.MatchString(source) {
			continue
		}
		value := decode(g.body())
		body, _ := gojq.Marshal(value)
		got, err := run(t, source, string(body), jq.Options{SortKeys: true}, runaway)
		if errors.Is(err, jq.ErrTimeout) || len(got) > 1<<20 {
			continue
		}
		compared++
		if want, ok := runGojq(code, value); got != want || ok != (err == nil) {
			t.Errorf("%s\non %s\nours: %s (%v)\ngojq: %s", source, body, got, err, want)
		}
	}
	if compared < *programs/3 {
		t.Errorf("only %d programs were compared", compared)
	}
}

func decode(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

func runGojq(code *gojq.Code, value any) (string, bool) {
	var lines []string
	for outputs := code.Run(value); ; {
		output, ok := outputs.Next()
		if _, failed := output.(error); failed {
			return "", false
		} else if !ok {
			return strings.Join(lines, "\n"), true
		}
		line, _ := gojq.Marshal(output)
		lines = append(lines, string(line))
	}
}

func FuzzPruning(f *testing.F) {
	for i, c := range orderCases {
		f.Add(uint64(i), c.input+sample)
	}
	f.Fuzz(func(t *testing.T, seed uint64, body string) {
		source := generator{rand.New(rand.NewPCG(seed, 0))}.program()
		program, err := jq.Compile(source, jq.Options{})
		if err != nil {
			t.Fatal(err)
		}
		comparePruned(t, source, program, body)
	})
}

// FuzzBody holds the scanner to encoding/json: the same texts are valid, and
// mean the same, whether they are decoded, passed on or passed over.
func FuzzBody(f *testing.F) {
	for _, seed := range []string{
		sample, ` [ -0.1e+2 , "\u00e9\n\ud83d\ude00" , true , null ] `, `{"a":1,"a":2}`, "\"\xff\"",
		``, `{"a":}`, `[1,]`, `01`, `1.`, `-`, `"\x"`, `"\u12"`, "\"\n\"", `{"a" 1}`, `[1}`, `tru`, `{1:2}`, `[[`, "[1\x00]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		body = `{"x":[` + body + `]}`
		for _, source := range []string{`.`, `.x | tojson | fromjson | {x: .}`, `null`} {
			out, err := run(t, source, body, jq.Options{}, 0)
			if syntax, ok := errors.AsType[*prune.SyntaxError](err); ok && syntax.TooDeep || strings.Contains(out, "\n") {
				return // too deep for us, or several values
			}
			if valid := json.Valid([]byte(body)); valid != (err == nil) {
				t.Fatalf("%s on %q: valid is %v, but got %v", source, body, valid, err)
			}
			if err == nil && source == "." && gojq.Compare(decode(out), decode(body)) != 0 {
				t.Fatalf("%q became %q", body, out)
			}
		}
	})
}
