package gowasm

import (
	"encoding/binary"
	"go/types"
	"slices"
	"strings"
)

const (
	// dataStart leaves the first bytes of memory zero.
	dataStart     = 16
	dataEndGlobal = 0
	pageSize      = 64 << 10
)

// The sections of a module, and the kinds of what it imports and exports.
const (
	sectionType     = 1
	sectionImport   = 2
	sectionFunction = 3
	sectionMemory   = 5
	sectionGlobal   = 6
	sectionExport   = 7
	sectionCode     = 10
	sectionData     = 11

	kindFunction = 0
	kindMemory   = 2
)

// module collects what the exported functions reach. Each list is in the order
// of WebAssembly's indexes.
type module struct {
	declared   map[types.Object]*function
	functions  []*function
	signatures []string
	globals    []types.Object // these follow dataEndGlobal
	data       []byte
	addresses  map[string]int
	err        error
}

// indexIn returns the place of item in a list, to which it adds it if need be.
func indexIn[T comparable](list *[]T, item T) int {
	i := slices.Index(*list, item)
	if i < 0 {
		i, *list = len(*list), append(*list, item)
	}
	return i
}

func (m *module) address(text string) int {
	if m.addresses[text] == 0 {
		m.addresses[text] = dataStart + len(m.data)
		m.data = append(m.data, text...)
	}
	return m.addresses[text]
}

func link(all []*function) ([]byte, error) {
	m := &module{declared: map[types.Object]*function{}, addresses: map[string]int{}}
	var imports, exports, functions, bodies [][]byte
	for _, f := range all {
		m.declared[f.info.Defs[f.Name]] = f
		if names, ok := f.directive("import"); ok {
			from, name, _ := strings.Cut(names, " ")
			m.functions = append(m.functions, f)
			imports = append(imports, indexed(slices.Concat(sized(from), sized(name)), kindFunction, m.signature(f)))
		}
	}
	for _, f := range all {
		if name, ok := f.directive("export"); ok {
			exports = append(exports, indexed(sized(name), kindFunction, indexIn(&m.functions, f)))
		}
	}
	for i := len(imports); i < len(m.functions); i++ { // the list grows as calls are compiled
		functions = append(functions, unsigned(nil, m.signature(m.functions[i])))
		bodies = append(bodies, sized(m.compile(m.functions[i])))
	}

	var signatures [][]byte
	for _, signature := range m.signatures {
		signatures = append(signatures, []byte(signature))
	}
	end := dataStart + len(m.data)
	globals := [][]byte{append(signed([]byte{typeI32, 0, opI32Const}, int64(end)), opEnd)}
	for _, global := range m.globals {
		c := classOf(global.Type())
		globals = append(globals, append(zero([]byte{c.valueType(), 1}, c), opEnd))
	}
	return slices.Concat(
		[]byte("\x00asm\x01\x00\x00\x00"),
		section(sectionType, signatures...),
		section(sectionImport, imports...),
		section(sectionFunction, functions...),
		section(sectionMemory, indexed(nil, 0, end/pageSize+1)),
		section(sectionGlobal, globals...),
		section(sectionExport, append(exports, indexed(sized("memory"), kindMemory, 0))...),
		section(sectionCode, bodies...),
		section(sectionData, append([]byte{0, opI32Const, dataStart, opEnd}, sized(m.data)...)),
	), m.err
}

func (m *module) signature(f *function) int {
	code := []byte{typeFunc}
	for _, list := range []*types.Tuple{f.signature().Params(), f.signature().Results()} {
		code = unsigned(code, list.Len())
		for v := range list.Variables() {
			code = append(code, classOf(v.Type()).valueType())
		}
	}
	return indexIn(&m.signatures, string(code))
}

func classOf(t types.Type) class {
	if basic, ok := t.Underlying().(*types.Basic); ok {
		return classes[basic.Kind()]
	}
	return signed32 // no expression of such a type compiles
}

func section(id byte, items ...[]byte) []byte {
	return append([]byte{id}, sized(append(unsigned(nil, len(items)), slices.Concat(items...)...))...)
}

func sized[T string | []byte](content T) []byte {
	return append(unsigned(nil, len(content)), content...)
}

func indexed(dst []byte, op byte, index int) []byte { return unsigned(append(dst, op), index) }

func unsigned(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func signed(dst []byte, n int64) []byte {
	for ; n < -64 || n >= 64; n >>= 7 {
		dst = append(dst, byte(n)|0x80)
	}
	return append(dst, byte(n)&0x7f)
}

// number appends a constant, given by its bits.
func number(dst []byte, c class, bits uint64) []byte {
	switch c.valueType() {
	case typeF64:
		return binary.LittleEndian.AppendUint64(append(dst, opF64Const), bits)
	case typeI64:
		return signed(append(dst, opI64Const), int64(bits))
	}
	return signed(append(dst, opI32Const), int64(int32(bits)))
}

func zero(dst []byte, c class) []byte { return number(dst, c, 0) }
