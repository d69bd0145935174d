// Package streamline rewrites the functions that Go's compiler makes into forms
// that wazero compiles to faster code. It is no part of the sandbox's defences:
// its result is metered and validated like any module.
//
// WebAssembly has no goto and no way to suspend, so Go gives a function the form
//
//	sp = SP
//	block                      a branch here unwinds the native stack
//	  loop  block block ...  br_table pc
//	  end SEGMENT  end SEGMENT ...
//	end
//
// where a jump sets pc and goes round the loop, and a suspended function is
// resumed by calling it with its pc. All arguments and spilled values are in
// memory, near sp. Here jumps forward become direct branches, and one bounds check
// serves the whole frame. A function that strays from this form is left as it is.
//
// The package imports only its sibling wasm.
package streamline

import (
	"bytes"

	"github.com/sluice/sluice/host/sandbox/internal/wasm"
)

// goType is (pc i32) -> (unwind i32), the first type of a module made by Go.
var goType = []byte{wasm.TypeFunc, 1, wasm.TypeI32, 1, wasm.TypeI32}

// A function beyond these bounds is left as it is, to keep memory in proportion.
const maxBody, maxGrowth = 512 << 10, 8

// Rewrite returns a valid module streamlined, if Go made it.
func Rewrite(module wasm.Module) wasm.Module {
	if !madeByGo(module) {
		return module
	}
	imports := wasm.Reader{Rest: module[wasm.SectionImport]}
	exported := exportedFunctions(module)
	types := wasm.Reader{Rest: module[wasm.SectionFunction]}
	bodies := wasm.Reader{Rest: module[wasm.SectionCode]}
	index := imports.U32() // all are functions
	code := wasm.AppendU32(make([]byte, 0, len(bodies.Rest)), bodies.U32())
	for range types.Count() {
		body := bodies.Sized()
		// Exported functions are wrappers with conventions of their own.
		if types.U32() == 0 && !exported[index] && len(body) <= maxBody {
			body = rewriteFunction(body)
		}
		code = wasm.AppendSized(code, body)
		index++
	}
	module[wasm.SectionCode] = code
	return module
}

func madeByGo(module wasm.Module) bool {
	types := wasm.Reader{Rest: module[wasm.SectionType]}
	types.U32()
	return bytes.Contains(module[wasm.SectionCustom], []byte("Go cmd/compile")) &&
		bytes.HasPrefix(types.Rest, goType) && module[wasm.SectionCode] != nil
}

func exportedFunctions(module wasm.Module) map[uint32]bool {
	exported := map[uint32]bool{}
	exports := wasm.Reader{Rest: module[wasm.SectionExport]}
	for range exports.Count() {
		exports.Sized()
		if kind, index := exports.Byte(), exports.U32(); kind == wasm.KindFunction {
			exported[index] = true
		}
	}
	return exported
}

func rewriteFunction(body []byte) []byte {
	r := wasm.Reader{Rest: body}
	groups := r.Count()
	declarations, locals := r.Rest, int64(1)
	for range groups {
		locals += int64(r.U32())
		r.ValueType()
	}
	declarations = r.Since(declarations)

	code := decode(&r)
	if r.Err != nil {
		return body
	}
	code, ok := restructure(simplify(code, locals))
	if !ok {
		return body
	}
	out := append(wasm.AppendU32(nil, groups+1), declarations...)
	if out = encode(append(out, scratchLocals, wasm.TypeI32), code); len(out) > maxGrowth*len(body) {
		return body
	}
	return out
}
