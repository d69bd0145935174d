package prune

import (
	"encoding/binary"

	"github.com/sluice/sluice/filters/jq/internal/wire"
)

// pack appends the tape of all values in body to dst.
func (s *scanner) pack(dst, body []byte, root *shape) ([]byte, error) {
	*s = scanner{in: body, out: dst, text: s.text, keyHashes: s.keyHashes[:0]}
	for i, more := s.space(0), true; more; more = i < len(body) {
		end := s.value(i, root)
		// Values may follow each other, as in JSON Lines, but 01 is not two.
		if i = s.space(end); i == end && i < len(body) && body[end-1] != '}' && body[end-1] != ']' {
			i = s.fail(i)
		}
	}
	tape := s.out
	s.in, s.out = nil, nil
	if s.err != nil {
		return dst, s.err
	}
	return tape, nil
}

func (s *scanner) value(i int, sh *shape) int {
	c := s.peek(i)
	switch {
	case sh.form == asNull || c == 'n':
		s.out = append(s.out, wire.Null)
	case c == 't':
		s.out = append(s.out, wire.True)
	case c == 'f':
		s.out = append(s.out, wire.False)
	case sh.form == asSealed:
		at := s.begin(wire.Sealed)
		i = s.seal(i)
		s.endText(at)
		return i
	case c == '"':
		end, text := s.string(i)
		s.out = wire.AppendText(append(s.out, wire.String), text)
		return end
	case c != '{' && c != '[':
		end := s.number(i)
		s.out = appendNumber(s.out, s.in[i:end])
		return end
	case c == '{':
		return s.object(i, sh)
	default:
		return s.array(i, sh)
	}
	return s.skip(i)
}

func (s *scanner) array(i int, sh *shape) int {
	at, count := s.begin(wire.Array), 0
	var more bool
	for i, more = s.enter(i, ']'); more; i, more = s.next(i, ']') {
		if item := sh.item(count); item != nil {
			i = s.value(i, item)
			count++
		} else {
			i = s.skip(i)
		}
	}
	s.setSize(at, count)
	return i
}

func (s *scanner) object(i int, sh *shape) int {
	at, count := s.begin(wire.Object), 0
	firstKey := len(s.keyHashes)
	run := 0 // where the size of the open run of sealed members is, if there is one
	var more bool
	var key []byte
	for i, more = s.enter(i, '}'); more; i, more = s.next(i, '}') {
		i, key = s.string(i)
		i = s.colon(i)
		if sh.printed {
			s.noteKey(key)
		}
		switch member := sh.member(key); {
		case member != nil:
			s.out = wire.AppendText(s.out, key)
			i = s.value(i, member)
			count, run = count+1, 0
		case sh.printed:
			if run == 0 {
				s.out = wire.AppendText(s.out, key)
				count, run = count+1, s.begin(wire.Members)
			} else {
				s.out = append(s.out, ',')
			}
			s.out = append(wire.AppendString(s.out, view(key)), ':')
			i = s.seal(i)
			s.endText(run)
		default:
			i = s.skip(i)
		}
	}
	if sh.printed {
		s.checkKeys(firstKey)
	}
	s.setSize(at, count)
	return i
}

// seal copies one value as compact JSON.
func (s *scanner) seal(i int) int {
	s.sealing, s.copied = true, i
	i = s.skip(i)
	s.copyUpTo(i)
	s.sealing = false
	return i
}

// begin writes a tag and room for a size, and returns where the size goes.
func (s *scanner) begin(tag byte) int {
	s.out = append(s.out, tag, 0, 0, 0, 0)
	return len(s.out) - wire.SizeBytes
}

func (s *scanner) setSize(at, size int) { binary.LittleEndian.PutUint32(s.out[at:], uint32(size)) }

func (s *scanner) endText(at int) { s.setSize(at, len(s.out)-at-wire.SizeBytes) }

// appendNumber saves the evaluator from parsing the commonest numbers, those of
// up to nine digits, again at each use. All others keep their text.
func appendNumber(dst, text []byte) []byte {
	var n uint64
	for i, c := range text {
		if c-'0' > 9 || i == 9 {
			return wire.AppendText(append(dst, wire.Number), text)
		}
		n = n*10 + uint64(c-'0')
	}
	return binary.LittleEndian.AppendUint64(append(dst, wire.Int), n)
}
