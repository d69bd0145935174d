package rawjson

// The functions here check the grammar of RFC 8259. Each returns where its part
// ends, or else where the mistake is.

// checkValue keeps its own stack, so that no nesting can overflow the sandbox's.
func checkValue(text []byte, at int) (end int, ok bool) {
	closers := make([]byte, 0, 32)
	for {
		if len(closers) > 0 && closers[len(closers)-1] == '}' {
			if at, ok = checkName(text, at); !ok {
				return at, false
			}
		}
		if first := byteAt(text, at); first == '{' || first == '[' {
			closers = append(closers, first+('}'-'{'))
			if at = skipSpace(text, at+1); byteAt(text, at) != closers[len(closers)-1] {
				continue
			}
		} else if at, ok = checkScalar(text, at); !ok {
			return at, false
		}
		for {
			if len(closers) == 0 {
				return at, true
			}
			if at = skipSpace(text, at); byteAt(text, at) != closers[len(closers)-1] {
				break
			}
			closers, at = closers[:len(closers)-1], at+1
		}
		if byteAt(text, at) != ',' {
			return at, false
		}
		at = skipSpace(text, at+1)
	}
}

// checkName goes on to the start of the member's value.
func checkName(text []byte, at int) (end int, ok bool) {
	if byteAt(text, at) != '"' {
		return at, false
	}
	if at, ok = checkString(text, at); !ok {
		return at, false
	}
	if at = skipSpace(text, at); byteAt(text, at) != ':' {
		return at, false
	}
	return skipSpace(text, at+1), true
}

func checkScalar(text []byte, at int) (end int, ok bool) {
	var word string
	switch byteAt(text, at) {
	case '"':
		return checkString(text, at)
	case 't':
		word = "true"
	case 'f':
		word = "false"
	case 'n':
		word = "null"
	default:
		return checkNumber(text, at)
	}
	if end = at + len(word); end > len(text) || string(text[at:end]) != word {
		return at, false
	}
	return end, true
}

func checkString(text []byte, at int) (end int, ok bool) {
	for at++; ; {
		at = skipPlain(text, at)
		switch byteAt(text, at) {
		case '"':
			return at + 1, true
		case '\\':
			_, size := readEscape(text[at:])
			if size == 0 {
				return at, false
			}
			at += size
		default:
			return at, false
		}
	}
}

func checkNumber(text []byte, at int) (end int, ok bool) {
	if byteAt(text, at) == '-' {
		at++
	}
	if byteAt(text, at) == '0' {
		at, ok = at+1, true
	} else {
		at, ok = checkDigits(text, at)
	}
	if ok && byteAt(text, at) == '.' {
		at, ok = checkDigits(text, at+1)
	}
	if ok && byteAt(text, at)|0x20 == 'e' {
		if at++; byteAt(text, at) == '+' || byteAt(text, at) == '-' {
			at++
		}
		at, ok = checkDigits(text, at)
	}
	return at, ok
}

func checkDigits(text []byte, start int) (end int, ok bool) {
	for end = start; byteAt(text, end)-'0' <= 9; {
		end++
	}
	return end, end > start
}
