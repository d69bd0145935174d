package mcp

import (
	"bytes"
	"slices"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/mcp/budget"
)

// keptBody is the largest reply that is written in its connection's own buffer,
// which fasthttp keeps for as long as the connection is open.
const keptBody = 16 << 10

// envelope is room for what a message has around its result.
const envelope = 512

// SetBody makes a reply's body of what write appends, which is about size bytes.
// A large one counts against the budget until the client has taken it.
func SetBody(work budget.Owned, reply *fasthttp.Response, size int, write func(dst []byte) []byte) {
	if size <= keptBody {
		reply.SwapBody(write(reply.SwapBody(nil)[:0]))
		return
	}
	body := lentBodies.Get().(*lentBody)
	if err := body.claim.Cover(work, size); err != nil {
		reply.SetStatusCode(fasthttp.StatusServiceUnavailable)
		reply.Header.SetContentType("application/json")
		reply.Header.Del(fasthttp.HeaderContentEncoding)
		reply.SetBody(append(AppendString([]byte(`{"message":`), "the request was handled, but its reply is dropped: "+err.Error()), '}'))
		return
	}
	body.buffer = write(slices.Grow(body.buffer, size+envelope))
	body.Reset(body.buffer)
	reply.SetBodyStream(body, len(body.buffer))
}

// lentBody goes back to its pool when fasthttp has sent it.
type lentBody struct {
	bytes.Reader
	buffer []byte
	claim  budget.Claim
}

var lentBodies = sync.Pool{New: func() any { return new(lentBody) }}

func (b *lentBody) Close() error {
	b.claim.Release()
	b.buffer = budget.Recycle(b.buffer)
	b.Reset(nil)
	lentBodies.Put(b)
	return nil
}
