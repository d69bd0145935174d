package streamline

import (
	"slices"

	"github.com/sluice/sluice/host/sandbox/internal/wasm"
)

// generator turns any bytes into a function of the form that Go's assembler
// writes (cmd/internal/obj/wasm), which always ends.
type generator struct {
	choices []byte
	code    []instruction

	frameSize         int64
	segment, segments int64
	loops, unwinds    bool // whether the head has the loop, and the block around it
	ifs               int64
}

const (
	// Two pcs lead to each segment, since Go also counts source lines.
	pcsPerSegment = 2

	firstRegister, registers = 2, 4
	heapMask                 = 0x3ff

	opI32Load, opI64Load, opI64Store = 0x28, 0x29, 0x37
	opI32And, opI32GtS, opI64Xor     = 0x71, 0x4a, 0x85
)

// The globals after the stack pointer, and the functions after the generated one.
const (
	globalJumpsLeft, globalStackIsShort = 1, 2
	callReturns, callUnwinds            = 1, 2
)

// choose returns a number below n, and 0 once the choices are used up.
func (g *generator) choose(n int64) int64 {
	if len(g.choices) == 0 {
		return 0
	}
	choice := int64(g.choices[0]) % n
	g.choices = g.choices[1:]
	return choice
}

func pick[T any](g *generator, options ...T) T { return options[g.choose(int64(len(options)))] }

func (g *generator) emit(code ...instruction) { g.code = append(g.code, code...) }

func generateFunction(choices []byte) []byte {
	g := &generator{choices: choices}
	g.frameSize = pick[int64](g, 0, 8, 64, 200, 1024, 4096)
	g.segments = 1 + g.choose(12)
	g.loops, g.unwinds = g.segments > 1 && g.choose(4) > 0, g.choose(8) > 0

	g.head()
	g.prologue()
	for ; g.segment < g.segments; g.segment++ {
		for range g.choose(6) {
			g.statement()
		}
		g.endSegment()
	}
	if g.loops {
		g.emit(do(wasm.OpEnd))
	}
	g.emit(do(wasm.OpUnreachable))
	if g.unwinds {
		g.emit(do(wasm.OpEnd), with(wasm.OpI32Const, 1))
	}
	const typeI64 = wasm.TypeI32 - 1
	return encode([]byte{2, 1, wasm.TypeI32, registers, typeI64}, append(g.code, do(wasm.OpEnd)))
}

func (g *generator) head() {
	g.emit(reloadSP...)
	if g.unwinds {
		g.emit(do(wasm.OpBlock))
	}
	if g.loops {
		g.emit(do(wasm.OpLoop))
	}
	if g.segments == 1 {
		return
	}
	last := (g.segments - 1) * pcsPerSegment
	table := wasm.AppendU32(nil, uint32(last))
	for pc := range last + 1 {
		table = wasm.AppendU32(table, uint32(pc/pcsPerSegment))
	}
	g.emit(slices.Repeat([]instruction{do(wasm.OpBlock)}, int(g.segments))...)
	g.emit(with(wasm.OpLocalGet, localPC), instruction{op: wasm.OpBrTable, operands: table}, do(wasm.OpEnd))
}

func (g *generator) prologue() {
	if g.unwinds && g.choose(2) == 1 { // morestack, after which the function starts again
		g.inIf([]instruction{with(wasm.OpGlobalGet, globalStackIsShort)}, func() { g.call(callUnwinds, 1) })
	}
	g.moveSP(wasm.OpI32Sub, g.frameSize)
}

func (g *generator) moveSP(op uint16, size int64) {
	if size > 0 {
		g.emit(getSP, with(wasm.OpI32Const, size), do(op), with(wasm.OpLocalTee, localSP), with(wasm.OpGlobalSet, globalSP))
	}
}

func (g *generator) inIf(condition []instruction, body func()) {
	g.emit(append(condition, do(wasm.OpIf))...)
	g.ifs++
	body()
	g.ifs--
	g.emit(do(wasm.OpEnd))
}

// loopLabel is the label of the first block outside the segments' own.
func (g *generator) loopLabel() int64 { return g.segments - 1 - g.segment + g.ifs }

// call writes a call that is resumed at a pc if it unwinds, or cannot be if that is negative.
func (g *generator) call(function, resumeAt int64) {
	g.moveSP(wasm.OpI32Sub, returnAddressSize)
	g.emit(getSP, with(wasm.OpI64Const, resumeAt), with(opI64Store, 0), with(wasm.OpI32Const, 0), with(wasm.OpCall, function))
	g.emit(reloadSP...)
	switch {
	case resumeAt < 0:
		g.emit(do(wasm.OpIf), do(wasm.OpUnreachable), do(wasm.OpEnd))
	case g.loops:
		g.emit(with(wasm.OpBrIf, g.loopLabel()+1))
	default:
		g.emit(with(wasm.OpBrIf, g.loopLabel()))
	}
}

// leave stores the registers, so that a difference in them shows, and returns.
func (g *generator) leave() {
	for i := range int64(registers) {
		g.emit(with(wasm.OpI32Const, 0), with(wasm.OpLocalGet, firstRegister+i), with(opI64Store, 2*heapMask+8*i))
	}
	g.moveSP(wasm.OpI32Add, g.frameSize)
	if g.choose(4) == 3 { // a tail call
		g.emit(with(wasm.OpI32Const, 0), with(wasm.OpCall, callReturns))
		g.emit(reloadSP...)
	} else {
		g.moveSP(wasm.OpI32Add, returnAddressSize)
		g.emit(with(wasm.OpI32Const, 0))
	}
	g.emit(do(wasm.OpReturn))
}

