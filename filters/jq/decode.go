package jq

import (
	"encoding/json"
	"strings"
	"unsafe"

	"github.com/sluice/sluice/filters/jq/internal/wire"
)

// JSON text that the program is known only to pass on. gojq carries it like
// any value, and the encoder copies it out.
type (
	sealed        string
	sealedMembers string
)

// tapeReader turns a tape into gojq's values, whose strings point into it.
type tapeReader struct {
	tape []byte
	at   int
}

func newTapeReader(tape []byte) tapeReader { return tapeReader{tape: tape} }

func (r *tapeReader) more() bool { return r.at < len(r.tape) }

func (r *tapeReader) value() any {
	tag := r.tape[r.at]
	r.at++
	switch tag {
	case wire.False:
		return false
	case wire.True:
		return true
	case wire.Int:
		r.at += 8
		return int(wire.Uint64(r.tape[r.at-8:]))
	case wire.Number:
		return json.Number(r.text())
	case wire.String:
		return r.text()
	case wire.Sealed:
		return sealed(r.text())
	case wire.Members:
		return sealedMembers(r.text())
	case wire.Array:
		items := make([]any, r.size())
		for i := range items {
			items[i] = r.value()
		}
		return items
	case wire.Object:
		return r.object()
	}
	return nil
}

func (r *tapeReader) object() map[string]any {
	count := r.size()
	start := r.at
	object := make(map[string]any, count)
	for range count {
		key := r.text()
		object[key] = r.value()
	}
	if len(object) == count {
		return object
	}
	// A repeated key has its last value, in its first place.
	var ordered builder
	for r.at = start; count > 0; count-- {
		key := r.text()
		*ordered.slot(key) = object[key]
		r.skip()
	}
	return newObject(ordered.members...)
}

func (r *tapeReader) skip() {
	tag := r.tape[r.at]
	r.at++
	switch tag {
	case wire.Int:
		r.at += 8
	case wire.Number, wire.String, wire.Sealed, wire.Members:
		r.text()
	case wire.Array, wire.Object:
		for range r.size() {
			if tag == wire.Object {
				r.text()
			}
			r.skip()
		}
	}
}

func (r *tapeReader) size() int {
	b := r.tape[r.at : r.at+wire.SizeBytes]
	r.at += wire.SizeBytes
	return int(b[0]) | int(b[1])<<8 | int(b[2])<<16 | int(b[3])<<24
}

func (r *tapeReader) text() string {
	size := r.size()
	if size == 0 {
		return unsafe.String(&r.tape[r.at-1], 0) // an empty key needs its place too
	}
	text := r.tape[r.at : r.at+size]
	r.at += size
	return unsafe.String(&text[0], size)
}

// fromJSON is fromjson, with the keys in the order of the text.
func fromJSON(v any) any {
	text, ok := v.(string)
	if !ok || !json.Valid([]byte(text)) {
		return gojqFromJSON.call(v, nil, nil) // for its error
	}
	tokens := json.NewDecoder(strings.NewReader(text))
	tokens.UseNumber()
	return readValid(tokens)
}

// readValid reads one value of a text that is known to be valid.
func readValid(tokens *json.Decoder) any {
	value, _ := tokens.Token()
	switch value {
	case json.Delim('['):
		items := []any{}
		for tokens.More() {
			items = append(items, readValid(tokens))
		}
		value = items
	case json.Delim('{'):
		var object builder
		for tokens.More() {
			key := readValid(tokens).(string)
			*object.slot(key) = readValid(tokens)
		}
		value = newObject(object.members...)
	default:
		return value
	}
	_, _ = tokens.Token() // the closing bracket
	return value
}
