package host

import (
	"runtime/debug"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/internal/router"
	"github.com/sluice/sluice/host/plugin"
)

// handle is the whole life of a request.
func (g *Gateway) handle(http *fasthttp.RequestCtx) {
	c := http.Conn().(*client)
	call := c.begin(http)
	defer c.end()

	answer, err := c.route()
	if err != nil {
		call.Refuse(err)
		return
	}
	answer(call)
}

// route admits the request and returns what answers it.
func (c *client) route() (answer func(*plugin.Call), err error) {
	call, snapshot := &c.call, c.snapshot
	header := &call.HTTP.Request.Header
	if call.Path, err = router.Normalize(call.Path, call.HTTP.URI().PathOriginal()); err != nil {
		return nil, plugin.Refuse(fasthttp.StatusBadRequest, "%v", err)
	}
	published := snapshot.load.Published[string(call.Path)]
	matched := published == nil && snapshot.load.Router.Match(header, call.Path, &call.Match)
	if matched {
		call.Route = snapshot.Routes[call.Match.Route.Index]
	}

	route := call.Route
	if c.gateway.options.OneClient {
		call.Scheme = route.Protocols[0]
	}
	switch {
	case published != nil:
		return published, nil
	case c.local && len(route.Hosts) == 0 && !c.gateway.AllowsHost(header.Host()):
		return nil, plugin.Refuse(fasthttp.StatusForbidden,
			"this gateway listens on loopback and does not answer to the host %q: name it with --allowed-host", header.Host())
	case !matched, call.Scheme == "https" && !slices.Contains(route.Protocols, "https"):
		return nil, plugin.Refuse(fasthttp.StatusNotFound, "no Route matched with those values")
	case !slices.Contains(route.Protocols, call.Scheme):
		return askForHTTPS, nil
	case route.Endpoint != nil:
		return route.Endpoint.Serve, call.Admit(route)
	}
	return (*plugin.Call).Proxy, call.Admit(route)
}

func askForHTTPS(call *plugin.Call) {
	status, header := call.Route.HTTPSRedirectStatusCode, &call.HTTP.Response.Header
	if status == fasthttp.StatusUpgradeRequired {
		header.Set(fasthttp.HeaderUpgrade, "TLS/1.2, HTTP/1.1")
	} else {
		header.Set(fasthttp.HeaderLocation, "https://"+hostName(call.HTTP.Host())+string(call.HTTP.URI().RequestURI()))
	}
	call.Refuse(plugin.Refuse(status, "Please use HTTPS protocol"))
}

func (c *client) begin(http *fasthttp.RequestCtx) *plugin.Call {
	// This makes fasthttp flush each reply, even to a client that pipelines,
	// so that none can be overtaken by an event stream on the same socket.
	_ = http.SetWriteDeadline(time.Time{})
	c.BeginRequest()
	c.snapshot = c.gateway.acquire()
	c.call.Begin(http)
	c.call.Watcher = *c.gateway.watcher.Load()
	c.call.Route, c.call.Private = c.snapshot.unrouted, &c.snapshot.load.Private
	c.call.ClientIP, c.call.Scheme = c.origin(&http.Request.Header)
	return &c.call
}

// end finishes the call, which for a streamed reply is when that has been sent.
func (c *client) end() {
	if c.survive(recover()) {
		c.call.HTTP.Response.Reset()
		c.call.HTTP.SetConnectionClose()
		c.call.Refuse(plugin.Refuse(fasthttp.StatusInternalServerError, "An unexpected error occurred"))
	}
	if c.call.Streams() {
		c.call.AfterStream(c.finish)
	} else {
		c.finish()
	}
}

func (c *client) finish() {
	defer func() { c.survive(recover()) }()
	c.EndRequest()
	if c.untieStream != nil {
		c.untieStream()
		c.untieStream = nil
	}
	c.call.Finish()
}

// survive logs a panic, which fasthttp would let end the process.
func (c *client) survive(cause any) (panicked bool) {
	if cause != nil {
		c.gateway.process.Log.Error("a request panicked", "cause", cause, "stack", string(debug.Stack()))
	}
	return cause != nil
}