func (g *generator) jumpTo(segment int64) {
	g.emit(with(wasm.OpI32Const, segment*pcsPerSegment), with(wasm.OpLocalSet, localPC), with(wasm.OpBr, g.loopLabel()))
}

// branch jumps on a condition: forward on the data, or back while jumps are left.
func (g *generator) branch() {
	target := 1 + g.choose(g.segments-1)
	if target > g.segment {
		g.condition()
	} else {
		left := with(wasm.OpGlobalGet, globalJumpsLeft)
		g.emit(left, with(wasm.OpI32Const, 1), do(wasm.OpI32Sub), with(wasm.OpGlobalSet, globalJumpsLeft))
		g.emit(left, with(wasm.OpI32Const, 0), do(opI32GtS))
	}
	g.inIf(nil, func() { g.jumpTo(target) })
}

func (g *generator) endSegment() {
	following := g.segments - 1 - g.segment
	if following == 0 {
		g.leave()
		return
	}
	switch choice := g.choose(8); {
	case choice < 2 && g.unwinds:
		g.call(pick[int64](g, callUnwinds, callReturns), (g.segment+1)*pcsPerSegment)
		defer g.clobberRegisters()
	case choice == 2 && g.loops:
		g.jumpTo(g.segment + 1 + g.choose(following))
	case choice == 3 && g.loops && g.segment > 0:
		g.branch()
		g.leave()
	}
	g.emit(do(wasm.OpEnd))
}

// clobberRegisters follows a call that may unwind, across which Go keeps none.
func (g *generator) clobberRegisters() {
	for i := range int64(registers) {
		g.emit(with(wasm.OpI64Const, i), with(wasm.OpLocalSet, firstRegister+i))
	}
}

func (g *generator) statement() {
	switch choice := g.choose(12); {
	case choice < 3:
		g.value(3)
		g.emit(with(wasm.OpLocalSet, firstRegister+g.choose(registers)))
	case choice < 6:
		g.address(2)
		g.value(2)
		g.emit(with(pick[uint16](g, opI64Store, 0x3c, 0x3d, 0x3e), g.choose(64)))
	case choice == 6:
		g.address(1)
		g.emit(with(wasm.OpI32Const, pick[int64](g, 0, 0, 0, 7)), g.size(), instruction{op: opMemoryFill, operands: []byte{0}})
	case choice == 7:
		g.address(1)
		g.address(1)
		g.emit(g.size(), instruction{op: opMemoryCopy, operands: []byte{0, 0}})
	case choice == 8:
		g.call(callReturns, -1)
	case choice == 9 && g.unwinds: // sigpanic
		g.condition()
		g.inIf(nil, func() { g.call(callUnwinds, neverResumed) })
	case g.loops:
		g.branch()
	}
}

func (g *generator) size() instruction {
	return with(wasm.OpI32Const, pick[int64](g, 0, vectorSize, maxCopy-8, maxFill-8)+g.choose(24))
}

// address pushes an i32: a slot of the frame, a place in the heap, or rarely one outside memory.
func (g *generator) address(depth int) {
	switch choice := g.choose(64); {
	case choice == 63:
		g.emit(with(wasm.OpI32Const, memorySize-g.choose(128)))
	case choice%3 == 0:
		g.emit(getSP)
	case choice%3 == 1:
		g.slotAddress()
		g.emit(do(wasm.OpI32WrapI64))
	default:
		g.value(depth - 1)
		g.emit(do(wasm.OpI32WrapI64), with(wasm.OpI32Const, heapMask), do(opI32And))
	}
}

func (g *generator) slotAddress() {
	offset := g.choose(256)*(g.frameSize+64)/256 - 8
	g.emit(getSP, do(wasm.OpI64ExtendI32U), with(wasm.OpI64Const, offset), do(wasm.OpI64Add))
}

// value pushes an i64.
func (g *generator) value(depth int) {
	switch choice := g.choose(8); {
	case choice == 0:
		g.emit(with(wasm.OpLocalGet, firstRegister+g.choose(registers)))
	case choice == 1:
		g.slotAddress()
	case choice == 2 || depth <= 0:
		g.emit(with(wasm.OpI64Const, (g.choose(9)-4)<<pick(g, 0, 0, 7, 31, 32, 61)))
	case choice == 3:
		g.value(depth - 1)
		g.value(depth - 1)
		g.emit(do(pick[uint16](g, wasm.OpI64Add, wasm.OpI64Add+2, opI64Xor)))
	case choice == 4:
		g.comparison(depth - 1)
		g.emit(do(wasm.OpI64ExtendI32U))
	case choice == 5:
		g.value(depth - 1)
		g.value(depth - 1)
		g.comparison(depth - 1)
		g.emit(do(wasm.OpSelect))
	default:
		g.address(depth)
		g.emit(with(pick[uint16](g, opI64Load, 0x30, 0x31, 0x32, 0x33, 0x34, 0x35), g.choose(64)))
	}
}

func (g *generator) condition() { g.comparison(2) }

// comparison pushes an i32 that is 0 or 1.
func (g *generator) comparison(depth int) {
	g.value(depth)
	switch choice := uint16(g.choose(24)); {
	case choice < 10:
		g.value(depth)
		g.emit(do(wasm.OpI64Eqz + 1 + choice))
	case choice < 20:
		g.emit(do(wasm.OpI32WrapI64))
		g.address(depth)
		g.emit(with(opI32Load, 0), do(wasm.OpI32Eq+choice-10))
	default:
		g.emit(do(wasm.OpI64Eqz))
	}
	g.emit(slices.Repeat([]instruction{do(wasm.OpI32Eqz)}, int(g.choose(3)))...)
}
