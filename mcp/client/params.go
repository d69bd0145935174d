package client

import (
	"bytes"
	"strconv"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"
	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/mcp"
)

// maxParamDepth is how deep in a tool's arguments one that is also a header may lie.
const maxParamDepth = 32

// Params maps the names of a tool's Mcp-Param headers to the paths of the arguments that they repeat.
type Params map[string]string

// ParamsOf reads the x-mcp-header marks of a tool object.
func ParamsOf(tool gjson.Result) Params {
	params := Params{}
	params.collect(tool.Get("inputSchema"), "", maxParamDepth)
	return params
}

func (p Params) collect(schema gjson.Result, prefix string, depth int) {
	if depth == 0 {
		return
	}
	schema.Get("properties").ForEach(func(name, property gjson.Result) bool {
		path := prefix + gjson.Escape(name.Str)
		if header := property.Get("x-mcp-header").Str; httpguts.ValidHeaderFieldName(header) {
			p[mcp.HeaderParam+header] = path
		}
		p.collect(property, path+".", depth-1)
		return true
	})
}

// Mirror returns req with the Mcp-Param headers that its arguments call for, and no others.
func (p Params) Mirror(req *mcp.Request) *mcp.Request {
	next := *req
	next.Header = new(fasthttp.RequestHeader)
	req.Header.CopyTo(next.Header)
	for name := range req.Header.All() {
		if bytes.HasPrefix(name, []byte(mcp.HeaderParam)) {
			next.Header.DelBytes(name)
		}
	}
	for name, path := range p {
		switch value := gjson.GetBytes(req.Arguments, path); value.Type {
		case gjson.String, gjson.True, gjson.False:
			next.Header.Set(name, mcp.EncodeHeaderValue(value.String()))
		case gjson.Number:
			next.Header.Set(name, strconv.FormatFloat(value.Num, 'f', -1, 64))
		}
	}
	return &next
}
