package mcp

import (
	"bytes"
	"sync"

	"github.com/valyala/fasthttp"
)

// keptBody is the largest reply that is written in its connection's own buffer,
// which fasthttp keeps for as long as the connection is open.
const keptBody = 16 << 10

// SetBody makes a reply's body of what write appends, which is about size bytes.
func SetBody(reply *fasthttp.Response, size int, write func(dst []byte) []byte) {
	if size <= keptBody {
		reply.SwapBody(write(reply.SwapBody(nil)[:0]))
		return
	}
	body := lentBodies.Get().(*lentBody)
	body.buffer = write(body.buffer[:0])
	body.Reset(body.buffer)
	reply.SetBodyStream(body, len(body.buffer))
}

// lentBody goes back to its pool when fasthttp has sent it.
type lentBody struct {
	bytes.Reader
	buffer []byte
}

var lentBodies = sync.Pool{New: func() any { return new(lentBody) }}

func (b *lentBody) Close() error {
	lentBodies.Put(b)
	return nil
}
