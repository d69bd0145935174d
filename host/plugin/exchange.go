package plugin

import (
	"bytes"
	"io"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/internal/router"
	"github.com/sluice/sluice/host/internal/secret"
	"github.com/sluice/sluice/host/internal/upstream"
	"github.com/sluice/sluice/mcp/budget"
	"github.com/sluice/sluice/mcp/rest"
)

// Exchange is one request to an upstream and its reply.
type Exchange struct {
	// Route gives the upstream and the plugins; Match has its regex captures.
	Route *Route
	Match *router.Match
	// Tool and Arguments are the tool call that the request is for, if any.
	Tool      string
	Arguments []byte
	// ToolPrefix is the part of Tool that a listener has put before an MCP server's own name.
	ToolPrefix string

	// Request has the path as the upstream will see it; for filters, without its secrets.
	Request  rest.Request
	Response fasthttp.Response
	// Stream, if not nil, is the reply's body, in place of Response's.
	Stream io.ReadCloser

	Options upstream.Options
	// MayStream lets the reply stream where no plugin needs its body.
	MayStream bool
	// Fixed may be nil.
	Fixed *Fixed
	// Filter is the tool's own, or nil. It is nearest to the client.
	Filter *Hooks
	// Secrets were sent to the upstream, and are masked in its reply.
	Secrets secret.Set
	// SpanID is what a Trace hook has named the trip.
	SpanID uint64

	ownMatch router.Match
	// matched keeps the path that the captures of ownMatch are parts of.
	matched, scratch []byte
	replyClaim       budget.Claim
	// phase is that of the running filters.
	phase Phase
}

var exchanges = sync.Pool{New: func() any { return new(Exchange) }}

// NewExchange returns an empty exchange on a route. Release it after use.
func NewExchange(route *Route) *Exchange {
	ex := exchanges.Get().(*Exchange)
	ex.Route, ex.Match = route, &ex.ownMatch
	ex.Options = upstream.Options{MaxBody: MaxBody, Claim: &ex.replyClaim}
	ex.Request.HTTP.KeepBodyBuffer, ex.Response.KeepBodyBuffer = true, true
	return ex
}

// Release recycles the exchange. It does not close Stream.
func (ex *Exchange) Release() {
	ex.replyClaim.Release()
	ex.Request.HTTP.ReleaseBody(budget.MaxKept)
	ex.Response.ReleaseBody(budget.MaxKept)
	ex.Request.HTTP.Reset()
	ex.Response.Reset()
	ex.Request.Path, ex.Request.Query = budget.Recycle(ex.Request.Path), budget.Recycle(ex.Request.Query)
	ex.scratch = budget.Recycle(ex.scratch)
	ex.Route, ex.Match, ex.ownMatch.Route, ex.Stream, ex.Fixed, ex.Filter = nil, nil, nil, nil, nil, nil
	ex.Tool, ex.ToolPrefix, ex.Arguments, ex.MayStream = "", "", nil, false
	ex.Secrets = emptied(ex.Secrets)
	exchanges.Put(ex)
}

// SetPath sets the upstream's path from a path of the gateway that Match has
// matched. That may be the one in Request.
func (ex *Exchange) SetPath(gatewayPath []byte) {
	path := ex.Route.Service.ConcealPath(ex.Match.AppendUpstreamPath(ex.matched[:0], gatewayPath))
	ex.Request.Path, ex.matched = path, ex.Request.Path
}

func (ex *Exchange) appendURI(dst []byte) []byte {
	dst = append(dst, ex.Request.Path...)
	if len(ex.Request.Query) > 0 {
		dst = append(append(dst, '?'), ex.Request.Query...)
	}
	return dst
}

// maskReply takes the secrets out of whatever the upstream echoed.
func (ex *Exchange) maskReply() {
	if !ex.Secrets.Masks() {
		return
	}
	if header := &ex.Response.Header; ex.Secrets.In(header.Header()) {
		var clean fasthttp.ResponseHeader
		clean.SetNoDefaultContentType(true)
		clean.SetStatusCode(header.StatusCode())
		for name, value := range header.All() {
			clean.AddBytesKV(name, ex.Secrets.Hide(value))
		}
		clean.CopyTo(header)
	}
	if ex.Stream != nil || bytes.IndexByte(ex.Response.Body(), 0) >= 0 {
		ex.Secrets = append(ex.Secrets, ex.Secrets.InUTF16()...)
	}
	if ex.Stream != nil {
		ex.Stream = ex.Secrets.HideStream(ex.Stream)
		ex.Response.Header.SetContentLength(-1)
	} else if body := ex.Response.Body(); ex.Secrets.In(body) {
		ex.Response.SetBody(ex.Secrets.Hide(body))
	}
}
