// Package meter rewrites a WebAssembly module so that it cannot keep the
// processor: the code counts fuel down, and calls the host when it runs out.
//
// A check stands at each function's entry, on each way round a loop, in each
// long run of code and before each bulk operation, so a unit of fuel buys a
// bounded amount of work. The package imports the standard library only.
package meter

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"errors"
	"fmt"
)

//go:embed *.go
var source embed.FS

// Version is a hash of this package, so no cache can hold what an older one made.
func Version() string {
	hash := sha256.New()
	files, _ := source.ReadDir(".") // embedded files cannot fail
	for _, file := range files {
		content, _ := source.ReadFile(file.Name())
		hash.Write(content)
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

const (
	// HostModule and RefuelImport name the added import, `() -> i32`. It
	// returns new fuel, or does not return. A module starts with none.
	HostModule   = "sluice.meter"
	RefuelImport = "refuel"
	// StartExport is where the module's start function goes, so that
	// instantiating runs no code and the host can call it like any other.
	StartExport = "sluice.start"
)

// Limits on what the runtime allocates outside a guest's linear memory.
const (
	MaxTables       = 4
	MaxTableEntries = 1 << 18
	MaxLocals       = 50_000
)

const header = "\x00asm\x01\x00\x00\x00"

const (
	sectionCustom = iota
	sectionType
	sectionImport
	sectionFunction
	sectionTable
	sectionMemory
	sectionGlobal
	sectionExport
	sectionStart
	sectionElement
	sectionCode
	sectionData
	sectionDataCount
	sectionCount
)

var sectionOrder = []byte{
	sectionType, sectionImport, sectionFunction, sectionTable, sectionMemory, sectionGlobal,
	sectionExport, sectionStart, sectionElement, sectionDataCount, sectionCode, sectionData,
}

// sections holds each section's content by its number; nil if it is absent.
type sections [sectionCount][]byte

// Rewrite returns the module metered, with its tables capped. It also returns
// it plain, without custom sections: Rewrite checks structure and sizes but not
// types, so the caller validates that one before it trusts the other.
func Rewrite(wasm []byte) (metered, plain []byte, err error) {
	original, err := split(wasm)
	if err != nil {
		return nil, nil, err
	}
	rewritten, err := rewriteSections(original)
	if err != nil {
		return nil, nil, fmt.Errorf("the module cannot be used: %w", err)
	}
	return rewritten.join(), original.join(), nil
}

func split(wasm []byte) (sections, error) {
	var found sections
	if !bytes.HasPrefix(wasm, []byte(header[:4])) {
		return found, errors.New("not a WebAssembly binary; `sluice filter build` makes one")
	}
	if !bytes.HasPrefix(wasm, []byte(header)) {
		return found, errors.New("not a core WebAssembly module; components are not supported")
	}
	r := reader{rest: wasm[len(header):]}
	for r.more() {
		id, content := r.byte(), r.sized()
		switch {
		case id == sectionCustom:
		case id >= sectionCount:
			r.fail("it has section %d, which is not in WebAssembly 2.0", id)
		case found[id] != nil:
			r.fail("it has section %d twice", id)
		default:
			found[id] = content
		}
	}
	if r.err != nil {
		return found, fmt.Errorf("the module cannot be used: %w", r.err)
	}
	return found, nil
}

func (s *sections) join() []byte {
	wasm := []byte(header)
	for _, id := range sectionOrder {
		if s[id] != nil {
			wasm = appendSized(append(wasm, id), s[id])
		}
	}
	return wasm
}
