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

	headerLastEvent = "Last-Event-Id"
)

// HTTP is the Streamable HTTP transport, made of a function that sends req,
// puts the reply's headers in resp and returns its body. idle says that the
// body may be silent for ever.
//
// The Header of each [mcp.Request] is the template of what is sent: the request
// target and any headers beside the protocol's own.
type HTTP func(ctx context.Context, req *fasthttp.Request, resp *fasthttp.Response, idle bool) (io.ReadCloser, error)

type exchange struct {
	request  fasthttp.Request
	response fasthttp.Response
}

var (
	exchanges = sync.Pool{New: func() any { return new(exchange) }}
	readers   = sync.Pool{New: func() any { return new(reader) }}
)

// head is what matters of a reply's headers.
type head struct {
	status  int
	streams bool
	session string
	header  map[string]string
}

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
		head, body, err := h.open(ctx, req, lastID)
		if err != nil {
			return Failure(err)
		}
		events.reset(body)
		response, err := head.read(req, events)
		_ = body.Close() // all that matters has been read
		session = cmp.Or(session, head.session)
		if lastID != "" && head.status >= fasthttp.StatusMultipleChoices {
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
func Failure(err error) mcp.Response {
	return mcp.Fail(&mcp.Error{Code: mcp.CodeInternal, Message: "no answer from the MCP server: " + err.Error(), Status: fasthttp.StatusBadGateway})
}

func (h HTTP) open(ctx context.Context, req *mcp.Request, lastID string) (head, io.ReadCloser, error) {
	x := exchanges.Get().(*exchange)
	defer func() {
		x.request.Reset()
		x.response.Reset()
		exchanges.Put(x)
	}()
	encode(&x.request, req)
	if lastID != "" {
		x.request.ResetBody()
		x.request.Header.SetMethod(fasthttp.MethodGet)
		x.request.Header.Set(headerLastEvent, lastID)
	}
	body, err := h(ctx, &x.request, &x.response, req.Listens())
	if err != nil {
		return head{}, nil, err
	}
	header := &x.response.Header
	found := head{status: header.StatusCode(), streams: bytes.HasPrefix(header.ContentType(), []byte("text/event-stream"))}
	if req.Session == "" {
		found.session = string(header.Peek(mcp.HeaderSession))
	}
	if found.status >= fasthttp.StatusBadRequest {
		found.header = map[string]string{}
		for _, name := range []string{fasthttp.HeaderWWWAuthenticate, fasthttp.HeaderRetryAfter} {
			if value := header.Peek(name); len(value) > 0 {
				found.header[name] = string(value)
			}
		}
	}
	return found, body, nil
}

// encode writes the protocol's headers from the message, so that the two cannot disagree.
func encode(out *fasthttp.Request, req *mcp.Request) {
	header := &out.Header
	req.Header.CopyTo(header)
	for _, name := range [...]string{mcp.HeaderVersion, mcp.HeaderSession, mcp.HeaderMethod, mcp.HeaderName, headerLastEvent} {
		header.Del(name)
	}
	header.Set(fasthttp.HeaderAccept, "application/json, text/event-stream")
	switch req.Action {
	case mcp.OpenStream:
		header.SetMethod(fasthttp.MethodGet)
	case mcp.EndSession:
		header.SetMethod(fasthttp.MethodDelete)
	case mcp.SendMessage:
		header.SetMethod(fasthttp.MethodPost)
		header.SetContentType("application/json")
		out.SetBodyRaw(req.Raw)
	}
	stateless := mcp.IsStateless(req.Version)
	if stateless || req.Method != mcp.MethodInitialize {
		header.Add(mcp.HeaderVersion, req.Version)
	}
	if req.Session != "" {
		header.Add(mcp.HeaderSession, req.Session)
	}
	if stateless && req.Method != "" {
		header.Add(mcp.HeaderMethod, req.Method)
		if mcp.HasName(req.Method) {
			header.Add(mcp.HeaderName, mcp.EncodeHeaderValue(req.Name))
		} else if task := gjson.GetBytes(req.Params, "taskId"); task.Exists() {
			header.Add(mcp.HeaderName, mcp.EncodeHeaderValue(task.Str))
		}
	}
}

// read returns the answer in a reply, or io.EOF if its stream ends without one.
func (h *head) read(req *mcp.Request, events *reader) (mcp.Response, error) {
	accepted := h.status < fasthttp.StatusMultipleChoices
	if accepted && h.streams && (req.IsRequest() || req.Listens()) {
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
		return mcp.Fail(h.refusal(&message, isAnswer)), nil
	case req.Action == mcp.OpenStream:
		return mcp.Fail(mcp.Refused(fasthttp.StatusMethodNotAllowed, "the MCP server offers no stream")), nil
	case !req.IsRequest():
		return mcp.Response{}, nil
	case !isAnswer:
		return mcp.Response{}, errors.New("its reply is not a JSON-RPC response; is this the URL of an MCP endpoint?")
	}
	return ResponseOf(req, &message), nil
}

func (h *head) refusal(message *mcp.Message, isAnswer bool) *mcp.Error {
	var err *mcp.Error
	if isAnswer && message.Error != nil {
		err = errorOf(message.Error)
	} else {
		err = mcp.Errorf(h.status, "the MCP server answered with status %d: %.*s", h.status, maxExplanation, bytes.TrimSpace(message.Raw))
	}
	err.Status, err.Header = h.status, h.header
	if h.status < fasthttp.StatusBadRequest {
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
		return mcp.Fail(errorOf(answer.Error))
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
		Code:    cmp.Or(int(err.Get("code").Int()), mcp.CodeInternal),
		Message: cmp.Or(err.Get("message").Str, err.String()),
		Data:    jsontext.Value(err.Get("data").Raw),
	}
}
