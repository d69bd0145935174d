package backend

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/internal/pipeline"
	"github.com/sluice/sluice/host/internal/router"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/client"
	"github.com/sluice/sluice/mcp/proxy"
)

// HTTP takes the protocol's requests through a chain of plugins to its route's service.
type HTTP struct {
	Plugins *pipeline.Chain
	// Binding is the path for a call that came in on another route.
	Binding *router.Binding
	// ForwardHeaders is server.forward_client_headers.
	ForwardHeaders *bool
	// Timeout is server.timeout, or zero: an MCP server may rightly work for long.
	Timeout time.Duration
}

// Upstream returns the server for a proxy.
func (t *HTTP) Upstream() proxy.Upstream {
	route := t.Plugins.Route
	service := route.Service
	return proxy.Upstream{
		Key:       ShortKey(route.ID, " ", service.Protocol, " ", service.Host, " ", service.Port, " ", service.Path),
		Transport: client.HTTP(t.send),
		View:      t.view, CatalogView: t.catalogView, OnePerson: fromThisMachine,
	}
}

// view is what, beside the caller's identity, may make the server see another user or be another server.
func (t *HTTP) view(ctx context.Context) string {
	call := pipeline.From(ctx)
	view := []byte(endpointOf(ctx))
	if call.Route == t.Plugins.Route {
		view = call.AppendClientQuery(append(view, call.Path...))
	}
	if t.ForwardHeaders != nil && *t.ForwardHeaders {
		for name, value := range call.ClientHeaders() {
			if call.IsPrivateHeader(name) {
				view = append(append(view, '\n'), value...)
			}
		}
	}
	return string(view)
}

// newExchange returns a request to the server with what it takes from the client's.
func (t *HTTP) newExchange(call *plugin.Call) *plugin.Exchange {
	ex := plugin.NewExchange(t.Plugins.Route)
	if call.Route == ex.Route && len(call.Path) > 0 {
		ex.Match = &call.Match
		ex.SetPath(call.Path)
		ex.Request.Query = call.AppendClientQuery(ex.Request.Query)
	} else {
		path := []byte(t.Binding.Template)
		t.Binding.Match(path, ex.Match) // Bind has found that it does
		ex.SetPath(path)
	}
	addClientHeaders(call, &ex.Request.HTTP.Header, t.ForwardHeaders, isTransportHeader)
	return ex
}

func (t *HTTP) send(ctx context.Context, trip client.Trip) (client.Reply, error) {
	call := pipeline.From(ctx)
	ex := t.newExchange(call)
	trip.Encode(&ex.Request.HTTP)
	ex.MayStream = true
	ex.Options.Idle, ex.Options.FollowRedirects, ex.Options.MaxBody = trip.Idle(), true, 0
	if !trip.Idle() {
		ex.Options.Timeout = t.Timeout
	}

	if err := t.Plugins.Send(ctx, call, ex); err != nil {
		ex.Release()
		if refusal, ok := errors.AsType[*plugin.Refusal](err); ok {
			failure := mcp.Refused(refusal.Status, refusal.Error())
			failure.Cause, err = refusal, failure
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
