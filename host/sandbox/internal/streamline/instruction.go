package streamline

import "github.com/sluice/sluice/host/sandbox/internal/wasm"

// The vector instructions that simplify writes, numbered after the plain ones.
const (
	opV128Load  = wasm.OpVector << 8
	opV128Store = wasm.OpVector<<8 | 11
	opV128Zero  = wasm.OpVector<<8 | 12

	opMemoryCopy = wasm.OpMisc<<8 | wasm.MiscMemoryCopy
	opMemoryFill = wasm.OpMisc<<8 | wasm.MiscMemoryFill
)

type instruction struct {
	op uint16
	// framed says that value counts from the stack pointer at entry, and is yet
	// to be made relative to the anchor.
	framed bool
	// value is the index, label, constant or memory offset.
	value int64
	// operands are those of any other instruction, encoded.
	operands []byte
}

func do(op uint16) instruction { return instruction{op: op} }

func with(op uint16, value int64) instruction { return instruction{op: op, value: value} }

// anyValue in a pattern matches whatever the instruction has.
const anyValue = -1 << 63

// startsWith reports whether code begins with the pattern.
func startsWith(code []instruction, pattern ...instruction) bool {
	if len(code) < len(pattern) {
		return false
	}
	for i, want := range pattern {
		if code[i].op != want.op || want.value != anyValue && code[i].value != want.value {
			return false
		}
	}
	return true
}

func isAccess(op uint16) bool {
	return op >= wasm.OpFirstAccess && op <= wasm.OpLastAccess || op == opV128Load || op == opV128Store
}

func hasIndex(op uint16) bool {
	return op == wasm.OpBr || op == wasm.OpBrIf || op == wasm.OpCall || op >= wasm.OpLocalGet && op <= wasm.OpGlobalSet
}

// decode fails on what Go's compiler does not write.
func decode(r *wasm.Reader) []instruction {
	code := make([]instruction, 0, len(r.Rest)/2)
	for r.More() {
		op := r.Byte()
		in, mark := do(uint16(op)), r.Rest
		switch {
		case op == wasm.OpNop:
			continue
		case op == wasm.OpEnd:
		case op == wasm.OpBlock, op == wasm.OpLoop, op == wasm.OpIf:
			r.Expect(wasm.TypeEmpty)
		case hasIndex(in.op):
			in.value = int64(r.U32())
		case isAccess(in.op):
			r.U32() // the alignment is only a hint
			in.value = int64(r.U32())
		case op == wasm.OpI32Const, op == wasm.OpI64Const:
			in.value = r.Signed()
		case op == wasm.OpBrTable:
			for range r.Count() + 1 {
				r.U32()
			}
			in.operands = r.Since(mark)
		case op == wasm.OpMisc:
			sub := r.SubOpcode()
			in.op, mark = in.op<<8|uint16(sub), r.Rest
			r.SkipMiscOperands(sub)
			in.operands = r.Since(mark)
		default:
			r.SkipOperands(op)
			in.operands = r.Since(mark)
		}
		code = append(code, in)
	}
	return code
}

func encode(out []byte, code []instruction) []byte {
	for _, in := range code {
		if in.op > 0xff {
			out = append(out, byte(in.op>>8))
		}
		out = append(out, byte(in.op))
		switch {
		case in.op == wasm.OpBlock, in.op == wasm.OpLoop, in.op == wasm.OpIf:
			out = append(out, wasm.TypeEmpty)
		case hasIndex(in.op):
			out = wasm.AppendU32(out, uint32(in.value))
		case isAccess(in.op):
			out = wasm.AppendU32(append(out, 0), uint32(in.value))
		case in.op == wasm.OpI32Const, in.op == wasm.OpI64Const:
			out = wasm.AppendSigned(out, in.value)
		case in.op == opV128Zero:
			out = append(out, make([]byte, vectorSize)...)
		default:
			out = append(out, in.operands...)
		}
	}
	return out
}

// effect returns how many values a simple instruction takes and leaves.
func effect(op uint16) (takes, leaves int, simple bool) {
	between := func(first, last uint16) bool { return op >= first && op <= last }
	switch {
	case op == wasm.OpLocalGet, op == wasm.OpGlobalGet, between(wasm.OpI32Const, wasm.OpF64Const), op == opV128Zero:
		return 0, 1, true
	case op == wasm.OpSelect:
		return 3, 1, true
	case between(wasm.OpFirstStore, wasm.OpLastAccess), op == opV128Store:
		return 2, 0, true
	case isAccess(op), op == wasm.OpLocalTee, op == wasm.OpI32Eqz, op == wasm.OpI64Eqz,
		between(0x67, 0x69), between(0x79, 0x7b), // counting bits
		between(0x8b, 0x91), between(0x99, 0x9f), // floats' sign, rounding and root
		between(wasm.OpI32WrapI64, wasm.OpLastNumeric): // conversions
		return 1, 1, true
	case between(wasm.OpI32Eqz, wasm.OpLastNumeric):
		return 2, 1, true
	}
	return 0, 0, false
}

// accessOf returns the load or store in code, if there is one close by, whose
// address is the value that is on top of the stack when code begins.
func accessOf(code []instruction) *instruction {
	const closeBy = 48
	above := 0
	for i := range min(len(code), closeBy) {
		takes, leaves, simple := effect(code[i].op)
		if takes == above+1 && isAccess(code[i].op) {
			return &code[i]
		}
		if !simple || takes > above {
			break
		}
		above += leaves - takes
	}
	return nil
}
