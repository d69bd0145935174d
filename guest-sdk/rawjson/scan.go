package rawjson

import "math/bits"

// byteAt returns 0 past the end, which no rule of JSON accepts.
func byteAt(text []byte, at int) byte {
	if uint(at) < uint(len(text)) {
		return text[at]
	}
	return 0
}

func skipSpace(text []byte, at int) int {
	const spaces = 1<<' ' | 1<<'\n' | 1<<'\r' | 1<<'\t'
	for uint64(spaces)>>byteAt(text, at)&1 != 0 {
		at++
	}
	return at
}

// skipPlain finds the next quote, backslash or control character. It looks at
// eight bytes at once, since each round of a loop is costly in the sandbox.
func skipPlain(text []byte, at int) int {
	const ones, signs = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(text); at += 8 {
		b := text[at : at+8 : at+8]
		word := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		found := ((word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones) | (word - ones*' ')) &^ word & signs
		if found != 0 {
			return at + bits.TrailingZeros64(found)>>3
		}
	}
	for at < len(text) && text[at] != '"' && text[at] != '\\' && text[at] >= ' ' {
		at++
	}
	return at
}

// The rest of this file walks text that is known to be valid.

func skipString(text []byte, at int) int {
	for at = skipPlain(text, at+1); text[at] != '"'; {
		at = skipPlain(text, at+2)
	}
	return at + 1
}

func skipValue(text []byte, at int) int {
	if first := text[at]; first != '{' && first != '[' {
		end, _ := checkScalar(text, at)
		return end
	}
	for depth := 0; ; at++ {
		switch text[at] {
		case '"':
			at = skipString(text, at) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return at + 1
			}
		}
	}
}

// cursor walks the children of an object or an array. After next it stands at a
// child's value, and its user moves it to that value's end.
type cursor struct {
	text     []byte
	at       int
	isObject bool

	index int
	name  []byte // with its quotes
	start int    // of the child with its name
	last  int    // the end of the child before, or of the opening bracket
}

func enter(text []byte, at int) cursor {
	return cursor{text: text, at: at + 1, isObject: text[at] == '{', index: -1}
}

// next reports whether there is another child. If not, it leaves the container.
func (c *cursor) next() bool {
	text := c.text
	c.last = c.at
	at := skipSpace(text, c.at)
	switch text[at] {
	case '}', ']':
		c.at = at + 1
		return false
	case ',':
		at = skipSpace(text, at+1)
	}
	c.index, c.start = c.index+1, at
	if c.isObject {
		end := skipString(text, at)
		c.name, at = text[at:end], skipSpace(text, skipSpace(text, end)+1)
	}
	c.at = at
	return true
}

func (c *cursor) skip() { c.at = skipValue(c.text, c.at) }

func (c *cursor) take() Value {
	start := c.at
	c.skip()
	return Value{c.text[start:c.at:c.at]}
}
