package jq

import (
	"fmt"

	evaluator "github.com/sluice/sluice/filters/jq"
	"github.com/sluice/sluice/filters/jq/prune"
)

// Options say how outputs are written. The zero value is compact JSON.
type Options = evaluator.Options

// Sandbox runs programs that nobody vouches for, such as a caller's own. All
// share its few instances, which start on first use. Goroutines may share it.
//
// Its errors are for whoever wrote the program, and may quote the body.
type Sandbox struct{ guest guest }

// NewSandbox returns a Sandbox, which must be closed.
func NewSandbox(limits Limits) *Sandbox {
	return &Sandbox{guest{limits: limits}}
}

// Check reports why a program does not compile, without running it.
func (s *Sandbox) Check(source string, options Options) error {
	w, err := newWork(source, options)
	if err != nil {
		return err
	}
	return s.guest.run(w)
}

// newWork refuses a long program before the host parses it.
func newWork(source string, options Options) (*work, error) {
	if len(source) > evaluator.MaxProgram {
		return nil, fmt.Errorf("a jq program may have at most %d KiB", evaluator.MaxProgram>>10)
	}
	return &work{job: encode(evaluator.Job{Source: source, Options: options})}, nil
}

// Run returns the outputs of a program on a JSON body, a line each.
func (s *Sandbox) Run(source string, options Options, body []byte) ([]byte, error) {
	w, err := newWork(source, options)
	if err != nil {
		return nil, err
	}
	err = prune.For(source, options).Apply(body, func(tape []byte) error {
		w.tape = tape
		return s.guest.run(w)
	})
	return w.out, err
}

// Close frees the instances.
func (s *Sandbox) Close() { s.guest.close() }
