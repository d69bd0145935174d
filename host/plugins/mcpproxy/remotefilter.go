package mcpproxy

import (
	"bytes"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/proxy"
)

// Filters know HTTP bodies. This file shows them a proxied call's arguments,
// and each part of its result, as one.

const jsonType, textType = "application/json", "text/plain; charset=utf-8"

// filterCall returns the call with its arguments as the request filters leave them.
func filterCall(call *plugin.Call, ex *plugin.Exchange, req *mcp.Request, rules *toolRules) (*mcp.Request, error) {
	if rules.filtersReply {
		req = proxy.WithoutTask(req) // a task's result is fetched later, past the filters
	}
	arguments := req.Arguments
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = []byte("{}")
	}
	request := &ex.Request.HTTP
	request.Header.SetMethod(fasthttp.MethodPost)
	request.Header.SetContentType(jsonType)
	request.SetBody(arguments)
	if err := call.FilterRequest(ex); err != nil || bytes.Equal(request.Body(), arguments) {
		return req, err
	}
	filtered := jsontext.Value(bytes.TrimSpace(request.Body()))
	if !filtered.IsValid() || filtered.Kind() != '{' {
		return nil, errors.New("a filter has made the arguments something other than one JSON object")
	}
	message, err := sjson.SetRawBytes(req.Raw, "params.arguments", filtered)
	return req.With(message), err
}

// resultFilter runs the response filters on the parts of one result.
type resultFilter struct {
	call   *plugin.Call
	ex     *plugin.Exchange
	status int
	// structured is the result's structuredContent, and filtered what the filters made of it.
	structured, filtered string
	// withheld says that a text was dropped in favour of filtered.
	withheld bool
}

// filterResult filters a result's texts and its structuredContent alike.
func filterResult(call *plugin.Call, ex *plugin.Exchange, response *mcp.Response, version string) ([]byte, error) {
	// Of two members with one name, a client might read the one that was not filtered.
	if !jsontext.Value(response.Result).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return nil, errors.New("the MCP server's result has a member twice, so it cannot be filtered")
	}
	f := resultFilter{call: call, ex: ex, status: fasthttp.StatusOK}
	if response.ToolFailed {
		f.status = fasthttp.StatusInternalServerError
	}
	result := response.Result
	var err error
	if f.structured = gjson.GetBytes(result, "structuredContent").Raw; f.structured != "" {
		if f.filtered, err = f.run(f.structured, jsonType); err != nil {
			return nil, err
		}
		if value := jsontext.Value(f.filtered); value.IsValid(jsontext.AllowInvalidUTF8(true)) && (value.Kind() == '{' || mcp.IsStateless(version)) {
			result, err = sjson.SetRawBytes(result, "structuredContent", value)
		} else {
			result, err = sjson.DeleteBytes(result, "structuredContent")
		}
	}
	content := gjson.GetBytes(result, "content")
	if err != nil || !content.Exists() && f.structured == "" {
		return result, err
	}

	var blocks []string
	hasFiltered := false
	for _, block := range content.Array() {
		filtered, text, err := f.block(block)
		if err != nil {
			return nil, err
		}
		if filtered != "" {
			blocks, hasFiltered = append(blocks, filtered), hasFiltered || text == f.filtered
		}
	}
	if f.structured != "" && !hasFiltered && (f.withheld || blocks == nil) {
		blocks = append(blocks, `{"type":"text","text":`+string(mcp.AppendString(nil, f.filtered))+`}`)
	}
	return sjson.SetRawBytes(result, "content", []byte("["+strings.Join(blocks, ",")+"]"))
}

// block returns a content block with its text filtered, and that text; nothing if it must go.
func (f *resultFilter) block(block gjson.Result) (filtered, text string, err error) {
	path := "text"
	if block.Get("type").Str == "resource" {
		path = "resource.text"
	}
	original := block.Get(path)
	switch kind := jsontext.Value(original.Str).Kind(); {
	case original.Type != gjson.String:
		return block.Raw, "", nil
	case original.Str == f.structured:
		text = f.filtered
	case (kind == '{' || kind == '[') && jsontext.Value(original.Str).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)):
		text, err = f.run(original.Str, jsonType)
	case f.filtered != f.structured && f.filtersFor(textType) < f.filtersFor(jsonType):
		// Prose may repeat what a filter that reads only JSON has just taken out.
		f.withheld = true
		return "", "", nil
	default:
		text, err = f.run(original.Str, textType)
	}
	if err != nil || text == original.Str {
		return block.Raw, text, err
	}
	filtered, err = sjson.SetRaw(block.Raw, path, string(mcp.AppendString(nil, text)))
	return filtered, text, err
}

func (f *resultFilter) reset(contentType string) {
	f.ex.Response.Reset()
	f.ex.Response.SetStatusCode(f.status)
	f.ex.Response.Header.SetContentType(contentType)
}

func (f *resultFilter) filtersFor(contentType string) int {
	f.reset(contentType)
	return f.call.CountResponseFilters(f.ex)
}

func (f *resultFilter) run(body, contentType string) (string, error) {
	f.reset(contentType)
	f.ex.Response.SetBodyString(body)
	err := f.call.FilterResponse(f.ex)
	return string(f.ex.Response.Body()), err
}
