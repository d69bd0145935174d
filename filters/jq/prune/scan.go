package prune

import (
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"unicode/utf8"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/filters/jq/internal/wire"
)

// MaxDepth is how deeply a body may be nested.
const MaxDepth = 1000

// SyntaxError says why a body was refused. It quotes none of the body.
type SyntaxError struct {
	Offset  int
	TooDeep bool
}

func (e *SyntaxError) Error() string {
	if e.TooDeep {
		return fmt.Sprintf("the body is nested deeper than %d levels", MaxDepth)
	}
	return fmt.Sprintf("the body is not valid JSON (at byte %d)", e.Offset)
}

// scanner reads JSON. Its methods take the position of what they read and
// return the position after it. After an error they return the end of the
// input, where all reading stops.
type scanner struct {
	in, out []byte
	err     *SyntaxError
	depth   int
	text    []byte // the last string that had to be decoded

	// While sealing, all that is read is also copied to out, as jq would write
	// it. The input from copied onwards is still to be copied.
	sealing bool
	copied  int

	// jq merges repeated keys, so text with any cannot be passed on.
	keyHashes   []uint64
	repeatedKey bool
}

var (
	scanners = sync.Pool{New: func() any { return new(scanner) }}
	keySeed  = maphash.MakeSeed()
)

func (s *scanner) fail(at int) int {
	if s.err == nil {
		s.err = &SyntaxError{Offset: min(at, len(s.in)), TooDeep: s.depth > MaxDepth}
	}
	return len(s.in)
}

// peek returns the byte at i, or 0 at the end.
func (s *scanner) peek(i int) byte {
	if i < len(s.in) {
		return s.in[i]
	}
	return 0
}

// space passes over white space.
func (s *scanner) space(i int) int {
	if i < len(s.in) && s.in[i] <= ' ' {
		i = s.longSpace(i)
	}
	return i
}

func (s *scanner) longSpace(start int) int {
	i, in := start, s.in
	for i < len(in) && (in[i] == ' ' || in[i] == '\n' || in[i] == '\t' || in[i] == '\r') {
		i++
	}
	if s.sealing {
		s.copyUpTo(start)
		s.copied = i
	}
	return i
}

func (s *scanner) copyUpTo(i int) {
	s.out = append(s.out, s.in[s.copied:i]...)
	s.copied = i
}

// enter reads an opening bracket, and reports whether an element follows.
func (s *scanner) enter(i int, closing byte) (int, bool) {
	if s.depth++; s.depth > MaxDepth {
		return s.fail(i), false
	}
	if i = s.space(i + 1); s.peek(i) == closing {
		s.depth--
		return i + 1, false
	}
	return i, true
}

// next reads what follows an element, and reports whether that is another.
func (s *scanner) next(i int, closing byte) (int, bool) {
	if s.peek(i) == ',' && s.peek(i+1) > ' ' {
		return i + 1, true
	}
	switch i = s.space(i); s.peek(i) {
	case ',':
		return s.space(i + 1), true
	case closing:
		s.depth--
		return i + 1, false
	}
	return s.fail(i), false
}

func (s *scanner) colon(i int) int {
	if s.peek(i) == ':' && s.peek(i+1) > ' ' {
		return i + 1
	}
	if i = s.space(i); s.peek(i) != ':' {
		return s.fail(i)
	}
	return s.space(i + 1)
}

// skip validates one value.
func (s *scanner) skip(i int) int {
	var more bool
	switch s.peek(i) {
	case '"':
		i, _ = s.skipString(i)
		return i
	case '{':
		return s.skipObject(i)
	case '[':
		for i, more = s.enter(i, ']'); more; i, more = s.next(i, ']') {
			i = s.skip(i)
		}
		return i
	case 't':
		return s.word(i, "true")
	case 'f':
		return s.word(i, "false")
	case 'n':
		return s.word(i, "null")
	}
	return s.number(i)
}

