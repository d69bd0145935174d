package tools

import (
	"cmp"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp"
)

// resultFilter runs the response filters on the parts of one result.
type resultFilter struct {
	inv    *Invocation
	ex     *plugin.Exchange
	status int
	// structured is the result's structuredContent, and filtered what the filters made of it.
	structured, filtered string
	// withheld says that a text was dropped in favour of filtered.
	withheld bool
}

// filterAnswer filters what a server has answered about a tool, a resource or a prompt.
func filterAnswer(inv *Invocation, response *mcp.Response) (err error) {
	req, f := inv.Message, resultFilter{inv: inv, ex: inv.exchange, status: fasthttp.StatusOK}
	if response.ToolFailed || response.Error != nil {
		f.status = fasthttp.StatusInternalServerError
	}
	switch {
	case response.Error != nil && response.Relayed:
		response.Error, err = f.serverError(*response.Error)
	case response.Result == nil:
	case !jsontext.Value(response.Result).IsValid(jsontext.AllowInvalidUTF8(true)):
		// Of two members with one name, a client might read the one that was not filtered.
		err = errors.New("the MCP server's result has a member twice, so it cannot be filtered")
	case req.Method == mcp.MethodReadResource:
		response.Result, err = f.blocksIn(f.withoutOwnMeta(response.Result), "contents", "")
	case req.Method == mcp.MethodGetPrompt:
		response.Result, err = f.blocksIn(f.withoutOwnMeta(response.Result), "messages", "content")
	default:
		response.Result, err = f.toolResult(f.withoutOwnMeta(response.Result), req.Version)
	}
	return err
}

// withoutOwnMeta keeps only the protocol's keys in a result's _meta: servers
// repeat their data there for apps, in shapes that no filter expects.
func (f *resultFilter) withoutOwnMeta(result []byte) []byte {
	meta := gjson.GetBytes(result, "_meta")
	if !meta.IsObject() || f.filtersFor(jsonType)+f.filtersFor(textType) == 0 {
		return result
	}
	var kept []string
	for key, value := range meta.ForEach {
		if strings.HasPrefix(key.Str, "io.modelcontextprotocol/") {
			kept = append(kept, key.Raw+":"+value.Raw)
		}
	}
	result, _ = sjson.SetRawBytes(result, "_meta", []byte("{"+strings.Join(kept, ",")+"}")) // the member is there
	return result
}

func (f *resultFilter) serverError(failed mcp.Error) (_ *mcp.Error, err error) {
	if failed.Message, err = f.run(failed.Message, textType); err != nil || len(failed.Data) == 0 {
		return &failed, err
	}
	data, err := f.run(string(failed.Data), jsonType)
	if failed.Data = jsontext.Value(data); !failed.Data.IsValid(jsontext.AllowInvalidUTF8(true)) {
		failed.Data = nil
	}
	return &failed, err
}

// blocksIn filters the items of a result's list, or else the given member of each.
func (f *resultFilter) blocksIn(result []byte, list, member string) ([]byte, error) {
	var items []string
	for _, item := range gjson.GetBytes(result, list).Array() {
		block := item
		if member != "" {
			block = item.Get(member)
		}
		filtered, _, err := f.block(block)
		if err == nil && member != "" && block.Exists() {
			filtered, err = sjson.SetRaw(item.Raw, member, filtered)
		}
		if err != nil {
			return nil, err
		}
		items = append(items, cmp.Or(filtered, item.Raw))
	}
	if items == nil {
		return result, nil
	}
	return sjson.SetRawBytes(result, list, []byte("["+strings.Join(items, ",")+"]"))
}

// toolResult filters a result's texts and its structuredContent alike.
func (f *resultFilter) toolResult(result []byte, version string) (_ []byte, err error) {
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
	return f.inv.Tool.Plugins.CountResponseFilters(f.inv.Call, f.ex)
}

func (f *resultFilter) run(body, contentType string) (string, error) {
	f.reset(contentType)
	f.ex.Response.SetBodyString(body)
	err := f.inv.Tool.Plugins.FilterResponse(f.inv.Call, f.ex)
	return string(f.ex.Response.Body()), err
}
