package plugin

import (
	"bytes"
	"io"
	"slices"
	"sync"

	"github.com/valyala/fasthttp"
)

// MaxBody is the most bytes of one request or reply that the gateway holds in memory.
const MaxBody = 64 << 20

var bodies = sync.Pool{New: func() any { return new([]byte) }}

// Body returns the request's whole body, or a Refusal if it is over limit bytes.
func (c *Call) Body(limit int) ([]byte, error) {
	declared := c.HTTP.Request.Header.ContentLength()
	if c.body == nil && declared <= limit {
		c.body = bodies.Get().(*[]byte)
		var err error
		if stream := c.HTTP.RequestBodyStream(); stream != nil {
			*c.body, err = appendUpTo(*c.body, stream, limit+1)
		}
		if err != nil || len(*c.body) < declared {
			return nil, Refuse(fasthttp.StatusBadRequest, "the request body broke off")
		}
	}
	if declared > limit || len(*c.body) > limit {
		return nil, Refuse(fasthttp.StatusRequestEntityTooLarge, "the request body is over the limit of %d bytes", limit)
	}
	return *c.body, nil
}

func (c *Call) releaseBody() {
	if c.body != nil {
		*c.body = (*c.body)[:0]
		bodies.Put(c.body)
		c.body = nil
	}
}

// appendUpTo grows dst only as bytes arrive, whatever length was declared.
func appendUpTo(dst []byte, r io.Reader, limit int) ([]byte, error) {
	for len(dst) < limit {
		if len(dst) == cap(dst) {
			dst = slices.Grow(dst, max(len(dst), bytes.MinRead))
		}
		n, err := r.Read(dst[len(dst):min(cap(dst), limit)])
		dst = dst[:len(dst)+n]
		if err == io.EOF {
			break
		} else if err != nil {
			return dst, err
		}
	}
	return dst, nil
}
