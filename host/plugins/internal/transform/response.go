package transform

import (
	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp/rest"
)

// ResponseHooks returns a response transformer.
func ResponseHooks(setup *plugin.Setup, headerLists, jsonLists Lists) plugin.Hooks {
	t := &responseTransformer{
		headers: newRuleSet(setup, part{field: headersField}, headerLists),
		json:    newRuleSet(setup, part{field: "json"}, jsonLists),
	}
	var hooks plugin.Hooks
	if len(t.headers.rules) > 0 {
		hooks.Access, hooks.Response = t.editEndpointHeaders, t.editHeaders
	}
	if len(t.json.rules) > 0 {
		hooks.FilterResponse, hooks.NeedsBody = t.editBody, hasJSON
	}
	return hooks
}

type responseTransformer struct {
	headers, json ruleSet
}

func (t *responseTransformer) editHeaders(_ *plugin.Call, ex *plugin.Exchange) error {
	applyAll(headers{&ex.Response.Header}, t.headers.rules, t.headers.constants)
	return nil
}

// editEndpointHeaders is for an MCP endpoint, whose reply is no upstream's.
func (t *responseTransformer) editEndpointHeaders(call *plugin.Call) error {
	if call.Route.Endpoint != nil && call.Admitting == call.Route {
		applyAll(headers{&call.HTTP.Response.Header}, t.headers.rules, t.headers.constants)
	}
	return nil
}

func hasJSON(ex *plugin.Exchange) bool { return rest.IsJSON(ex.Response.Header.ContentType()) }

// editBody fails rather than pass on a field that should have been removed.
func (t *responseTransformer) editBody(_ *plugin.Call, ex *plugin.Exchange) error {
	if !hasJSON(ex) || len(ex.Response.Body()) == 0 {
		return nil
	}
	body, err := editJSON(ex.Response.Body(), t.json.rules, t.json.constants, nil)
	if err != nil {
		return plugin.Refuse(fasthttp.StatusBadGateway, "the upstream's reply cannot be transformed: %v", err)
	}
	ex.Response.SetBody(body)
	return nil
}
