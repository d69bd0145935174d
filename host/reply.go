package host

import (
	"bytes"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp/budget"
)

// largeReply is a body that counts against the budget until the client has taken it.
type largeReply struct {
	bytes.Reader
	claim budget.Claim
}

// Close is called by fasthttp, whether or not the reply could be sent.
func (r *largeReply) Close() error {
	r.claim.Release()
	return nil
}

// finishLarge finishes a call whose reply a slow client could make us hold for long.
func (c *client) finishLarge() {
	response, reply := &c.call.HTTP.Response, new(largeReply)
	body := response.Body()
	if err := reply.claim.Cover(len(body)); err != nil {
		response.SwapBody(nil)
		response.Reset()
		c.call.Refuse(plugin.Refuse(fasthttp.StatusServiceUnavailable, "the request was handled, but its reply is dropped: %v", err))
		c.finish()
		return
	}
	c.finish() // logs read the body
	reply.Reset(body)
	response.SwapBody(nil)
	response.SetBodyStream(reply, len(body))
}
