package proxy_test

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/client"
	"github.com/sluice/sluice/mcp/internal/wire"
	"github.com/sluice/sluice/mcp/mcptest"
	"github.com/sluice/sluice/mcp/proxy"
)

// What HTTP would carry is in brackets before a message. The server gets
// [VERSION] or [VERSION SESSION], and sends [session ID] or [status CODE].
// GET and DELETE stand for the requests that have no message.
func TestTranscripts(t *testing.T) {
	mcptest.ReplayAll(t, func(t *testing.T) (_, _ mcptest.Party) {
		server := &scriptedServer{got: make(chan string, 100)}
		memory := newMemory(t)
		endpoint := memory.Sessions("endpoint", memory.Proxy(proxy.Upstream{Key: "server", Transport: server}))
		caller := &scriptedClient{ctx: t.Context(), endpoint: endpoint, got: make(chan string, 100)}
		return mcptest.Party{Send: caller.send, Got: caller.got}, mcptest.Party{Send: server.send, Got: server.got}
	})
}

var actions = map[string]mcp.Action{"GET": mcp.OpenStream, "DELETE": mcp.EndSession}

type scriptedClient struct {
	ctx      context.Context
	endpoint mcp.Handler
	got      chan string
	session  string
}

func (c *scriptedClient) send(line string) {
	stream := wire.Stream{OnSend: func(message []byte) error { c.got <- string(message); return nil }}
	req := &mcp.Request{Action: actions[line], Session: c.session, Stream: stream, Caller: mcp.Caller{ID: "ada"}}
	if req.Action == mcp.SendMessage {
		req = req.With([]byte(line))
	}
	req.Version = cmp.Or(gjson.Get(line, wire.Meta(mcp.MetaVersion)).Str, oldVersion)
	if !req.IsRequest() && req.Action != mcp.OpenStream {
		c.endpoint.ServeMCP(c.ctx, req)
		return
	}
	go func() {
		response := c.endpoint.ServeMCP(c.ctx, req)
		if req.Method == mcp.MethodInitialize {
			c.session = response.Session // the transcript waits for the answer before it goes on
		}
		if req.IsRequest() {
			c.got <- string(response.AppendMessage(nil, req))
		}
	}()
}

type scriptedServer struct {
	got  chan string
	mu   sync.Mutex
	open []*openRequest
}

type openRequest struct {
	*mcp.Request
	answer chan mcp.Response
}

func (s *scriptedServer) ServeMCP(ctx context.Context, req *mcp.Request) mcp.Response {
	line := "[" + strings.TrimSpace(req.Version+" "+req.Session) + "] " + []string{string(req.Raw), "GET", "DELETE"}[req.Action]
	if !req.IsRequest() && req.Action != mcp.OpenStream {
		s.got <- line
		return mcp.Response{}
	}
	if req.Listens() {
		_ = req.Stream.Open()
	}
	open := &openRequest{req, make(chan mcp.Response, 1)}
	s.mu.Lock()
	s.open = append(s.open, open)
	s.mu.Unlock()
	s.got <- line
	select {
	case response := <-open.answer:
		return response
	case <-ctx.Done():
		return client.Failure(ctx.Err())
	}
}

// send answers the request with the message's id. Any other message goes on the newest open stream.
func (s *scriptedServer) send(line string) {
	var field, value string
	if brackets, rest, ok := strings.Cut(line, "] {"); ok && line[0] == '[' {
		field, value, _ = strings.Cut(brackets[1:], " ")
		line = "{" + rest
	}
	var message mcp.Message
	_ = message.DecodeReply([]byte(line))
	s.mu.Lock()
	defer s.mu.Unlock()
	if message.Method != "" {
		_ = s.open[len(s.open)-1].Stream.Send(message.Raw)
		return
	}
	i := slices.IndexFunc(s.open, func(open *openRequest) bool { return string(open.ID) == string(message.ID) })
	response := client.ResponseOf(s.open[i].Request, &message)
	switch field {
	case "session":
		response.Session = value
	case "status":
		response.Error.Status, _ = strconv.Atoi(value)
	}
	s.open[i].answer <- response
	s.open = slices.Delete(s.open, i, i+1)
}
