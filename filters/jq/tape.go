package jq

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"unicode/utf8"

	"github.com/sluice/sluice/filters/jq/internal/wire"
)

var errNotUTF8 = errors.New("a tape cannot hold a string that is not UTF-8")

// tape writes a value as part of a tape, which keeps a float apart from an integer.
func (e *encoder) tape(v any) error {
	switch v := v.(type) {
	case nil:
		e.out = append(e.out, wire.Null)
	case bool:
		tag := wire.False
		if v {
			tag = wire.True
		}
		e.out = append(e.out, tag)
	case int:
		e.out = binary.LittleEndian.AppendUint64(append(e.out, wire.Int), uint64(v))
	case float64:
		e.out = binary.LittleEndian.AppendUint64(append(e.out, wire.Float), math.Float64bits(v))
	case *big.Int:
		return e.tape(json.Number(v.String()))
	case json.Number:
		e.out = wire.AppendText(append(e.out, wire.Number), string(v))
	case string:
		if !utf8.ValidString(v) {
			return errNotUTF8
		}
		e.out = wire.AppendText(append(e.out, wire.String), v)
	case []any:
		e.out = binary.LittleEndian.AppendUint32(append(e.out, wire.Array), uint32(len(v)))
		for _, item := range v {
			if err := e.tape(item); err != nil {
				return err
			}
		}
	case map[string]any:
		e.out = binary.LittleEndian.AppendUint32(append(e.out, wire.Object), uint32(len(v)))
		for _, m := range appendMembers(nil, v) {
			e.out = wire.AppendText(e.out, m.key)
			if err := e.tape(m.value); err != nil {
				return err
			}
		}
	}
	return nil
}
