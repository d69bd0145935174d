package redact

import (
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/filters/internal/common"
)

// copier copies JSON, with what is to be hidden replaced.
type copier struct {
	*redactor
	in  *jsontext.Decoder
	out []byte
}

// inJSON redacts one JSON value, or several arrays or objects in a row.
func (r *redactor) inJSON(body []byte) ([]byte, error) {
	c := copier{redactor: r, in: common.NewDecoder(body), out: make([]byte, 0, len(body))}
	for {
		kind := c.in.PeekKind()
		if err := c.value(r.paths); err != nil {
			return nil, err
		}
		if int(c.in.InputOffset()) == len(body) {
			return c.out, nil
		}
		if kind != '{' && kind != '[' {
			return nil, io.ErrUnexpectedEOF // text such as 4111 1111 1111 1111
		}
		c.out = append(c.out, '\n')
	}
}

// value copies one value. paths are the remainders of those that lead into it.
func (c *copier) value(paths [][]string) error {
	token, err := c.in.ReadToken()
	if err != nil {
		return err
	}
	switch text := token.String(); token.Kind() {
	case '{', '[':
		return c.container(text[0], paths)
	case '"':
		c.out = common.AppendString(c.out, c.inText(text))
	case '0':
		if hidden := c.inText(text); hidden != text {
			c.out = common.AppendString(c.out, hidden)
			break
		}
		fallthrough
	default:
		c.out = append(c.out, text...)
	}
	return nil
}

func (c *copier) container(bracket byte, paths [][]string) (err error) {
	c.out = append(c.out, bracket)
	for kind := c.in.PeekKind(); kind != '}' && kind != ']'; kind = c.in.PeekKind() {
		if bracket == '{' {
			err = c.member(paths)
		} else {
			c.out = common.Separate(c.out)
			err = c.value(paths)
		}
		if err != nil {
			return err
		}
	}
	closing, err := c.in.ReadToken()
	c.out = append(c.out, byte(closing.Kind()))
	return err
}

func (c *copier) member(paths [][]string) error {
	token, err := c.in.ReadToken()
	if err != nil {
		return err
	}
	key := token.String()
	hide := len(c.keys) > 0 && c.keys[fold(key)]
	var inner [][]string
	for _, path := range paths {
		if path[0] != key && path[0] != "*" {
			continue
		}
		hide = hide || len(path) == 1
		inner = append(inner, path[1:])
	}
	if hide && c.remove {
		return c.in.SkipValue()
	}
	c.out = common.AppendKey(c.out, c.inText(key))
	if !hide {
		return c.value(inner)
	}
	c.out = common.AppendString(c.out, c.replacement)
	return c.in.SkipValue()
}
