package mcpproxy

import (
	"context"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp"
)

// endpoint is a route that speaks MCP.
type endpoint struct {
	*instance
	route   *plugin.Route
	maxBody int
	handler mcp.Handler
}

// changesKey names an endpoint across reloads.
type changesKey struct{ routeID string }

func (in *instance) newEndpoint(route *plugin.Route, sources []*instance) *plugin.Endpoint {
	tools := in.restTools(route, sources)
	changes := plugin.Shared(in.setup.Load, changesKey{route.ID}, func() (*mcp.Changes, func()) {
		changes := new(mcp.Changes)
		return changes, changes.Close
	})
	in.setup.OnLive(func() { changes.Publish(tools.fingerprint()) })

	e := &endpoint{instance: in, route: route, maxBody: plugin.MaxBody, handler: &mcp.Server{Tools: tools, Changes: changes}}
	if in.MaxRequestBodySize > 0 {
		e.maxBody = min(in.MaxRequestBodySize, plugin.MaxBody)
	}
	return &plugin.Endpoint{
		Serve: e.serve,
		Tools: func(context.Context) ([][]byte, error) { return tools.listings(mcp.Version20260728, nil), nil },
	}
}

func (e *endpoint) serve(call *plugin.Call) {
	if e.Server.ExposeREST && !speaksMCP(call) {
		call.Proxy()
		return
	}
	if origin := call.HTTP.Request.Header.Peek(fasthttp.HeaderOrigin); origin != nil && !e.allowsOrigin(origin) {
		mcp.RefuseHTTP(call.HTTP, fasthttp.StatusForbidden, "this Origin may not use the endpoint: add it to server.allowed_origins")
		return
	}
	body, err := call.Body(e.maxBody)
	if err != nil {
		refusal := plugin.AsRefusal(err)
		mcp.RefuseHTTP(call.HTTP, refusal.Status, refusal.Message)
		return
	}
	mcp.ServeHTTP(call, call.HTTP, body, e)
}

// ServeMCP implements mcp.Handler.
func (e *endpoint) ServeMCP(ctx context.Context, req *mcp.Request) mcp.Response {
	call := plugin.From(ctx)
	call.MCP.Session = req.Session
	started := call.Started
	if req.BatchIndex > 0 {
		// Each message of a batch counts against the limits like a request of its own.
		started = time.Now()
		if err := call.Readmit(); err != nil {
			return refuse(err)
		}
	}
	if req.Listens() {
		call.Detach()
	}
	response := e.handler.ServeMCP(ctx, req)
	if call.Logged(call.ToolRoute) && req.Method != "" {
		e.record(call, req, &response, started)
	}
	return response
}

// refuse turns a plugin's refusal into a JSON-RPC error with its HTTP status.
func refuse(err error) mcp.Response {
	refusal := plugin.AsRefusal(err)
	return mcp.Fail(mcp.Refused(refusal.Status, refusal.Error()))
}
