package plugin

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/mcp/budget"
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
			*c.body, err = appendUpTo(*c.body, stream, limit+1, &c.bodyClaim)
		}
		if errors.Is(err, budget.ErrFull) {
			c.bodyErr = Refuse(fasthttp.StatusServiceUnavailable, "%v; try again shortly", err)
		} else if err != nil || len(*c.body) < declared {
			c.bodyErr = Refuse(fasthttp.StatusBadRequest, "the request body broke off")
		}
	}
	if c.bodyErr != nil {
		return nil, c.bodyErr
	}
	if declared > limit || len(*c.body) > limit {
		return nil, Refuse(fasthttp.StatusRequestEntityTooLarge, "the request body is over the limit of %d bytes", limit)
	}
	return *c.body, nil
}

func (c *Call) releaseBody() {
	if c.body != nil {
		*c.body = budget.Recycle(*c.body)
		bodies.Put(c.body)
		c.body, c.bodyErr = nil, nil
		c.bodyClaim.Release()
	}
}

// appendUpTo grows dst only as bytes arrive, whatever length was declared.
func appendUpTo(dst []byte, r io.Reader, limit int, claim *budget.Claim) ([]byte, error) {
	for len(dst) < limit {
		if len(dst) == cap(dst) {
			dst = slices.Grow(dst, max(len(dst), bytes.MinRead))
		}
		n, err := r.Read(dst[len(dst):min(cap(dst), limit)])
		dst = dst[:len(dst)+n]
		if full := claim.CoverBuffer(dst); full != nil {
			return dst, full
		} else if err == io.EOF {
			break
		} else if err != nil {
			return dst, err
		}
	}
	return dst, nil
}
