// Package compiler compiles the common part of jq to WebAssembly, one small
// module for each program. It translates a program to Go, which package gowasm
// links with what it needs of internal/runtime. The module reads the same tape
// as gojq does in package jq, which defines the language: a program that is not
// covered here runs there, and so does an input on which a module gives up.
//
// It runs in the host, and imports nothing of this module outside filters/jq
// but guest-sdk/abi.
package compiler

import (
	"embed"
	"fmt"
	"go/constant"
	"go/types"
	"strings"
	"sync"

	"github.com/sluice/sluice/filters/jq"
	"github.com/sluice/sluice/filters/jq/internal/gowasm"
	"github.com/sluice/sluice/filters/jq/internal/wire"
)

// Program is a translated program. Goroutines may share it.
type Program struct {
	goSource string
	options  jq.Options
	host     []hostFunction // from wire.FirstOwnFunction on
}

// Translate takes a program that [jq.Compile] accepts. Its error says what in
// the program needs gojq, in words that can follow "because".
func Translate(source string, options jq.Options) (*Program, error) {
	query, err := jq.Parse(source)
	if err != nil {
		return nil, err
	}
	g := &generator{repeaters: map[string]string{}}
	body := g.query(query, context{scope: &binding{name: programStart, outer: library()}, try: uncaught}, operand{value: "input"}, func(output operand) string {
		return printing(output.value, options)
	})
	if strings.Count("\n"+body, "\nfor ") > maxLoops {
		g.refuse("it is too large")
	}
	if !g.fits(len(body)) {
		return nil, g.err
	}
	return &Program{goSource: fmt.Sprintf(frame, body), options: options, host: g.host}, nil
}

const frame = `package main

import . "runtime"

//wasm:export on_response
func run() int {
	Begin()
	uncaughtError := Failed
uncaught:
	for {
		input := NextInput()
		if input == Absent {
			return 0
		}
		%s
	}
	Uncaught(uncaughtError)
	return 0
}
`

// printing returns the code that writes one output as the options say.
func printing(value string, options jq.Options) string {
	if options.SortKeys {
		value = "SortKeys(" + value + ", 0)"
	}
	text := "ToJSON(output)"
	if options.Pretty {
		text = "Indented(output)"
	}
	code := "Output(Mark(), " + text + ")"
	switch {
	case options.ASCII: // jq then quotes strings even if they are to be raw
		code = "Output(Mark(), ASCII(" + text + "))"
	case options.Raw || options.Join:
		code = "if IsString(output) { Output(Mark(), output) } else { " + code + " }"
	}
	return "{\noutput := " + value + "\n" + code + "\n}\n"
}

// Wasm returns the program as a filter of ABI 1, to be run on a [Call].
func (p *Program) Wasm() ([]byte, error) {
	support, err := runtimeLibrary()
	if err != nil {
		return nil, err
	}
	return support.Link(p.goSource)
}

//go:embed internal/runtime/*.go
var runtimeSource embed.FS

var runtimeLibrary = sync.OnceValues(func() (*gowasm.Library, error) {
	shared := types.NewPackage("wire", "wire")
	for name, value := range map[string]int{
		"Null": int(wire.Null), "False": int(wire.False), "True": int(wire.True), "Int": int(wire.Int), "Number": int(wire.Number),
		"Float": int(wire.Float), "String": int(wire.String), "Array": int(wire.Array), "Object": int(wire.Object),
		"Sealed": int(wire.Sealed), "Members": int(wire.Members), "SizeBytes": wire.SizeBytes,
		"FieldTape": wire.FieldTape, "FieldOutput": wire.FieldOutput, "FieldCall": wire.FieldCall, "FieldEnd": wire.FieldEnd,
		"Raised": wire.Raised, "ParseFloat": wire.ParseFloat, "FormatFloat": wire.FormatFloat,
	} {
		shared.Scope().Insert(types.NewConst(0, shared, name, types.Typ[types.UntypedInt], constant.MakeInt64(int64(value))))
	}
	shared.MarkComplete()
	return gowasm.NewLibrary(runtimeSource, "internal/runtime", shared)
})
