// Package quote writes JSON strings. It may import budget.
//
// A REST reply reaches the client as one string, so quoting is the main cost of
// a large one. Such a reply is mostly JSON, with a quote every few bytes, and
// general encoders are slow on that because they branch at each.
package quote

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/mcp/budget"
)

const (
	// blockSize is how many bytes are written at a time. Twice that must fit in a byte.
	blockSize = 64
	// longEscape stands for the size of a pair in which a byte is written as \u00XX.
	longEscape = 0x80
)

// pairs has each pair of bytes as a JSON string spells it, in two to four bytes.
type pairs struct {
	spelling [1 << 16]uint32
	size     [1 << 16]uint8
}

var allPairs = sync.OnceValue(func() *pairs {
	var single [256][]byte
	for b := range single {
		single[b] = []byte{byte(b)}
		if b < utf8.RuneSelf {
			quoted, _ := jsontext.AppendQuote(nil, single[b]) // it is valid UTF-8
			single[b] = quoted[1 : len(quoted)-1]
		}
	}
	table := new(pairs)
	for pair := range table.size {
		first, second := single[pair&0xff], single[pair>>8]
		if len(first) > 2 || len(second) > 2 {
			table.size[pair] = longEscape
			continue
		}
		var spelling [4]byte
		table.size[pair] = uint8(len(append(append(spelling[:0], first...), second...)))
		table.spelling[pair] = binary.LittleEndian.Uint32(spelling[:])
	}
	return table
})

// Append appends text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func Append[Text ~string | ~[]byte](dst []byte, text Text) []byte {
	if len(text) >= blockSize {
		// A string and a slice both begin with their pointer and length.
		view := *(*string)(unsafe.Pointer(&text))
		if quoted, ok := appendLong(dst, unsafe.Slice(unsafe.StringData(view), len(view))); ok {
			return quoted
		}
	}
	for i := range len(text) {
		if b := text[i]; b < ' ' || b == '"' || b == '\\' || b >= utf8.RuneSelf {
			dst, _ = jsontext.AppendQuote(dst, text) // its only error reports that replacement
			return dst
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}

// appendLong gives up on text that is not UTF-8 or has a rare control character.
func appendLong(dst, text []byte) (quoted []byte, ok bool) {
	if !utf8.Valid(text) {
		return nil, false
	}
	table := allPairs()
	dst = append(budget.Grow(dst, len(text)+len(text)/4), '"')
	for len(text) > 0 {
		block, padding := text, max(blockSize-len(text), 0)
		if padding > 0 {
			block = append(append(make([]byte, 0, blockSize), text...), spaces[:padding]...)
		}
		dst = slices.Grow(dst, len(output{}))
		size, ok := table.quote((*output)(dst[len(dst):cap(dst)]), (*[blockSize]byte)(block))
		if !ok {
			return nil, false
		}
		dst, text = dst[:len(dst)+size-padding], text[blockSize-padding:]
	}
	return append(dst, '"'), true
}

var spaces = strings.Repeat(" ", blockSize)

// output has room for four bytes at any index that is a byte, so that writing needs no bounds check.
type output [259]byte

// quote writes four bytes for each pair in the block, and moves on by as many
// as count. So it has no branch that depends on the text.
func (p *pairs) quote(out *output, block *[blockSize]byte) (size int, ok bool) {
	var at, seen uint8
	put := func(two []byte) {
		pair := binary.LittleEndian.Uint16(two)
		binary.LittleEndian.PutUint32(out[at:], p.spelling[pair])
		size := p.size[pair]
		at, seen = at+size, seen|size
	}
	for i := 0; i < blockSize; i += 16 {
		part := (*[16]byte)(block[i:])
		put(part[0:])
		put(part[2:])
		put(part[4:])
		put(part[6:])
		put(part[8:])
		put(part[10:])
		put(part[12:])
		put(part[14:])
	}
	return int(at), seen&longEscape == 0
}
