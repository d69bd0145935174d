package console

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/host/admin"
	"github.com/sluice/sluice/host/remote"
	"github.com/sluice/sluice/mcp/client"
)

// outcome is a call as the page shows it.
type outcome struct {
	Stages []*stage `json:"stages"`
	// Result is the tool's result as JSON, and Texts are what a model reads of it.
	Result  *body   `json:"result,omitempty"`
	Texts   []*body `json:"texts,omitempty"`
	IsError bool    `json:"isError"`
	// Error says why there is no result.
	Error string  `json:"error,omitempty"`
	MS    float64 `json:"ms"`
}

// call calls a tool as a client at the browser's address would, guards and all.
func (c *Console) call(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Tool, Arguments, Path string
		Headers               []string
	}
	route := c.route(w, r)
	if route == nil || !decode(w, r, MaxRequest, &request) {
		return
	}
	path := "/" + strings.TrimPrefix(cmp.Or(request.Path, route.PublicPath()), "/")
	target, err := remote.Parse("http://"+cmp.Or(route.PublicHost(), "localhost")+path, request.Headers)
	if err != nil {
		admin.Refuse(w, http.StatusBadRequest, "%v", err)
		return
	}
	scheme := "http"
	if !slices.Contains(route.Protocols, scheme) {
		scheme = "https"
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	seen := new(recorder)
	transport := target.Through(func(context.Context, string, string) (net.Conn, error) {
		return c.gateway.Inspect(peerOf(r), scheme, seen), nil
	})

	started := time.Now()
	result, err := client.CallOnce(ctx, transport, request.Tool, []byte(cmp.Or(request.Arguments, "{}")))
	done := outcome{MS: milliseconds(time.Since(started)), Stages: seen.finish(), IsError: err != nil || gjson.GetBytes(result, "isError").Bool()}
	if err != nil {
		done.Error = err.Error()
	} else {
		done.Result = newBody(result)
	}
	for _, text := range gjson.GetBytes(result, "content.#.text").Array() {
		done.Texts = append(done.Texts, newBody([]byte(text.Str)))
	}
	admin.Reply(w, http.StatusOK, done)
}
