package meter

import (
	"encoding/binary"
	"fmt"
	"math"
)

// reader walks Wasm's binary format. The first error sticks and empties the
// reader, so loops end and callers look at err once.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
	r.rest = nil
}

func (r *reader) more() bool { return len(r.rest) > 0 }

// since returns what was read since rest was mark.
func (r *reader) since(mark []byte) []byte { return mark[:len(mark)-len(r.rest)] }

func (r *reader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		r.fail("it is cut short")
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

// accept reads the next byte if it is want.
func (r *reader) accept(want byte) bool {
	found := r.more() && r.rest[0] == want
	if found {
		r.rest = r.rest[1:]
	}
	return found
}

func (r *reader) u32() uint32 {
	value, size := binary.Uvarint(r.rest)
	if size <= 0 || size > binary.MaxVarintLen32 || value > math.MaxUint32 {
		r.fail("it has a malformed number")
		return 0
	}
	r.rest = r.rest[size:]
	return uint32(value)
}

func (r *reader) signed() int64 {
	var value int64
	for shift := 0; shift < 70; shift += 7 {
		b := r.byte()
		if b < 0x80 {
			return value | int64(int8(b<<1)>>1)<<shift
		}
		value |= int64(b&0x7f) << shift
	}
	r.fail("it has a malformed number")
	return 0
}

// count reads a vector's length. Decoders allocate by it, so it may not promise
// more items than there are bytes.
func (r *reader) count() uint32 {
	n := r.u32()
	if uint64(n) > uint64(len(r.rest)) {
		r.fail("it is cut short")
		return 0
	}
	return n
}

func (r *reader) sized() []byte { return r.take(r.u32()) }

func (r *reader) valueType() {
	if t := r.byte(); !isValueType(t) {
		r.fail("it uses type %#x, which is not in WebAssembly 2.0", t)
	}
}

func isValueType(t byte) bool {
	return t >= typeV128 && t <= typeI32 || t == typeFuncRef || t == typeExternRef
}

func appendU32(dst []byte, value uint32) []byte {
	return binary.AppendUvarint(dst, uint64(value))
}

// appendIndexed appends an instruction whose one operand is an index.
func appendIndexed(dst []byte, op byte, index uint32) []byte {
	return appendU32(append(dst, op), index)
}

func appendSized(dst, content []byte) []byte {
	return append(appendU32(dst, uint32(len(content))), content...)
}
