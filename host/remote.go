package host

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/upstream"
	mcpclient "github.com/sluice/sluice/mcp/client"
)

// Connect returns a client of the MCP server at a URL. header, which gains the
// URL's path, goes with each request; an empty version settles on the newest.
func Connect(ctx context.Context, endpoint string, header *fasthttp.RequestHeader, version string) (*mcpclient.Client, error) {
	target, err := url.Parse(endpoint)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("the endpoint must be a URL such as http://localhost:8000/mcp")
	}
	port, _ := strconv.Atoi(target.Port()) // none is the scheme's
	origin := upstream.New(upstream.Origin{Scheme: target.Scheme, Host: target.Hostname(), Port: port})
	header.SetRequestURI(target.RequestURI())
	transport := func(ctx context.Context, req *fasthttp.Request, resp *fasthttp.Response, idle bool) (io.ReadCloser, error) {
		return origin.Open(ctx, req, resp, upstream.Options{Decode: true, FollowRedirects: true, Idle: idle})
	}
	return mcpclient.Connect(ctx, mcpclient.HTTP(transport), header, version)
}
