package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/mcp"
)

const (
	minRetry, maxRetry = 100 * time.Millisecond, 30 * time.Second
	// maxExplanation is how much of a refusal that is not JSON-RPC goes into the error.
	maxExplanation = 500
)

var errCutShort = errors.New("the stream ended before the answer")

// exchange is one message on its way to an answer. It holds what would
// otherwise lie on the stack, whose size is most of what an idle stream costs.
type exchange struct {
	trip     Trip
	reply    Reply
	events   reader
	message  mcp.Message
	response mcp.Response
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

func newExchange(req *mcp.Request) *exchange {
	if req.Listens() {
		return &exchange{trip: Trip{req: req}} // a used one may have large buffers
	}
	x := exchanges.Get().(*exchange)
	x.trip.req = req
	return x
}

func (x *exchange) release() {
	x.events.reset(nil)
	*x = exchange{events: x.events}
	exchanges.Put(x)
}

func (x *exchange) begin(reply Reply, err error) error {
	if err != nil {
		return err
	}
	x.reply = reply
	x.response.Session = cmp.Or(x.response.Session, reply.session)
	x.events.reset(reply.body)
	return nil
}

// read sets the response from a reply, or returns io.EOF if its stream ends without one.
func (x *exchange) read() error {
	defer x.reply.body.Close()
	req, accepted := x.trip.req, x.reply.status < fasthttp.StatusMultipleChoices
	switch {
	case accepted && x.reply.streams && (req.IsRequest() || req.Listens()):
		return x.relay()
	case !accepted && x.trip.lastID != "":
		return errCutShort // not a refusal of the request itself, which may have had its effect
	}
	return x.readWhole(accepted)
}

func (x *exchange) readWhole(accepted bool) error {
	body, err := x.events.all()
	if err != nil {
		return err
	}
	isAnswer := x.message.DecodeReply(body) == nil && x.message.Method == ""
	switch req := x.trip.req; {
	case !accepted:
		x.response = mcp.Response{Error: x.refusal(isAnswer), Relayed: true}
	case req.Action == mcp.OpenStream:
		x.response = NoStream()
	case req.IsRequest() && !isAnswer:
		return errors.New("its reply is not a JSON-RPC response; is this the URL of an MCP endpoint?")
	case req.IsRequest():
		x.answer()
	}
	return nil
}

func (x *exchange) answer() {
	session := x.response.Session
	x.response = ResponseOf(x.trip.req, &x.message)
	x.response.Session = session
}

func (x *exchange) refusal(isAnswer bool) *mcp.Error {
	status := x.reply.status
	var err *mcp.Error
	if isAnswer && x.message.Error != nil {
		err = errorOf(x.message.Error)
	} else {
		err = mcp.Errorf(status, "the MCP server answered with status %d: %.*s", status, maxExplanation, bytes.TrimSpace(x.message.Raw))
	}
	err.Status, err.Header = status, x.reply.header
	if status < fasthttp.StatusBadRequest {
		err.Status = fasthttp.StatusBadGateway // a redirect that was not followed
	}
	return err
}

func (x *exchange) relay() error {
	req := x.trip.req
	if req.Listens() {
		if err := req.Stream.Open(); err != nil {
			return err
		}
	}
	for {
		data, err := x.events.next()
		switch {
		case errors.Is(err, io.EOF) && req.Action == mcp.OpenStream && len(x.events.lastID) == 0:
			return nil
		case err != nil:
		case x.message.DecodeReply(data) != nil: // such as a keep-alive of the server's own invention
		case x.message.Method != "":
			err = req.Stream.Send(data)
		case req.IsRequest():
			x.answer()
			return nil
		}
		if err != nil {
			return err
		}
		x.message = mcp.Message{} // it refers to a buffer that may be dropped
	}
}

// awaitResumption waits as long as the server asked, and reports whether the stream can be resumed.
func (x *exchange) awaitResumption(ctx context.Context) bool {
	x.trip.lastID = cmp.Or(string(x.events.lastID), x.trip.lastID)
	return x.trip.lastID != "" && !mcp.IsStateless(x.trip.req.Version) && Sleep(ctx, min(max(x.events.retry, minRetry), maxRetry))
}
