package wasm

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/host/sandbox"
)

// chain is the plugin's filters on one route, for each hook those that want it.
type chain struct {
	links [2][]*link
}

// link is one filter on one route.
type link struct {
	*loaded
	pool *sandbox.Pool
	log  *slog.Logger
}

func newChain(setup *plugin.Setup, route *plugin.Route, all []*loaded) *chain {
	c := new(chain)
	for _, filter := range all {
		pool, err := filter.newPool(setup, route.Name)
		if err != nil {
			setup.Invalid(route.Pos, "%s: %v", filter.name, err)
			continue
		}
		setup.OnClose(pool.Close)
		for hook := range c.links {
			if pool.Handles(sandbox.Hook(hook)) {
				c.links[hook] = append(c.links[hook], &link{filter, pool, setup.Log})
			}
		}
	}
	return c
}

func (c *chain) hooks() plugin.Hooks {
	hooks := plugin.Hooks{FilterRequest: c.filterRequest, Chains: true}
	if len(c.links[sandbox.OnResponse]) > 0 {
		hooks.FilterResponse, hooks.NeedsBody = c.filterResponse, c.filtersResponse
	}
	for _, link := range slices.Concat(c.links[:]...) {
		hooks.FilteredTools = append(hooks.FilteredTools, link.tools...)
	}
	return hooks
}

func (l *link) selects(ex *plugin.Exchange) bool {
	return len(l.tools) == 0 || plugin.NamesTool(l.tools, ex.Tool, ex.ToolPrefix)
}

func (c *chain) filtersResponse(ex *plugin.Exchange) bool {
	return slices.ContainsFunc(c.links[sandbox.OnResponse], func(l *link) bool { return l.selects(ex) })
}

func (c *chain) filterRequest(call *plugin.Call, ex *plugin.Exchange) error {
	if err := c.run(sandbox.OnRequest, call, ex, nil); err != nil {
		return err
	}
	if c.filtersResponse(ex) {
		call.Keep(c, copyRequest(ex)) // by then the request itself holds the gateway's secrets
	}
	return nil
}

func (c *chain) filterResponse(call *plugin.Call, ex *plugin.Exchange) error {
	sent, _ := call.Kept(c).(*requestCopy)
	return c.run(sandbox.OnResponse, call, ex, cmp.Or(sent, &noRequest))
}

func (c *chain) run(hook sandbox.Hook, call *plugin.Call, ex *plugin.Exchange, sent *requestCopy) error {
	for _, l := range c.links[hook] {
		if !l.selects(ex) {
			continue
		}
		err := call.RunFilter(l.name, ex, func(call *plugin.Call, ex *plugin.Exchange) error {
			return l.run(hook, call, ex, sent)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// run returns nil, or the Refusal that ends the call.
func (l *link) run(hook sandbox.Hook, call *plugin.Call, ex *plugin.Exchange, sent *requestCopy) error {
	if hook == sandbox.OnRequest && isEncoded(&ex.Request.HTTP) {
		return plugin.Refuse(fasthttp.StatusUnsupportedMediaType, "a filter has to read this request: send it without Content-Encoding")
	}
	m := newMessage(call, ex, sent)
	defer m.release()
	err := l.pool.Run(hook, m)
	if err == nil {
		return nil
	}
	if rejection, ok := errors.AsType[*sandbox.Rejection](err); ok {
		usual := [...]int{sandbox.OnRequest: fasthttp.StatusForbidden, sandbox.OnResponse: fasthttp.StatusBadGateway}
		return plugin.Refuse(cmp.Or(m.status, usual[hook]), "%s", cmp.Or(rejection.Reason, "rejected by the filter "+l.name))
	}
	failure, _ := errors.AsType[*sandbox.Failure](err)
	l.log.Warn("filter failed", "filter", l.name, "route", ex.Route.Name, "tool", ex.Tool, "cause", failure.Cause, "reason", failure.Detail)
	return plugin.Refuse(fasthttp.StatusInternalServerError, "the filter %s %s", l.name, failure.Cause)
}

// isEncoded reports a body that would get past a filter unread.
func isEncoded(request *fasthttp.Request) bool {
	return slices.ContainsFunc(request.Header.PeekAll(fasthttp.HeaderContentEncoding), func(coding []byte) bool {
		return len(coding) > 0 && !strings.EqualFold(string(coding), "identity")
	})
}
