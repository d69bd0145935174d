package mcpproxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/internal/router"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/client"
	"github.com/sluice/sluice/mcp/proxy"
)

// httpTransport takes the protocol's requests through a route's plugins to its service.
type httpTransport struct {
	source *instance
	route  *plugin.Route
	// binding is the way for a call that came in on another route.
	binding *router.Binding
	// forwardHeaders is server.forward_client_headers.
	forwardHeaders *bool
	// timeout is server.timeout, or zero: an MCP server may rightly work for long.
	timeout time.Duration
}

// transportTo returns the way to a source's server, with no Transport after a mistake.
func (in *instance) transportTo(source *instance, route *plugin.Route) proxy.Upstream {
	timeout := time.Duration(source.Server.Timeout) * time.Millisecond
	if source.command != nil {
		return proxy.Upstream{Key: source.command.key, Transport: source.command.within(timeout), Local: true, View: endpointOf}
	}
	if route.Upstream == nil {
		source.setup.Invalid(source.Pos, "a passthrough needs an MCP server: give its route a service, or set server.command")
		return proxy.Upstream{}
	}
	t := &httpTransport{source: source, route: route, timeout: timeout, forwardHeaders: cmp.Or(source.Server.ForwardClientHeaders, in.Server.ForwardClientHeaders)}
	if t.forwardHeaders == nil && in == source {
		t.forwardHeaders = new(true) // the client talks to this server alone, and means its headers for it
	}
	var err error
	if t.binding, err = source.setup.Router.Bind(route.Route, fasthttp.MethodPost, "", ""); err != nil || t.binding.Route != route.Route {
		t.binding = router.Direct(route.Route, "")
	}
	service := route.Service
	return proxy.Upstream{
		Key:       shortKey(route.ID, " ", service.Protocol, " ", service.Host, " ", service.Port, " ", service.Path),
		Transport: client.HTTP(t.send),
		View:      t.view,
	}
}

// endpointOf keeps apart callers whom the guards of two endpoints know by the same name.
func endpointOf(ctx context.Context) string { return plugin.From(ctx).Route.ID }

// view is what, beside the caller's identity, may make the server see another user or be another server.
func (t *httpTransport) view(ctx context.Context) string {
	call := plugin.From(ctx)
	view := []byte(endpointOf(ctx))
	if call.Route == t.route {
		view = call.AppendClientQuery(append(view, call.Path...))
	}
	if t.forwardHeaders != nil && *t.forwardHeaders {
		for name, value := range call.ClientHeaders() {
			if call.IsPrivateHeader(name) {
				view = append(append(view, '\n'), value...)
			}
		}
	}
	return string(view)
}

func (t *httpTransport) send(ctx context.Context, trip client.Trip) (_ client.Reply, err error) {
	defer t.source.survive(func(cause *mcp.Error) { err = cause })
	call, ex := plugin.From(ctx), plugin.NewExchange(t.route)
	if call.Route == t.route && len(call.Path) > 0 {
		ex.Match = &call.Match
		ex.SetPath(call.Path)
		ex.Request.Query = call.AppendClientQuery(ex.Request.Query)
	} else {
		path := []byte(t.binding.Template)
		t.binding.Match(path, ex.Match) // Bind has found that it does
		ex.SetPath(path)
	}
	addClientHeaders(call, &ex.Request.HTTP.Header, t.forwardHeaders, isTransportHeader)
	trip.Encode(&ex.Request.HTTP)
	ex.MayStream = true
	ex.Options.Idle, ex.Options.FollowRedirects, ex.Options.MaxBody = trip.Idle(), true, 0
	if !trip.Idle() {
		ex.Options.Timeout = t.timeout
	}

	if err := call.ForwardUnfiltered(ctx, ex); err != nil {
		ex.Release()
		if refusal, ok := errors.AsType[*plugin.Refusal](err); ok {
			err = mcp.Refused(refusal.Status, refusal.Error())
		}
		return client.Reply{}, err
	}
	if ex.Stream != nil {
		defer ex.Release()
		return trip.Reply(&ex.Response.Header, ex.Stream), nil
	}
	body := wholeBodies.Get().(*wholeBody)
	body.ex = ex
	body.Reset(ex.Response.Body())
	return trip.Reply(&ex.Response.Header, body), nil
}

// isTransportHeader reports whether a header is the transport's own to set.
func isTransportHeader(name []byte) bool {
	return client.OwnsHeader(name) || string(name) == fasthttp.HeaderAcceptEncoding || string(name) == fasthttp.HeaderContentEncoding
}

// wholeBody reads a reply that has arrived whole, and then recycles its exchange.
type wholeBody struct {
	bytes.Reader
	ex *plugin.Exchange
}

var wholeBodies = sync.Pool{New: func() any { return new(wholeBody) }}

func (b *wholeBody) Close() error {
	b.ex.Release()
	*b = wholeBody{}
	wholeBodies.Put(b)
	return nil
}
