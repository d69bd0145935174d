package runtime

// All strings are valid UTF-8.

func byteAt(text Value, i int) int { return load8(address(text) + i) }

func part(text Value, start, end int) Value {
	return newValue(kindString, address(text)+start, end-start)
}

// lowBytes is a mask for up to seven bytes.
func lowBytes(count int) uint64 { return 1<<(count*8) - 1 }

// sameText takes at least one string.
func sameText(a, b Value) bool {
	return int(a) == int(b) && sameBytes(address(a), address(b), Size(a))
}

func sameBytes(a, b, size int) bool {
	for ; size >= 8; size -= 8 {
		if load64(a) != load64(b) {
			return false
		}
		a, b = a+8, b+8
	}
	return (load64(a)^load64(b))&lowBytes(size) == 0
}

func compareText(a, b Value) int {
	for i := 0; i < Size(a) && i < Size(b); i += 8 {
		if different := load64(address(a)+i) ^ load64(address(b)+i); different != 0 {
			if i += int(trailingZeros(different) >> 3); i < Size(a) && i < Size(b) {
				return byteAt(a, i) - byteAt(b, i)
			}
		}
	}
	return Size(a) - Size(b)
}

func startsCharacter(c int) bool { return c&0xc0 != 0x80 }

func characters(text Value) int {
	n := 0
	for i := range Size(text) {
		if startsCharacter(byteAt(text, i)) {
			n++
		}
	}
	return n
}

// offset returns where character n starts, or the end.
func offset(text Value, n int) int {
	for i := range Size(text) {
		if startsCharacter(byteAt(text, i)) {
			if n--; n < 0 {
				return i
			}
		}
	}
	return Size(text)
}

func hasAt(text, wanted Value, i int) bool {
	return i >= 0 && i+Size(wanted) <= Size(text) && sameBytes(address(text)+i, address(wanted), Size(wanted))
}

// search returns the first place of wanted at or after from, or -1.
func search(text, wanted Value, from int) int {
	if Size(wanted) == 0 {
		return from
	}
	first := byteAt(wanted, 0)
	for i := from; i < Size(text); i++ {
		if byteAt(text, i) == first && hasAt(text, wanted, i) {
			return i
		}
	}
	return -1
}

// ByteLength is utf8bytelength.
func ByteLength(text Value) Value {
	if !IsString(text) {
		return Failed
	}
	return count(Size(text))
}

// StartsWith is startswith.
func StartsWith(text, start Value) Value {
	if !both(text, start, kindString) {
		return Failed
	}
	return Bool(hasAt(text, start, 0))
}

// EndsWith is endswith.
func EndsWith(text, end Value) Value {
	if !both(text, end, kindString) {
		return Failed
	}
	return Bool(hasAt(text, end, Size(text)-Size(end)))
}

// TrimStart is ltrimstr.
func TrimStart(text, start Value) Value {
	if StartsWith(text, start) != True {
		return text
	}
	return part(text, Size(start), Size(text))
}

// TrimEnd is rtrimstr.
func TrimEnd(text, end Value) Value {
	if EndsWith(text, end) != True {
		return text
	}
	return part(text, 0, Size(text)-Size(end))
}

// Split is split with one argument.
func Split(text, separator Value) Value {
	if !both(text, separator, kindString) {
		return Failed
	}
	parts := EmptyArray
	if Size(separator) == 0 {
		for Size(text) > 0 {
			end := offset(text, 1)
			parts, text = Push(parts, part(text, 0, end)), part(text, end, Size(text))
		}
	}
	if Size(text) == 0 {
		return parts
	}
	start := 0
	for end := search(text, separator, 0); end >= 0; end = search(text, separator, start) {
		parts, start = Push(parts, part(text, start, end)), end+Size(separator)
	}
	return Push(parts, part(text, start, Size(text)))
}

// Join is join.
func Join(v, separator Value) Value {
	if !IsContainer(v) {
		return Failed
	}
	if !IsString(separator) {
		GiveUp()
	}
	start := top
	for i := range Size(v) {
		element := Element(v, i)
		if IsContainer(element) {
			return Failed
		}
		if i > 0 {
			writeText(separator)
		}
		if element != Null {
			Interpolate(element)
		}
	}
	return TextFrom(start)
}

// Downcase is ascii_downcase.
func Downcase(text Value) Value { return changeCase(text, 'A') }

// Upcase is ascii_upcase.
func Upcase(text Value) Value { return changeCase(text, 'a') }

func changeCase(text Value, firstLetter int) Value {
	if !IsString(text) {
		return Failed
	}
	at := allocate(Size(text))
	for i := range Size(text) {
		c := byteAt(text, i)
		if uint(c-firstLetter) < 26 {
			c ^= 'a' - 'A'
		}
		store8(at+i, c)
	}
	return TextFrom(at)
}

// Indices is indices.
func Indices(v, wanted Value) Value {
	found := EmptyArray
	switch {
	case v == Null:
		return Null
	case both(v, wanted, kindString):
		before, counted := 0, 0
		for i := search(v, wanted, 0); i >= 0 && Size(wanted) > 0; i = search(v, wanted, i+1) {
			before, counted = before+characters(part(v, counted, i)), i
			found = Push(found, count(before))
		}
	case kind(v) == kindArray:
		if kind(wanted) != kindArray {
			wanted = Push(EmptyArray, wanted)
		}
		for i := 0; i+Size(wanted) <= Size(v) && Size(wanted) > 0; i++ {
			if Equal(newValue(kindArray, itemAt(v, i), Size(wanted)), wanted) {
				found = Push(found, count(i))
			}
		}
	default:
		return Failed
	}
	return found
}
