package plugin

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/mcp/budget"
	"github.com/sluice/sluice/mcp/rest"
)

// Forward takes an exchange through its route's plugins to the upstream and back.
func (c *Call) Forward(ctx context.Context, ex *Exchange) error {
	if err := c.FilterRequest(ex); err != nil {
		return err
	}
	return c.send(ctx, ex, true)
}

// ForwardUnfiltered is Forward for JSON-RPC, of which filters get only the
// content, by FilterRequest and FilterResponse. Several may run side by side.
func (c *Call) ForwardUnfiltered(ctx context.Context, ex *Exchange) error {
	return c.send(ctx, ex, false)
}

func (c *Call) send(ctx context.Context, ex *Exchange, filtered bool) error {
	c.recordRequest(ex)
	err := c.prepare(ex)
	if err == nil {
		started := time.Now()
		err = c.fetchThrough(ctx, ex, ex.Route.slots, filtered)
		if err == nil {
			c.clean(ex, filtered)
		}
		c.recordReply(ex, started, err)
	}
	if err == nil {
		err = c.receive(ex, filtered)
	}
	if err != nil && ex.Stream != nil {
		_ = ex.Stream.Close()
		ex.Stream = nil
	}
	return err
}

// prepare adds what filters must neither see nor change.
func (c *Call) prepare(ex *Exchange) error {
	header := &ex.Request.HTTP.Header
	if ex.Route.PreserveHost {
		header.SetHostBytes(c.HTTP.Request.Header.Host())
	}
	if service := ex.Route.Service; service != nil && service.Secrets != nil {
		ex.Request.Path, ex.Secrets = service.RevealPath(ex.Request.Path), append(ex.Secrets, service.Secrets...)
	}
	c.addUpstreamValues(ex)
	if ex.Fixed != nil {
		ex.Fixed.apply(ex)
	}
	for _, slot := range ex.Route.slots {
		if instance := slot.pick(c); instance != nil && instance.Request != nil {
			if err := instance.Request(c, ex); err != nil {
				return err
			}
		}
	}
	ex.scratch = ex.appendURI(ex.scratch[:0])
	header.SetRequestURIBytes(ex.scratch)
	// A secret cannot be found in a compressed reply.
	ex.Options.Decode = ex.Options.Decode || ex.Secrets.Masks()
	return c.checkMissingClaim(ex)
}

func (c *Call) fetchThrough(ctx context.Context, ex *Exchange, slots []*Slot, filtered bool) error {
	for i, slot := range slots {
		if instance := slot.pick(c); instance != nil && instance.Around != nil {
			return instance.Around(c, ex, func() error { return c.fetchThrough(ctx, ex, slots[i+1:], filtered) })
		}
	}
	return c.fetch(ctx, ex, filtered)
}

// smallBody is the size up to which reading a whole body is cheaper than streaming it.
const smallBody = 256 << 10

func (c *Call) fetch(ctx context.Context, ex *Exchange, filtered bool) error {
	if ex.Route.Upstream == nil {
		return Refuse(fasthttp.StatusServiceUnavailable, "no Service found with those values")
	}
	if !ex.MayStream {
		return ex.Route.Upstream.Do(ctx, &ex.Request.HTTP, &ex.Response, ex.Options)
	}
	stream, err := ex.Route.Upstream.Open(ctx, &ex.Request.HTTP, &ex.Response, ex.Options)
	if err != nil {
		return err
	}
	length := ex.Response.Header.ContentLength()
	if (length < 0 || length > smallBody) && !c.needsBody(ex, filtered) {
		ex.Stream = stream
		return nil
	}
	defer stream.Close()
	body, err := appendUpTo(ex.Response.SwapBody(nil)[:0], stream, MaxBody+1, &ex.replyClaim)
	ex.Response.SwapBody(body)
	if errors.Is(err, budget.ErrFull) {
		return Refuse(fasthttp.StatusServiceUnavailable, "the upstream's reply is dropped: %v", err)
	}
	if len(body) > MaxBody {
		return Refuse(fasthttp.StatusBadGateway, "the upstream's reply is over the limit of %d bytes", MaxBody)
	}
	return err
}

func (c *Call) needsBody(ex *Exchange, filtered bool) bool {
	for _, slot := range ex.Route.slots {
		instance := slot.pick(c)
		switch {
		case instance == nil, instance.FilterResponse != nil && !filtered:
		case instance.NeedsBody == nil && instance.FilterResponse != nil, instance.NeedsBody != nil && instance.NeedsBody(ex):
			return true
		}
	}
	return false
}

// clean comes before the filters, so that none sees a secret or can re-encode one.
func (c *Call) clean(ex *Exchange, filtered bool) {
	if filtered && (ex.Tool != "" || ex.Route.changesReplies && ex.Stream == nil && c.CountResponseFilters(ex) > 0) {
		rest.DecodeCharset(&ex.Response)
	}
	ex.maskReply()
}

func (c *Call) receive(ex *Exchange, filtered bool) error {
	if filtered && ex.Stream == nil {
		if err := c.FilterResponse(ex); err != nil {
			return err
		}
	}
	for _, slot := range ex.Route.slots {
		if instance := slot.pick(c); instance != nil && instance.Response != nil {
			if err := instance.Response(c, ex); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Call) recordRequest(ex *Exchange) {
	if !c.Logged(ex.Route) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unheard() {
		return
	}
	c.Trip = Trip{Route: ex.Route, URI: ex.appendURI(c.Trip.URI[:0])}
	ex.SpanID = 0
	c.trace(ex)
	if c.Inspector != nil {
		c.Inspector.Before(c, Upstream, ex)
	}
}

func (c *Call) recordReply(ex *Exchange, started time.Time, err error) {
	if !c.Logged(ex.Route) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unheard() {
		return
	}
	c.Secrets = append(c.Secrets, ex.Secrets...)
	c.Trip.Started, c.Trip.Latency = started, time.Since(started)
	if address, ok := ex.Response.RemoteAddr().(*net.TCPAddr); ok {
		c.Trip.Address = address.AddrPort()
	}
	stage := Stage{Phase: Upstream, Name: string(ex.Request.HTTP.Header.Method()), Route: ex.Route, Started: started, Latency: c.Trip.Latency, SpanID: ex.SpanID, Err: err}
	if err == nil {
		c.Trip.Status, stage.Status = ex.Response.StatusCode(), ex.Response.StatusCode()
	}
	c.addStage(stage, ex)
}

// Logged reports whether anything reads the Record of a call that uses route.
func (c *Call) Logged(route *Route) bool {
	return c.Route.logs || route != nil && route.logs || c.Watcher != nil || c.Inspector != nil || c.owedLogs != nil
}
