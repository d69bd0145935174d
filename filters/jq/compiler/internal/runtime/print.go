package runtime

import "github.com/sluice/sluice/filters/jq/internal/wire"

// maxDepth is how deep a value may be that is printed here.
const maxDepth = 2000

// Mark returns where text that is written from now on starts.
func Mark() int { return top }

// TextFrom returns what was written since a [Mark].
func TextFrom(start int) Value {
	if top-start > maxSize {
		GiveUp()
	}
	return newValue(kindString, start, top-start)
}

// copyBytes may write a few bytes past the end, so there must be nothing there.
func copyBytes(to, from, size int) {
	if size > 64 { // below this, the instruction costs more than a loop
		move(to, from, size)
		return
	}
	for i := 0; i < size; i += 8 {
		store64(to+i, load64(from+i))
	}
}

func writeText(text Value) {
	reserve(Size(text))
	if Size(text) <= slack {
		store64(top, load64(address(text)))
		store64(top+8, load64(address(text)+8))
	} else {
		copyBytes(top, address(text), Size(text))
	}
	top += Size(text)
}

//wasm:inline
func writeByte(c int) {
	reserve(1)
	store8(top, c)
	top++
}

// Interpolate writes a string as it is, and anything else as JSON.
func Interpolate(v Value) {
	if IsString(v) {
		writeText(v)
	} else {
		writeJSON(v, 0)
	}
}

// ToString is tostring.
func ToString(v Value) Value {
	if IsString(v) {
		return v
	}
	return ToJSON(v)
}

// ToJSON is tojson.
func ToJSON(v Value) Value {
	start := top
	writeJSON(v, 0)
	return TextFrom(start)
}

func writeJSON(v Value, depth int) {
	switch kind(v) {
	case kindSealed, kindDigits:
		writeText(v)
	case kindString:
		writeString(v)
	case kindInt:
		writeInteger(integer(v))
	case kindObject, kindArray:
		writeContainer(v, depth)
	case kindNull:
		writeText(Text("null"))
	case kindTrue:
		writeText(Text("true"))
	case kindFalse:
		writeText(Text("false"))
	case kindFloat:
		writeFloat(v)
	default:
		GiveUp()
	}
}

// opener is the bracket that v starts with. The closing one is two further on.
func opener(v Value) int { return '[' + (kind(v)-kindArray)*('{'-'[') }

func writeContainer(v Value, depth int) {
	if depth > maxDepth {
		GiveUp()
	}
	writeByte(opener(v))
	for i := range Size(v) {
		if i > 0 {
			writeByte(',')
		}
		element := Element(v, i)
		if kind(element) == kindMembers {
			writeText(element)
			continue
		}
		if kind(v) == kindObject {
			writeString(key(v, i))
			writeByte(':')
		}
		writeJSON(element, depth+1)
	}
	writeByte(opener(v) + 2)
}

func writeInteger(n int64) {
	if n < 0 {
		writeByte('-')
		n = -n
	}
	digits := 1
	for power := int64(10); power <= n; power *= 10 {
		digits++
	}
	at := allocate(digits)
	for digits--; digits >= 0; digits-- {
		store8(at+digits, '0'+int(n%10))
		n /= 10
	}
}

func writeFloat(v Value) {
	if f := float(v); f == floor(f) && f != 0 && abs(f) < exactLimit {
		writeInteger(int64(f))
		return
	}
	start := top
	text := CallHost(wire.FormatFloat, v)
	move(start, address(text), Size(text))
	top = start + Size(text)
}

// writeString copies eight bytes at a time, up to each that needs an escape.
func writeString(text Value) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	reserve(Size(text) + 2)
	store8(top, '"')
	to := top + 1
	for from, end := address(text), address(text)+Size(text); from < end; {
		word := load64(from)
		store64(to, word)
		special := (word - ones*' ') | (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones) | (word ^ ones*0x7f - ones)
		plain := int(trailingZeros(special&(word^highs)&highs) >> 3)
		if plain >= end-from {
			to += end - from
			break
		}
		from, to = from+plain, to+plain
		if plain < 8 {
			top = to
			writeEscape(load8(from))
			reserve(end - from)
			from, to = from+1, top
		}
	}
	store8(to, '"')
	top = to + 1
}

func writeEscape(c int) {
	const short, letters = "\"\\\n\t\r\b\f", `"\ntrbf`
	for i := range len(short) {
		if int(short[i]) == c {
			writeByte('\\')
			writeByte(int(letters[i]))
			return
		}
	}
	writeCodeUnit(c)
}

func writeCodeUnit(unit int) {
	writeText(Text(`\u`))
	for shift := 12; shift >= 0; shift -= 4 {
		writeByte(int("0123456789abcdef"[unit>>shift&15]))
	}
}

// Indented returns v as JSON over several lines.
func Indented(v Value) Value {
	start := top
	writeIndented(v, 0)
	return TextFrom(start)
}

func writeIndented(v Value, depth int) {
	if !IsContainer(v) || Size(v) == 0 || depth > maxDepth {
		writeJSON(v, depth)
		return
	}
	writeByte(opener(v))
	for i := range Size(v) {
		if i > 0 {
			writeByte(',')
		}
		writeLineBreak(depth + 1)
		if kind(v) == kindObject {
			writeString(key(v, i))
			writeText(Text(": "))
		}
		writeIndented(Element(v, i), depth+1)
	}
	writeLineBreak(depth)
	writeByte(opener(v) + 2)
}

func writeLineBreak(depth int) {
	writeByte('\n')
	fill(allocate(2*depth), ' ', 2*depth)
}

// ASCII returns JSON text with all other characters escaped.
func ASCII(text Value) Value {
	start := top
	for i := 0; i < Size(text); {
		c := byteAt(text, i)
		if i++; c < 0x80 {
			writeByte(c)
			continue
		}
		lead := 0x40 // the highest bit that may still belong to the first byte's mark
		for ; i < Size(text) && !startsCharacter(byteAt(text, i)); i++ {
			c, lead = c<<6|byteAt(text, i)&0x3f, lead<<5
		}
		if c &= lead - 1; c > 0xffff {
			writeCodeUnit(0xd800 + (c-0x10000)>>10)
			c = 0xdc00 + c&0x3ff
		}
		writeCodeUnit(c)
	}
	return TextFrom(start)
}

// SortKeys returns v with the keys of all its objects sorted.
func SortKeys(v Value, depth int) Value {
	if !IsContainer(v) || depth > maxDepth {
		return v
	}
	sorted, keys := clone(v, 0), Keys(v)
	for i := range Size(v) {
		store(elementAt(sorted, i), SortKeys(Index(v, item(keys, i)), depth+1))
		if kind(v) == kindObject {
			store(elementAt(sorted, i)-8, item(keys, i))
		}
	}
	return sorted
}
