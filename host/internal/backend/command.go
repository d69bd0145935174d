package backend

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/proxy"
	"github.com/sluice/sluice/mcp/stdio"
)

// Command is the transport to a server.command. Each configuration has its own
// processes. The Command outlives them while it stays the same, so that the
// streams of an earlier configuration find the new ones.
type Command struct {
	key      string
	children atomic.Pointer[stdio.Children]
}

type commandKey string

// NewCommand returns the transport to a plugin's program. It starts no process yet.
func NewCommand(setup *plugin.Setup, program stdio.Command) *Command {
	key, children := ShortKey(setup.Plugin.ID, program.Args, program.Env), stdio.NewChildren(program)
	setup.OnClose(children.Close)
	shared := plugin.Shared(setup.Load, commandKey(key), func() (*Command, func()) {
		c := &Command{key: key}
		c.children.Store(children)
		return c, nil
	})
	setup.OnLive(func() { shared.children.Store(children) })
	return shared
}

// Upstream returns the server for a proxy. timeout, unless zero, limits each
// request but the handshake, which waits for the program to start.
func (c *Command) Upstream(timeout time.Duration) proxy.Upstream {
	late := fmt.Errorf("it took longer than %v, and the outcome is unknown", timeout)
	transport := func(ctx context.Context, req *mcp.Request) mcp.Response {
		if timeout != 0 && !req.Listens() && req.Method != mcp.MethodInitialize && req.Method != mcp.MethodDiscover {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, timeout, late)
			defer cancel()
		}
		own := *req
		own.Caller.ID = endpointOf(ctx) + " " + req.Caller.Key()
		return c.children.Load().ServeMCP(ctx, &own)
	}
	return proxy.Upstream{Key: c.key, Transport: mcp.HandlerFunc(transport), Local: true, View: endpointOf}
}
