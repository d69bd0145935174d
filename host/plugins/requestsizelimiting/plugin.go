// Package requestsizelimiting is Kong's request-size-limiting: it refuses a
// request whose body is over a size, without holding the body in memory. It may
// import no other plugin.
package requestsizelimiting

import (
	"bytes"
	"io"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/plugin"
)

// Kind is the plugin.
var Kind = plugin.Define("request-size-limiting", 951, plugin.Other, build)

type settings struct {
	AllowedPayloadSize   int    `json:"allowed_payload_size" default:"128" check:"min=0,max=2147483646"`
	SizeUnit             string `json:"size_unit" default:"megabytes" check:"enum=megabytes|kilobytes|bytes"`
	RequireContentLength bool   `json:"require_content_length" doc:"Refuse a body that does not announce its size."`
}

var (
	units       = map[string]int{"bytes": 1, "kilobytes": 1 << 10, "megabytes": 1 << 20}
	errTooLarge = &plugin.Refusal{Status: fasthttp.StatusRequestEntityTooLarge, Message: "Request size limit exceeded"}
)

type guard struct {
	limit         int
	requireLength bool
}

func build(_ *plugin.Setup, s *settings) plugin.Hooks {
	g := guard{limit: s.AllowedPayloadSize * units[s.SizeUnit], requireLength: s.RequireContentLength}
	return plugin.Hooks{Access: g.checkAnnounced, Tool: g.checkMessage, Request: g.checkForwarded}
}

func isChunked(call *plugin.Call) bool { return call.HTTP.Request.Header.ContentLength() == -1 }

func (g guard) checkAnnounced(call *plugin.Call) error {
	header := &call.HTTP.Request.Header
	switch {
	case isChunked(call) && g.requireLength:
		return plugin.Refuse(fasthttp.StatusLengthRequired, "A valid Content-Length header is required")
	case header.ContentLength() <= g.limit:
		return nil
	case bytes.EqualFold(header.Peek(fasthttp.HeaderExpect), []byte("100-continue")):
		return &plugin.Refusal{Status: fasthttp.StatusExpectationFailed, Message: errTooLarge.Message}
	}
	return errTooLarge
}

// checkMessage measures a chunked body that the gateway has read.
func (g guard) checkMessage(call *plugin.Call, _, _ string) error {
	if isChunked(call) {
		if _, err := call.Body(g.limit); err != nil {
			return errTooLarge
		}
	}
	return nil
}

// checkForwarded measures a chunked body on its way to the upstream, which
// sees the request break off if it grows too large.
func (g guard) checkForwarded(call *plugin.Call, ex *plugin.Exchange) error {
	req := &ex.Request.HTTP
	if !req.IsBodyStream() {
		return g.checkMessage(call, "", "")
	}
	if isChunked(call) {
		req.SetBodyStream(&boundedReader{req.BodyStream(), g.limit}, -1)
	}
	return nil
}

type boundedReader struct {
	source io.Reader
	left   int
}

func (r *boundedReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if r.left -= n; r.left < 0 {
		return 0, errTooLarge
	}
	return n, err
}
