// Package client is the client's side of MCP in both eras: the Streamable HTTP
// transport, and a small client on top of it. A transport is an [mcp.Handler]
// that stands for a server elsewhere. The package may import mcp.
package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/mcp"
)

const (
	// maxResumptions bounds how often a server may hang up before its answer and ask to be called back.
	maxResumptions = 1000
	minRetry       = 100 * time.Millisecond
	maxRetry       = 30 * time.Second
	// maxExplanation is how much of a refusal that is not JSON-RPC goes into the error.
	maxExplanation = 500
)

// HTTP is the Streamable HTTP transport, made of a function that does the I/O:
// it has the trip encoded in a request to the server's URL, sends that, and
// returns [Trip.Reply].
type HTTP func(context.Context, Trip) (Reply, error)

var readers = sync.Pool{New: func() any { return new(reader) }}

// ServeMCP sends req. What the server sends before its answer goes to
// req.Stream; an answer that comes alone opens no stream.
func (h HTTP) ServeMCP(ctx context.Context, req *mcp.Request) mcp.Response {
	events := readers.Get().(*reader)
	defer func() {
		events.reset(nil)
		readers.Put(events)
	}()
	if req.Listens() {
		*events = reader{}
	}
	var lastID, session string
	for range maxResumptions {
		reply, err := h(ctx, Trip{req, lastID})
		if err != nil {
			return Failure(err)
		}
		events.reset(reply.body)
		response, err := reply.read(req, events)
		_ = reply.body.Close() // all that matters has been read
		session = cmp.Or(session, reply.session)
		if lastID != "" && reply.status >= fasthttp.StatusMultipleChoices {
			break // not the refusal of the request itself, which may have had its effect
		}
		if err == nil {
			response.Session = session
			return response
		}
		if lastID = cmp.Or(string(events.lastID), lastID); !errors.Is(err, io.EOF) {
			return Failure(err)
		}
		if lastID == "" || mcp.IsStateless(req.Version) || !Sleep(ctx, min(max(events.retry, minRetry), maxRetry)) {
			break
		}
	}
	return Failure(errors.New("the stream ended before the answer"))
}

// Sleep waits, and reports false if ctx ended first.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

// Failure returns the response that stands for an answer that did not come.
// An [mcp.Error] is the gateway's own refusal, and stays as it is.
func Failure(err error) mcp.Response {
	if refusal, ok := errors.AsType[*mcp.Error](err); ok {
		return mcp.Fail(refusal)
	}
	return mcp.Fail(&mcp.Error{Code: mcp.CodeInternal, Message: "no answer from the MCP server: " + err.Error(), Status: fasthttp.StatusBadGateway})
}

// NoStream returns the response that tells a client not to ask for a stream again.
func NoStream() mcp.Response {
	return mcp.Fail(mcp.Refused(fasthttp.StatusMethodNotAllowed, "the MCP server offers no stream"))
}

// OffersNoStream reports whether an error means that asking for a stream again is of no use.
func OffersNoStream(err *mcp.Error) bool {
	return err != nil && (err.Status == fasthttp.StatusMethodNotAllowed || err.Status == fasthttp.StatusNotFound || err.Code == mcp.CodeMethodNotFound)
}

// read returns the answer in a reply, or io.EOF if its stream ends without one.
func (r *Reply) read(req *mcp.Request, events *reader) (mcp.Response, error) {
	accepted := r.status < fasthttp.StatusMultipleChoices
	if accepted && r.streams && (req.IsRequest() || req.Listens()) {
		return relay(req, events)
	}
	body, err := events.all()
	if err != nil {
		return mcp.Response{}, err
	}
	var message mcp.Message
	isAnswer := message.DecodeReply(body) == nil && message.Method == ""
	switch {
	case !accepted:
		return mcp.Response{Error: r.refusal(&message, isAnswer), Relayed: true}, nil
	case req.Action == mcp.OpenStream:
		return NoStream(), nil
	case !req.IsRequest():
		return mcp.Response{}, nil
	case !isAnswer:
		return mcp.Response{}, errors.New("its reply is not a JSON-RPC response; is this the URL of an MCP endpoint?")
	}
	return ResponseOf(req, &message), nil
}

func (r *Reply) refusal(message *mcp.Message, isAnswer bool) *mcp.Error {
	var err *mcp.Error
	if isAnswer && message.Error != nil {
		err = errorOf(message.Error)
	} else {
		err = mcp.Errorf(r.status, "the MCP server answered with status %d: %.*s", r.status, maxExplanation, bytes.TrimSpace(message.Raw))
	}
	err.Status, err.Header = r.status, r.header
	if r.status < fasthttp.StatusBadRequest {
		err.Status = fasthttp.StatusBadGateway // a redirect that was not followed
	}
	return err
}

func relay(req *mcp.Request, events *reader) (mcp.Response, error) {
	if req.Listens() {
		if err := req.Stream.Open(); err != nil {
			return mcp.Response{}, err
		}
	}
	for {
		data, err := events.next()
		if req.Action == mcp.OpenStream && errors.Is(err, io.EOF) && len(events.lastID) == 0 {
			return mcp.Response{}, nil
		}
		if err != nil {
			return mcp.Response{}, err
		}
		var message mcp.Message
		switch {
		case message.DecodeReply(data) != nil: // such as a keep-alive of the server's own invention
		case message.Method != "":
			if err := req.Stream.Send(data); err != nil {
				return mcp.Response{}, err
			}
		case req.IsRequest():
			return ResponseOf(req, &message), nil
		}
	}
}

// ResponseOf returns a server's answer to req, with the result copied to req.Buffer.
func ResponseOf(req *mcp.Request, answer *mcp.Message) mcp.Response {
	if answer.Error != nil && string(answer.Error) != "null" {
		return mcp.Response{Error: errorOf(answer.Error), Relayed: true}
	}
	if jsontext.Value(answer.Result).Kind() != '{' {
		return Failure(errors.New("its result is not a JSON object"))
	}
	req.Buffer = append(req.Buffer[:0], answer.Result...)
	failed := req.Method == mcp.MethodCallTool && bytes.Contains(req.Buffer, []byte("true")) && gjson.GetBytes(req.Buffer, "isError").Bool()
	return mcp.Response{Result: req.Buffer, Relayed: true, ToolFailed: failed}
}

func errorOf(object []byte) *mcp.Error {
	err := gjson.ParseBytes(object)
	return &mcp.Error{
		Code:    int(err.Get("code").Int()),
		Message: cmp.Or(err.Get("message").Str, err.String()),
		Data:    jsontext.Value(err.Get("data").Raw),
	}
}
