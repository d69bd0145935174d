//go:build interop

package jq_test

import (
	"cmp"
	"os/exec"
	"strings"
	"testing"
)

func TestInteropJqGivesTheSameText(t *testing.T) {
	for _, c := range orderCases {
		command := exec.Command("jq", "-c", c.program)
		command.Stdin = strings.NewReader(cmp.Or(c.input, sample))
		out, err := command.CombinedOutput()
		if got := strings.TrimSuffix(string(out), "\n"); err != nil || got != c.want {
			t.Errorf("%s\n  jq %s (%v)\nours %s", c.program, got, err, c.want)
		}
	}
}
