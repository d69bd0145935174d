package gowasm

import (
	"go/token"
	"go/types"
)

// The codes of WebAssembly's binary format.
const (
	opUnreachable = 0x00
	opBlock       = 0x02
	opLoop        = 0x03
	opIf          = 0x04
	opElse        = 0x05
	opEnd         = 0x0b
	opBr          = 0x0c
	opBrIf        = 0x0d
	opReturn      = 0x0f
	opCall        = 0x10
	opDrop        = 0x1a
	opLocalGet    = 0x20
	opLocalSet    = 0x21
	opGlobalGet   = 0x23
	opGlobalSet   = 0x24
	opI32Load8U   = 0x2d
	opI32Const    = 0x41
	opI64Const    = 0x42
	opF64Const    = 0x44
	opI32Eqz      = 0x45
	opI32Add      = 0x6a
	opI64ShrU     = 0x88
	opF64Neg      = 0x9a
	opI32WrapI64  = 0xa7

	typeEmpty = 0x40
	typeFunc  = 0x60
	typeF64   = 0x7c
	typeI64   = 0x7e
	typeI32   = 0x7f
)

// class is a Go type as the machine treats it.
type class int

const (
	signed32 class = iota
	unsigned32
	signed64
	unsigned64 // also a string: its address in the high half, its length in the low
	float
)

var classes = map[types.BasicKind]class{
	types.Bool: signed32, types.UntypedBool: signed32, types.Int: signed32, types.Int32: signed32, types.UntypedInt: signed32,
	types.Uint: unsigned32, types.Uint8: unsigned32, types.Int64: signed64, types.Uint64: unsigned64,
	types.String: unsigned64, types.UntypedString: unsigned64, types.Float64: float,
}

func (c class) valueType() byte { return [...]byte{typeI32, typeI32, typeI64, typeI64, typeF64}[c] }

// operators gives each binary operator's code for each class.
var operators = map[token.Token][5]byte{
	token.EQL: {0x46, 0x46, 0x51, 0x51, 0x61},
	token.NEQ: {0x47, 0x47, 0x52, 0x52, 0x62},
	token.LSS: {0x48, 0x49, 0x53, 0x54, 0x63},
	token.GTR: {0x4a, 0x4b, 0x55, 0x56, 0x64},
	token.LEQ: {0x4c, 0x4d, 0x57, 0x58, 0x65},
	token.GEQ: {0x4e, 0x4f, 0x59, 0x5a, 0x66},
	token.ADD: {0x6a, 0x6a, 0x7c, 0x7c, 0xa0},
	token.SUB: {0x6b, 0x6b, 0x7d, 0x7d, 0xa1},
	token.MUL: {0x6c, 0x6c, 0x7e, 0x7e, 0xa2},
	token.QUO: {0x6d, 0x6e, 0x7f, 0x80, 0xa3},
	token.REM: {0x6f, 0x70, 0x81, 0x82},
	token.AND: {0x71, 0x71, 0x83, 0x83},
	token.OR:  {0x72, 0x72, 0x84, 0x84},
	token.XOR: {0x73, 0x73, 0x85, 0x85},
	token.SHL: {0x74, 0x74, 0x86, 0x86},
	token.SHR: {0x75, 0x76, 0x87, 0x88},
}

// conversions gives the code from one class to another, or 0 if none is needed.
// A float that is out of an integer's range traps.
var conversions = [5][5]byte{
	signed32:   {0, 0, 0xac, 0xac, 0xb7},
	unsigned32: {0, 0, 0xad, 0xad, 0xb8},
	signed64:   {opI32WrapI64, opI32WrapI64, 0, 0, 0xb9},
	unsigned64: {opI32WrapI64, opI32WrapI64, 0, 0, 0xba},
	float:      {0xaa, 0xab, 0xb0, 0xb1, 0},
}

// instructions are what //wasm:instruction can name. Two are our own: the
// address of a string, and the first address after all strings.
var instructions = map[string][]byte{
	"unreachable":    {opUnreachable},
	"nop":            {0x01},
	"i32.load":       {0x28, 0, 0},
	"i64.load":       {0x29, 0, 0},
	"f64.load":       {0x2b, 0, 0},
	"i32.load8_u":    {opI32Load8U, 0, 0},
	"i32.store":      {0x36, 0, 0},
	"i64.store":      {0x37, 0, 0},
	"f64.store":      {0x39, 0, 0},
	"i32.store8":     {0x3a, 0, 0},
	"memory.size":    {0x3f, 0},
	"memory.grow":    {0x40, 0},
	"memory.copy":    {0xfc, 10, 0, 0},
	"memory.fill":    {0xfc, 11, 0},
	"i64.ctz":        {0x7a},
	"f64.abs":        {0x99},
	"f64.ceil":       {0x9b},
	"f64.floor":      {0x9c},
	"f64.trunc":      {0x9d},
	"f64.copysign":   {0xa6},
	"string.address": {opI64Const, 32, opI64ShrU, opI32WrapI64},
	"data.end":       {opGlobalGet, dataEndGlobal},
}
