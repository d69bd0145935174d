package compiler

import (
	"errors"
	"sync"

	"github.com/sluice/sluice/filters/jq"
	"github.com/sluice/sluice/filters/jq/internal/wire"
)

// Only gojq knows the words of an error. Running the whole program there would
// load gojq's module, which takes seconds without a cache, for as little as a
// null in place of a list. So where one operation on scalars fails and nothing
// catches that, the host has gojq repeat just that operation.

// uncaught is the label that an error breaks to outside any try.
const uncaught = "uncaught"

// finalError is the error of a host's function that ends the run.
type finalError struct{ error }

// endingRun returns f for a place where nothing catches its errors.
func endingRun(f hostFunction) hostFunction {
	return func(dst, argument []byte) ([]byte, error) {
		dst, err := f(dst, argument)
		if _, failed := errors.AsType[*jq.Error](err); failed {
			err = finalError{err}
		}
		return dst, err
	}
}

// operation is a step that may fail, as jq. Its input and its $a are Go expressions.
type operation struct{ source, input, a string }

// perform is attempt for an expression that does the same as op.
func (g *generator) perform(c context, op operation, expression string, next continuation) string {
	return g.let(expression, func(result operand) string {
		return g.failAs(c, op, result.value+" == Failed") + next(result)
	})
}

// failAs is failIf for a condition under which op fails.
func (g *generator) failAs(c context, op operation, condition string) string {
	if c.try != uncaught {
		return failIf(c, condition)
	}
	if g.repeaters[op.source] == "" {
		g.host = append(g.host, endingRun(repeater(op.source)))
		g.repeaters[op.source] = integer(wire.FirstOwnFunction + len(g.host) - 1)
	}
	if op.a == "" {
		op.a = "Null"
	}
	return "if " + condition + " { " + goCall("Repeat", g.repeaters[op.source], op.input, op.a) + "; break " + uncaught + " }\n"
}

// repeater compiles its operation only once that has failed.
func repeater(source string) hostFunction {
	compile := sync.OnceValues(func() (hostFunction, error) {
		return byGojq(". as [$input, $a] | $input | "+source, maxNumeric, 0)
	})
	return func(dst, argument []byte) ([]byte, error) {
		f, err := compile()
		if err != nil {
			return dst, err
		}
		return f(dst, argument)
	}
}
