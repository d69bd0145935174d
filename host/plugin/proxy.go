package plugin

import (
	"bytes"
	"io"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/mcp"
)

// Proxy answers the call as a plain HTTP proxy does.
func (c *Call) Proxy() {
	ex := NewExchange(c.Route)
	defer ex.Release()
	ex.Match, ex.MayStream = &c.Match, true
	ex.Options.Decode, ex.Options.MaxBody = c.Route.ChangesReplies(), 0

	err := c.copyRequest(ex)
	if err == nil {
		err = c.Forward(c, ex)
	}
	if err != nil {
		c.Refuse(err)
		return
	}
	c.copyReply(ex)
}

func (c *Call) copyRequest(ex *Exchange) error {
	in, out := &c.HTTP.Request.Header, &ex.Request.HTTP
	out.Header.SetMethodBytes(in.Method())
	ex.SetPath(c.Path)
	ex.Request.Query = c.AppendClientQuery(ex.Request.Query)
	for name, value := range c.ClientHeaders() {
		out.Header.AddBytesKV(name, value)
	}
	c.SetForwardedHeaders(&out.Header)
	if c.Route.ChangesReplies() {
		out.Header.Del(fasthttp.HeaderRange) // a part of a reply would get past the filters
	}

	length := in.ContentLength()
	if large := length == -1 || length > smallBody; large && c.body == nil && !c.Route.readsRequests {
		out.SetBodyStream(&upload{call: c, left: length}, length)
		return nil
	}
	body, err := c.Body(MaxBody)
	out.SetBodyRaw(body)
	return err
}

// uploadStall is how long a client may pause in a body that is passed on as it arrives.
const uploadStall = time.Minute

// upload is a request's body on its way through.
type upload struct {
	call *Call
	left int // negative where the length is not known
}

func (u *upload) Read(p []byte) (int, error) {
	_ = u.call.HTTP.Conn().SetReadDeadline(time.Now().Add(uploadStall))
	n, err := u.call.HTTP.RequestBodyStream().Read(p)
	if u.left -= n; err == io.EOF && u.left > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (c *Call) copyReply(ex *Exchange) {
	in, out := &ex.Response, &c.HTTP.Response
	var own fasthttp.ResponseHeader
	out.Header.CopyTo(&own)
	connection := in.Header.Peek(fasthttp.HeaderConnection)
	for name, value := range in.Header.All() {
		// What a plugin has set wins, unless the header is a list.
		isList := sameName(fasthttp.HeaderVary, name) || sameName(fasthttp.HeaderSetCookie, name)
		if !IsHopByHop(name, connection) && (isList || len(own.PeekBytes(name)) == 0) {
			out.Header.AddBytesKV(name, value)
		}
	}
	out.SetStatusCode(in.StatusCode())

	switch {
	case ex.Stream != nil:
		c.download = &download{ReadCloser: ex.Stream, call: c}
		out.ImmediateHeaderFlush = true
		out.SetBodyStream(c.download, max(in.Header.ContentLength(), -1))
		if bytes.HasPrefix(in.Header.ContentType(), []byte("text/event-stream")) {
			c.Detach()
		}
	case c.HTTP.IsHead():
		out.Header.SetContentLength(in.Header.ContentLength())
	default:
		mcp.SetBody(out, len(in.Body()), func(dst []byte) []byte { return append(dst, in.Body()...) })
	}
}

// download is a reply's body on its way through. fasthttp reads it after the
// handler has returned, and cuts the connection if it breaks off.
type download struct {
	io.ReadCloser
	call *Call
	done func()
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	d.call.StreamedBytes += n
	return n, err
}

func (d *download) Close() error {
	err := d.ReadCloser.Close()
	d.call.download = nil
	if d.done != nil {
		d.done()
	}
	return err
}

// Streams reports whether the reply's body is yet to be sent.
func (c *Call) Streams() bool { return c.download != nil }

// AfterStream runs done when the reply that Streams has been sent.
func (c *Call) AfterStream(done func()) { c.download.done = done }
