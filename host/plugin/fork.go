package plugin

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/valyala/fasthttp"
)

// Fork returns a copy of the call that another goroutine can use to reach an
// upstream, even after the call has been answered. It has the request's header
// and all that admission found out; it never ends and answers nobody. The trips
// that it has made when the call is logged count as the call's own.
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
		missingClaim:    c.missingClaim,
		values:          slices.Clone(c.values),
	}
	fork.Started = time.Now() // guards judge tokens and windows by it
	c.HTTP.Request.Header.CopyTo(&fork.HTTP.Request.Header)
	if !c.IsFork() && c.Logged(c.ToolRoute) {
		fork.ToolRoute, fork.Watcher, fork.Inspector, fork.reports = c.ToolRoute, c.Watcher, c.Inspector, true
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.forks) < MaxStages {
			c.forks = append(c.forks, fork)
		}
	}
	return fork
}

// gatherForks moves what the call's forks have recorded into its own Record.
func (c *Call) gatherForks() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, fork := range c.forks {
		fork.mu.Lock()
		c.Stages, c.Secrets = append(c.Stages, fork.Stages...), append(c.Secrets, fork.Secrets...)
		if fork.Trip.Started.After(c.Trip.Started) {
			c.Trip = fork.Trip
		}
		fork.Trip, fork.Stages, fork.Secrets, fork.reports = Trip{}, nil, nil, false
		fork.mu.Unlock()
	}
	c.forks = emptied(c.forks)
}

// unheard reports, under mu, whether the call is a fork whose Record nobody will read.
func (c *Call) unheard() bool { return c.IsFork() && !c.reports }

// IsFork reports whether the call is a copy that no client waits on.
func (c *Call) IsFork() bool { return c.Conn == nil }
