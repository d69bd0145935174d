//go:build !wasip1

package filter

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/guest-sdk/abi"
)

// Sample describes a message for a test. Pass its Request or Response to a
// hook, then read the changes back from the same value.
type Sample struct {
	Route, Tool, Consumer string
	Groups                []string
	Claims, Arguments     string // JSON
	Method, Path, Query   string // GET / by default
	Status                int    // 200 by default
	Header                map[string]string
	Body                  string
}

// Request returns a request with the sample's headers and body.
func (s Sample) Request() *Request {
	return &Request{s.call(abi.RequestHeaders, abi.RequestBody)}
}

// Response returns a response with the sample's status, headers and body.
func (s Sample) Response() *Response {
	response := &Response{s.call(abi.ResponseHeaders, abi.ResponseBody)}
	response.SetStatus(cmp.Or(s.Status, 200))
	return response
}

func (s Sample) call(headers, body abi.Field) *Call {
	call := new(Call)
	for field, value := range map[abi.Field]string{
		abi.Route:     s.Route,
		abi.Tool:      s.Tool,
		abi.Consumer:  s.Consumer,
		abi.Groups:    strings.Join(s.Groups, "\n"),
		abi.Claims:    s.Claims,
		abi.Arguments: s.Arguments,
		abi.Method:    cmp.Or(s.Method, "GET"),
		abi.Path:      cmp.Or(s.Path, "/"),
		abi.Query:     s.Query,
		body:          s.Body,
	} {
		call.set(field, []byte(value))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Header)) {
		Header{call, headers}.Add(name, s.Header[name])
	}
	return call
}

// Outside the gateway a test calls the hooks, and a call holds all of its values itself.

func register(func([]byte) (Hooks, error)) {}

func hostRead(abi.Field, []byte) []byte { return nil }

func hostWrite(abi.Field, []byte) {}

func hostLog(line string) { println(line) }
