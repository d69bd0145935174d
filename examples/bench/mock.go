//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"net"
	"net/http/httptest"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/examples/weather"
	"github.com/sluice/sluice/mcp"
)

const (
	apiKey   = "0123456789abcdef0123456789abcdef"
	apiQuery = "?appid=" + apiKey + "&units=metric&lat=35.65&lon=139.74"

	smallBody, mediumBody, largeBody = "/0.5KB", "/100KB", "/5MB"
	quakeBody, catalogBody           = "/quakes", "/catalog"
)

// mock is the one upstream of every server under test: a REST API, the same
// over TLS, an MCP server and an identity provider's keys. Its replies are made
// beforehand, so that it leaves its core to the load generator.
type mock struct {
	url, secureURL string
	certificate    string // PEM
	bodies         map[string][]byte
	issuer         issuer
	mcpServer      mcp.Server
}

func startMock() (*mock, error) {
	var sample fasthttp.RequestCtx
	sample.Request.SetRequestURI(weather.Path + apiQuery)
	weather.API(apiKey)(&sample)
	m := &mock{bodies: map[string][]byte{
		smallBody: sample.Response.Body(), mediumBody: issueList(100_000), largeBody: issueList(5_000_000),
		quakeBody: quakeMap(100_000), catalogBody: catalog(100_000),
	}}

	result := append(mcp.AppendString([]byte(`{"content":[{"type":"text","text":`), m.bodies[smallBody]), `}],"isError":false}`...)
	m.mcpServer = mcp.Server{Changes: new(mcp.Changes), Tools: mcp.HandlerFunc(func(_ context.Context, req *mcp.Request) mcp.Response {
		if req.Method == mcp.MethodCallTool {
			return mcp.Response{Result: result}
		}
		return mcp.Response{Result: mcp.AppendToolList(nil, [][]byte{[]byte(`{"name":"get0","inputSchema":{"type":"object"}}`)}, req.Version, false)}
	})}

	plain, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	secure, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	lender := httptest.NewTLSServer(nil) // of its certificate for loopback
	lender.Close()
	m.certificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))
	m.url, m.secureURL = "http://"+plain.Addr().String(), "https://"+secure.Addr().String()
	if m.issuer, err = newIssuer(m.url); err != nil {
		return nil, err
	}
	for _, listener := range []net.Listener{plain, tls.NewListener(secure, lender.TLS)} {
		go func() { _ = (&fasthttp.Server{Handler: m.serve, Logger: silence{}}).Serve(listener) }()
	}
	return m, nil
}

func (m *mock) serve(ctx *fasthttp.RequestCtx) {
	body := m.bodies[string(ctx.Path())]
	switch {
	case string(ctx.Path()) == "/mcp":
		mcp.ServeHTTP(context.Background(), ctx, ctx.PostBody(), &m.mcpServer)
	case string(ctx.Path()) == "/jwks":
		ctx.Success("application/json", m.issuer.keys)
	case body == nil || string(ctx.QueryArgs().Peek("appid")) != apiKey || string(ctx.QueryArgs().Peek("lat")) != "35.65":
		ctx.SetStatusCode(fasthttp.StatusBadRequest)
	default:
		ctx.SetContentType("application/json")
		ctx.Response.SetBodyRaw(body)
	}
}

// silence drops fasthttp's notes on the connections of servers that were stopped.
type silence struct{}

func (silence) Printf(string, ...any) {}
