package client

import (
	"bytes"
	"io"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/mcp"
)

const headerLastEvent = "Last-Event-Id"

// Trip is one HTTP request of the transport.
type Trip struct {
	req *mcp.Request
	// lastID, if set, asks for the rest of a stream that the server ended early.
	lastID string
}

// Idle reports whether the reply may be silent for ever.
func (t Trip) Idle() bool { return t.req.Listens() }

// OwnsHeader reports whether Encode decides on a header, which then must not be in the request already.
func OwnsHeader(name []byte) bool {
	switch string(name) {
	case fasthttp.HeaderAccept, fasthttp.HeaderContentType, mcp.HeaderVersion, mcp.HeaderSession, mcp.HeaderMethod, mcp.HeaderName, headerLastEvent:
		return true
	}
	// CGI-style servers take _ for -.
	return isParam(name) || bytes.IndexByte(name, '_') >= 0 && OwnsHeader(fasthttp.AppendNormalizedHeaderKeyBytes(nil, bytes.ReplaceAll(name, []byte("_"), []byte("-"))))
}

func isParam(name []byte) bool { return bytes.HasPrefix(name, []byte(mcp.HeaderParam)) }

// Encode sets the method, the body and the protocol's headers. It writes them
// from the message, so that the two cannot disagree.
func (t Trip) Encode(out *fasthttp.Request) {
	req, header := t.req, &out.Header
	header.Add(fasthttp.HeaderAccept, "application/json, text/event-stream")
	switch {
	case t.lastID != "":
		header.SetMethod(fasthttp.MethodGet)
		header.Add(headerLastEvent, t.lastID)
	case req.Action == mcp.OpenStream:
		header.SetMethod(fasthttp.MethodGet)
	case req.Action == mcp.EndSession:
		header.SetMethod(fasthttp.MethodDelete)
	default:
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
		mirrorMessage(header, req)
	}
}

func mirrorMessage(header *fasthttp.RequestHeader, req *mcp.Request) {
	header.Add(mcp.HeaderMethod, req.Method)
	if mcp.HasName(req.Method) {
		header.Add(mcp.HeaderName, mcp.EncodeHeaderValue(req.Name))
	} else if task := gjson.GetBytes(req.Params, "taskId"); task.Exists() {
		header.Add(mcp.HeaderName, mcp.EncodeHeaderValue(task.Str))
	}
	if req.Header == nil {
		return
	}
	for name, value := range req.Header.All() {
		if isParam(name) {
			header.AddBytesKV(name, value)
		}
	}
}

// Reply is the server's reply to a Trip.
type Reply struct {
	status  int
	streams bool
	session string
	header  map[string]string
	body    io.ReadCloser
}

// Reply takes what matters from a reply's header, which may then be reused.
func (t Trip) Reply(header *fasthttp.ResponseHeader, body io.ReadCloser) Reply {
	reply := Reply{status: header.StatusCode(), streams: bytes.HasPrefix(header.ContentType(), []byte("text/event-stream")), body: body}
	if t.req.Session == "" {
		reply.session = string(header.Peek(mcp.HeaderSession))
	}
	if reply.status >= fasthttp.StatusBadRequest {
		reply.header = map[string]string{}
		for _, name := range []string{fasthttp.HeaderWWWAuthenticate, fasthttp.HeaderRetryAfter} {
			if value := header.Peek(name); len(value) > 0 {
				reply.header[name] = string(value)
			}
		}
	}
	return reply
}
