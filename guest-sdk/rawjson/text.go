package rawjson

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The letters that may follow a backslash, and what each stands for.
const escapeLetters, escapedBytes = `"\/bfnrt`, "\"\\/\b\f\n\r\t"

// readEscape reads the escape that text starts with. The size is 0 if there is none.
func readEscape(text []byte) (r rune, size int) {
	if byteAt(text, 0) != '\\' {
		return 0, 0
	}
	if i := strings.IndexByte(escapeLetters, byteAt(text, 1)); i >= 0 {
		return rune(escapedBytes[i]), 2
	}
	if len(text) < 6 || text[1] != 'u' {
		return 0, 0
	}
	code, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	if err != nil {
		return 0, 0
	}
	return rune(code), 6
}

// unquote returns the content of a valid string. Half a surrogate pair becomes U+FFFD.
func unquote(quoted []byte) []byte {
	rest := quoted[1 : len(quoted)-1]
	var content []byte
	for {
		plain := bytes.IndexByte(rest, '\\')
		if plain < 0 && content == nil {
			return rest
		} else if plain < 0 {
			return append(content, rest...)
		}
		r, size := readEscape(rest[plain:])
		content, rest = append(content, rest[:plain]...), rest[plain+size:]
		if utf16.IsSurrogate(r) {
			low, size := readEscape(rest)
			if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
				rest = rest[size:]
			}
		}
		content = utf8.AppendRune(content, r)
	}
}

// appendQuoted writes bytes that are not UTF-8 as U+FFFD.
func appendQuoted(out []byte, text string) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	for _, r := range text {
		if r >= ' ' && r != '"' && r != '\\' {
			out = utf8.AppendRune(out, r)
		} else if i := strings.IndexByte(escapedBytes, byte(r)); i >= 0 {
			out = append(out, '\\', escapeLetters[i])
		} else {
			out = append(out, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		}
	}
	return append(out, '"')
}
