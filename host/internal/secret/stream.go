package secret

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// HideStream returns a stream of body with every secret masked. It holds back
// only bytes that could begin a secret, so events still pass as they arrive.
func (s Set) HideStream(body io.ReadCloser) io.ReadCloser {
	if !s.Masks() {
		return body
	}
	return &maskedStream{ReadCloser: body, secrets: slices.Clone(s)} // the stream outlives the exchange that owns the set
}

type maskedStream struct {
	io.ReadCloser
	secrets     Set
	ready, held []byte
	err         error
}

func (m *maskedStream) Read(p []byte) (int, error) {
	for len(m.ready) == 0 && m.err == nil && len(p) > 0 {
		var n int
		n, m.err = m.ReadCloser.Read(p)
		text := m.secrets.Hide(append(m.held, p[:n]...))
		end := len(text)
		if !errors.Is(m.err, io.EOF) {
			end -= m.secrets.unfinished(text)
		}
		m.ready, m.held = text[:end], bytes.Clone(text[end:])
	}
	n := copy(p, m.ready)
	if m.ready = m.ready[n:]; len(m.ready) > 0 {
		return n, nil
	}
	m.ready = nil
	return n, m.err
}

// unfinished returns the length of the longest end of text that begins a secret.
func (s Set) unfinished(text []byte) (longest int) {
	for _, spelling := range s {
		for n := min(len(spelling)-1, len(text)); n > longest; n-- {
			if bytes.HasSuffix(text, spelling[:n]) {
				longest = n
			}
		}
	}
	return longest
}
