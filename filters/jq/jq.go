// Package jq evaluates jq programs with gojq, and keeps the order of keys as jq
// does. The same code runs in the built-in Wasm module and, for a trusted
// program, in the gateway's process. Its input is the tape that package prune
// makes of a body. It imports nothing of the host.
package jq

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/itchyny/gojq"
)

// Limits of a program's text and of what one run may print.
const (
	MaxProgram = 64 << 10
	MaxOutput  = 32 << 20
)

// ErrTimeout ends a run that outlasts its time.
var ErrTimeout = errors.New("the program ran out of time")

// Options say how outputs are written. The zero value is jq's -c.
type Options struct {
	Pretty   bool // indent by two spaces
	Raw      bool // write a string output without quotes
	Join     bool // as Raw, with nothing between outputs
	ASCII    bool // escape all that is not ASCII
	SortKeys bool
}

// Error is a failure of the program on its input.
type Error struct {
	Message string
	// Quotes is true if the message may quote any part of the input. Otherwise
	// it is ours, or the program chose it with error or halt_error.
	Quotes bool
}

func (e *Error) Error() string { return e.Message }

// Program is a compiled program. Goroutines may share it.
type Program struct {
	code    *gojq.Code
	options Options
	// gojq keeps every regular expression for as long as the code, and one that
	// comes from the input points into the tape. So a program that computes any
	// is compiled from this for each run.
	perRun *gojq.Query
}

// Compile compiles source. The program has no environment, files or modules.
func Compile(source string, options Options) (*Program, error) {
	if len(source) > MaxProgram {
		return nil, fmt.Errorf("the program is longer than %d KiB", MaxProgram>>10)
	}
	query, err := gojq.Parse(source)
	if err != nil {
		return nil, locate(source, err)
	}
	program := &Program{options: options}
	if computesRegexp(query) {
		program.perRun = query
	}
	keepOrder(query)
	if program.code, err = gojq.Compile(query, natives()...); err != nil {
		return nil, err
	}
	return program, nil
}

// locate adds the line and column to a syntax error.
func locate(source string, err error) error {
	syntax, ok := errors.AsType[*gojq.ParseError](err)
	if !ok {
		return err
	}
	before := source[:max(0, min(syntax.Offset, len(source))-len(syntax.Token))]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return fmt.Errorf("%w at line %d, column %d of the program", err, strings.Count(before, "\n")+1, len([]rune(line))+1)
}

// Run applies the program to each value of the tape and appends the outputs to
// dst, with a newline between them. A timeout of zero sets no limit. Values
// point into the tape, which must not change until Run returns.
func (p *Program) Run(dst, tape []byte, timeout time.Duration) ([]byte, error) {
	code := p.code
	if p.perRun != nil {
		code, _ = gojq.Compile(p.perRun, natives()...) // it has compiled before
	}
	r := runs.Get().(*run)
	r.encoder.reset(dst, p.options)
	r.outputs = 0
	ctx := context.Background()
	if timeout > 0 {
		r.clock = clock{Context: ctx, left: timeout}
		ctx = &r.clock
	}
	var err error
	for input := newTapeReader(tape); err == nil && input.more(); {
		err = r.print(code.RunWithContext(ctx, input.value()))
	}
	out := r.encoder.out
	r.encoder.out = nil
	runs.Put(r)
	if err != nil && !errors.Is(err, errHalted) {
		return dst, err
	}
	return out, nil
}

// run is the state of one call of Run.
type run struct {
	encoder encoder
	clock   clock
	outputs int
}

var (
	runs      = sync.Pool{New: func() any { return new(run) }}
	errHalted = errors.New("halted")
)

func (r *run) print(outputs gojq.Iter) error {
	for {
		value, ok := outputs.Next()
		if !ok {
			return nil
		}
		if err, failed := value.(error); failed {
			return explain(err)
		}
		if r.outputs++; r.outputs > 1 && !r.encoder.options.Join {
			r.encoder.out = append(r.encoder.out, '\n')
		}
		if err := r.encoder.output(value); err != nil {
			return err
		}
	}
}

// explain turns what stopped gojq into the error that Run returns.
func explain(err error) error {
	if errors.Is(err, ErrTimeout) {
		return err
	}
	if halt, ok := errors.AsType[*gojq.HaltError](err); ok && halt.ExitCode() == 0 && halt.Value() == nil {
		return errHalted
	}
	if ours, ok := errors.AsType[*Error](err); ok {
		return ours
	}
	raised, ok := errors.AsType[gojq.ValueError](err)
	if !ok {
		return &Error{Message: shorten(err.Error()), Quotes: true}
	}
	text, ok := toString(raised.Value()).(string)
	if !ok {
		text = gojq.Preview(raised.Value())
	}
	return &Error{Message: shorten(text)}
}

func shorten(message string) string {
	const most = 600 // even escaped, it fits the reason of a rejection
	if len(message) <= most {
		return message
	}
	return strings.ToValidUTF8(message[:most], "") + "…"
}

// clock is a context that needs no timer. gojq asks for Done before every
// instruction, so it looks at the time only every so many of them.
type clock struct {
	context.Context
	left  time.Duration
	start time.Time // of the first look; a short run never gets there
	ticks uint
}

var closed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (c *clock) Done() <-chan struct{} {
	if c.ticks++; c.ticks%256 != 0 {
		return nil
	}
	if c.start.IsZero() {
		c.start = time.Now()
	}
	if time.Since(c.start) < c.left {
		return nil
	}
	return closed
}

func (c *clock) Err() error { return ErrTimeout }
