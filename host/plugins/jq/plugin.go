// Package jq is Kong's jq plugin, a tool's own jq, and the [Sandbox] for
// programs that callers bring. A program runs as a Wasm module of its own where
// filters/jq/compiler can make one, and otherwise on gojq in the built-in module.
// It may import no other plugin.
package jq

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	evaluator "github.com/sluice/sluice/filters/jq"
	"github.com/sluice/sluice/filters/jq/prune"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp/rest"
)

// Kind is the plugin.
var Kind = plugin.Define("jq", 811, plugin.Content, plugin.AllBackends, func(setup *plugin.Setup, cfg *Config) plugin.Hooks {
	f := newFilter(setup, cfg)
	refuseEnvelope(setup, cfg)
	return plugin.Hooks{Filters: func(route *plugin.Route) []plugin.Filter { return []plugin.Filter{f.on(route, "jq")} }}
})

// ForTool returns a tool's own jq on a route, or nil if cfg is.
func ForTool(setup *plugin.Setup, cfg *Config, route *plugin.Route) *plugin.Filter {
	if cfg == nil {
		return nil
	}
	return new(newFilter(setup, cfg).on(route, "tool jq"))
}

// filter is one configuration, compiled.
type filter struct {
	*Config
	setup             *plugin.Setup
	request, response *program // nil where there is none
}

func newFilter(setup *plugin.Setup, cfg *Config) *filter {
	if cfg.RequestProgram.Value == "" && cfg.ResponseProgram.Value == "" {
		setup.Invalid(cfg.Pos, "give request_jq_program, response_jq_program or both")
	}
	for _, status := range cfg.ResponseStatuses {
		if status < 100 || status > 599 {
			setup.Invalid(cfg.Pos, "response_if_status_code has %d; a status is from 100 to 599", status)
		}
	}
	return &filter{
		Config: cfg, setup: setup,
		request:  compile(setup, "request_jq_program", cfg.RequestProgram, cfg.RequestOptions),
		response: compile(setup, "response_jq_program", cfg.ResponseProgram, cfg.ResponseOptions),
	}
}

func (f *filter) on(route *plugin.Route, name string) plugin.Filter {
	hooks := plugin.Filter{Name: name}
	if f.request != nil {
		run := f.request.runner(f.setup, f.Config)
		hooks.Request = func(call *plugin.Call, ex *plugin.Exchange) error {
			request := &ex.Request.HTTP
			if !hasMediaType(f.RequestMediaTypes, request.Header.ContentType()) {
				return nil
			}
			return f.refusal(route, fasthttp.StatusBadRequest, f.request.replaceBody(call, request, run))
		}
	}
	if f.response != nil {
		run := f.response.runner(f.setup, f.Config)
		hooks.Reads = f.appliesTo
		hooks.Response = func(call *plugin.Call, ex *plugin.Exchange) error {
			return f.refusal(route, fasthttp.StatusBadGateway, f.response.replaceBody(call, &ex.Response, run))
		}
	}
	return hooks
}

func (f *filter) appliesTo(ex *plugin.Exchange) bool {
	status := ex.Response.StatusCode()
	if len(f.ResponseStatuses) == 0 && status/100 == 2 || slices.Contains(f.ResponseStatuses, status) {
		contentType := ex.Response.Header.ContentType()
		if len(contentType) == 0 && len(f.ResponseMediaTypes) == 0 && ex.Tool != nil { // a model would read it as JSON all the same
			return jsontext.Value(ex.Response.Body()).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		}
		return hasMediaType(f.ResponseMediaTypes, contentType)
	}
	return false
}

var jsonLines = []string{"application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines", "application/jsonlines"}

func hasMediaType(wanted []string, contentType []byte) bool {
	if len(wanted) == 0 {
		if rest.IsJSON(contentType) {
			return true
		}
		wanted = jsonLines
	}
	mediaType, _, _ := bytes.Cut(contentType, []byte(";"))
	return slices.ContainsFunc(wanted, func(want string) bool {
		want, _, _ = strings.Cut(want, ";")
		return strings.EqualFold(strings.TrimSpace(want), string(bytes.TrimSpace(mediaType)))
	})
}

// refusal turns a failure into the answer for the caller, which has the given
// status if the fault may lie with the body.
func (f *filter) refusal(route *plugin.Route, status int, err error) error {
	if err == nil {
		return nil
	}
	message := err.Error()
	if failure, ok := errors.AsType[*evaluator.Error](err); ok {
		if failure.Quotes {
			message = withoutValues(message)
		}
	} else if !errors.As(err, new(*prune.SyntaxError)) {
		status = fasthttp.StatusInternalServerError
		f.setup.Log.Warn("jq failed", "route", route.Name, "at", f.Pos.String(), "error", message)
	}
	return plugin.Refuse(status, "jq: %s", message)
}

// withoutValues cuts one of gojq's messages before the first value that it
// quotes, which may be just what the program was to hide.
func withoutValues(message string) string {
	at := regexp.MustCompile(`[("\[{]| -?\d`).FindStringIndex(message)
	if at == nil {
		return message
	}
	start := strings.TrimRight(message[:at[0]], ": ")
	switch {
	case !strings.Contains(start, " "):
		return start + " cannot be applied to its input"
	case strings.HasSuffix(start, " to"):
		return start + " its input"
	}
	return start
}