func (s *scanner) skipObject(i int) int {
	var more bool
	var key []byte
	first := len(s.keyHashes)
	for i, more = s.enter(i, '}'); more; i, more = s.next(i, '}') {
		if i, key = s.skipString(i); s.sealing {
			s.noteKey(key)
		}
		i = s.skip(s.colon(i))
	}
	if s.sealing {
		s.checkKeys(first)
	}
	return i
}

func (s *scanner) noteKey(key []byte) {
	s.keyHashes = append(s.keyHashes, maphash.Bytes(keySeed, key))
}

// checkKeys looks for a repeat among the keys noted from first on. A false
// alarm only costs time.
func (s *scanner) checkKeys(first int) {
	hashes := s.keyHashes[first:]
	s.keyHashes = s.keyHashes[:first]
	if len(hashes) > 128 {
		slices.Sort(hashes)
		s.repeatedKey = s.repeatedKey || len(slices.Compact(hashes)) < len(hashes)
		return
	}
	var seen [16]uint64
	for i, hash := range hashes {
		word, bit := &seen[hash%16], uint64(1)<<(hash>>58)
		if *word&bit != 0 && slices.Contains(hashes[:i], hash) {
			s.repeatedKey = true
		}
		*word |= bit
	}
}

func (s *scanner) word(i int, word string) int {
	if end := i + len(word); end <= len(s.in) && string(s.in[i:end]) == word {
		return end
	}
	return s.fail(i)
}

func (s *scanner) number(i int) int {
	if s.peek(i) == '-' {
		i++
	}
	if s.peek(i) == '0' {
		i++
	} else {
		i = s.digits(i)
	}
	if s.peek(i) == '.' {
		i = s.digits(i + 1)
	}
	if s.peek(i)|0x20 == 'e' {
		if i++; s.peek(i) == '+' || s.peek(i) == '-' {
			i++
		}
		i = s.digits(i)
	}
	return i
}

func (s *scanner) digits(start int) int {
	i, in := start, s.in
	for i < len(in) && in[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return s.fail(i)
	}
	return i
}

// quoted validates a string, and reports whether it is plain ASCII without
// escapes.
func (s *scanner) quoted(i int) (end int, plain bool) {
	in := s.in
	if s.peek(i) != '"' {
		return s.fail(i), false
	}
	i++
	for plain = true; ; plain = false {
		i += wire.PlainPrefix(view(in[i:]))
		switch c := s.peek(i); {
		case c == '"':
			return i + 1, plain
		case c < ' ':
			return s.fail(i), false
		case c == '\\':
			i = s.escape(i)
		default:
			for i < len(in) && in[i] > '~' {
				i++
			}
		}
	}
}

func (s *scanner) escape(i int) int {
	switch s.peek(i + 1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case 'u':
		for j := i + 2; j < i+6; j++ {
			if c := s.peek(j); c-'0' > 9 && c|0x20-'a' > 5 {
				return s.fail(j)
			}
		}
		return i + 6
	}
	return s.fail(i)
}

// string reads a string. Its text is valid until the next one is read.
func (s *scanner) string(start int) (end int, text []byte) {
	end, plain := s.quoted(start)
	if plain {
		return end, s.in[start+1 : end-1]
	}
	return end, s.decode(start, end)
}

func (s *scanner) decode(start, end int) []byte {
	if s.err != nil {
		return nil
	}
	if text := s.in[start+1 : end-1]; !slices.Contains(text, '\\') && utf8.Valid(text) {
		return text
	}
	// As in jq, bad UTF-8 and lone surrogates become U+FFFD and are no error.
	s.text, _ = jsontext.AppendUnquote(s.text[:0], s.in[start:end])
	return s.text
}

// skipString validates a string. It returns the text only while sealing.
func (s *scanner) skipString(start int) (end int, text []byte) {
	end, plain := s.quoted(start)
	if !s.sealing {
		return end, nil
	}
	if plain {
		return end, s.in[start+1 : end-1]
	}
	text = s.decode(start, end)
	s.copyUpTo(min(start, end))
	s.out = wire.AppendString(s.out, view(text))
	s.copied = end
	return end, text
}

func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
