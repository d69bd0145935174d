package meter

const (
	typeI32       = 0x7f
	typeV128      = 0x7b
	typeFuncRef   = 0x70
	typeExternRef = 0x6f
	typeFunc      = 0x60
	typeEmpty     = 0x40
)

const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableGet     = 0x25
	opTableSet     = 0x26
	opFirstAccess  = 0x28 // loads and stores
	opLastAccess   = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opI32Eqz       = 0x45 // the first numeric instruction
	opI32LtS       = 0x48
	opI32Sub       = 0x6b
	opI32ShrU      = 0x76
	opLastNumeric  = 0xc4
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2
	opMisc         = 0xfc
	opVector       = 0xfd
)

// The instructions that follow opMisc. Those below miscMemoryInit are conversions.
const (
	miscMemoryInit = 8 + iota
	miscDataDrop
	miscMemoryCopy
	miscMemoryFill
	miscTableInit
	miscElemDrop
	miscTableCopy
	miscTableGrow
	miscTableSize
	miscTableFill
)

// skipOperands passes over the operands of an instruction that is copied as it
// is. An instruction that it does not know could hide a branch, so it fails.
func (r *reader) skipOperands(op byte) {
	switch op {
	case opUnreachable, opNop, opReturn, opDrop, opSelect, opRefIsNull:
	case opLocalGet, opLocalSet, opLocalTee, opTableGet, opTableSet:
		r.u32()
	case opCallIndirect:
		r.u32()
		r.u32()
	case opSelectTyped:
		r.expect(1)
		r.valueType()
	case opMemorySize, opMemoryGrow:
		r.expect(0)
	case opI32Const, opI64Const:
		r.signed()
	case opF32Const:
		r.take(4)
	case opF64Const:
		r.take(8)
	case opRefNull:
		r.valueType()
	case opVector:
		r.skipVectorOperands(r.subOpcode())
	default:
		if op >= opFirstAccess && op <= opLastAccess {
			r.skipAccess()
		} else if op < opI32Eqz || op > opLastNumeric {
			r.fail("it uses instruction %#x, which is not in WebAssembly 2.0", op)
		}
	}
}

func (r *reader) skipMiscOperands(op byte) {
	switch op {
	case miscMemoryInit:
		r.u32()
		r.expect(0)
	case miscMemoryCopy:
		r.expect(0)
		r.expect(0)
	case miscMemoryFill:
		r.expect(0)
	case miscTableInit, miscTableCopy:
		r.u32()
		r.u32()
	case miscDataDrop, miscElemDrop, miscTableGrow, miscTableSize, miscTableFill:
		r.u32()
	default:
		if op > miscTableFill {
			r.fail("it uses instruction 0xfc %#x, which is not in WebAssembly 2.0", op)
		}
	}
}

func (r *reader) skipVectorOperands(op byte) {
	switch {
	case op <= 11, op == 92, op == 93: // loads and stores
		r.skipAccess()
	case op <= 13: // const and shuffle
		r.take(16)
	case op >= 21 && op <= 34: // extract and replace a lane
		r.byte()
	case op >= 84 && op <= 91: // load and store a lane
		r.skipAccess()
		r.byte()
	}
}

// subOpcode reads the number after a prefix. It must be in its shortest form:
// wazero looks at the first byte only, and would take a padded one for another
// instruction than we do.
func (r *reader) subOpcode() byte {
	op := r.byte()
	if op >= 0x80 {
		r.expect(1)
	}
	return op
}

func (r *reader) skipAccess() {
	r.u32() // alignment
	r.u32() // offset
}

func (r *reader) skipBlockType() {
	mark := r.rest
	if r.signed() < 0 && mark[0] != typeEmpty && !isValueType(mark[0]) {
		r.fail("it uses block type %#x, which is not in WebAssembly 2.0", mark[0])
	}
}

func (r *reader) expect(want byte) {
	if !r.accept(want) {
		r.fail("it is malformed, or uses more than WebAssembly 2.0")
	}
}
