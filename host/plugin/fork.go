package plugin

import (
	"bytes"
	"context"
	"slices"

	"github.com/valyala/fasthttp"
)

// Fork returns a copy of the call that another goroutine can use to reach an
// upstream, even after the call has been answered. It has the request's header
// and all that admission found out; it never ends, answers nobody and is not logged.
func (c *Call) Fork() *Call {
	fork := &Call{
		Context: context.Background(), HTTP: new(fasthttp.RequestCtx),
		Scheme: c.Scheme, ClientIP: c.ClientIP, Path: bytes.Clone(c.Path), Match: c.Match.Clone(),
		Route: c.Route, Private: c.Private, Identity: c.Identity,
		admitted:        slices.Clone(c.admitted),
		withheldHeaders: slices.Clone(c.withheldHeaders),
		withheldQuery:   slices.Clone(c.withheldQuery),
		upstreamHeaders: slices.Clone(c.upstreamHeaders),
		upstreamQuery:   c.upstreamQuery,
		upstreamSecrets: slices.Clone(c.upstreamSecrets),
		values:          slices.Clone(c.values),
	}
	c.HTTP.Request.Header.CopyTo(&fork.HTTP.Request.Header)
	return fork
}

// IsFork reports whether the call is a copy that no client waits on.
func (c *Call) IsFork() bool { return c.Conn == nil }
