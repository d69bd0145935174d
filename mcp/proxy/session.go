package proxy

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/internal/wire"
)

// MaxHello is the most bytes of capabilities, name and version that a 2025
// client may declare. They travel in its session id.
const MaxHello = 4 << 10

var errEnded = mcp.Refused(fasthttp.StatusNotFound, "the session is not known here: send initialize again")

var errLongInitParams = mcp.Errorf(mcp.CodeInvalidParams, "the client's capabilities, name and version are over the limit of %d bytes", MaxHello)

// session is a 2025 client. Its id holds a token, from which any replica can
// make the session again; this is the copy that one replica works with.
type session struct {
	token            sessionToken
	endpoint, caller string
	upstreams        sync.Map // by the name of the upstream
	streams          atomic.Int32
	ended            atomic.Bool
}

type sessionToken struct {
	ID string `json:"i"`
	// InitParams is the params of an initialize in the client's name.
	InitParams string          `json:"h"`
	Peers      map[string]peer `json:"p"`
}

func (s *session) busy() bool { return s.streams.Load() > 0 }

// at returns a caller's session at an upstream. The upstream's own guards may know
// more of the caller than the endpoint did, and then the id alone opens nothing.
func (s *session) at(upstream string, caller mcp.Caller) *upstreamSession {
	if caller.ID != s.caller {
		upstream += ":" + hex.EncodeToString(digest(caller.ID)[:12])
	}
	if found, ok := s.upstreams.Load(upstream); ok {
		return found.(*upstreamSession)
	}
	l := &upstreamSession{initParams: s.token.InitParams, owner: "session " + s.token.ID + " " + upstream}
	if known, ok := s.token.Peers[upstream]; ok {
		l.peer.Store(&known)
	}
	found, _ := s.upstreams.LoadOrStore(upstream, l)
	return found.(*upstreamSession)
}

// SessionID returns the name of a request's session in logs, where the id itself must not be.
func SessionID(req *mcp.Request) string {
	if s, ok := req.State.(*session); ok {
		return s.token.ID
	}
	return ""
}

// Sessions gives the 2025 clients of an endpoint their sessions. It must stand
// in front of every [Proxy] and [Federation], once.
func (m *Memory) Sessions(endpoint string, next mcp.Handler) mcp.Handler {
	return mcp.HandlerFunc(func(ctx context.Context, req *mcp.Request) mcp.Response {
		switch {
		case mcp.IsStateless(req.Version):
			return next.ServeMCP(ctx, req)
		case req.Method == mcp.MethodInitialize && req.IsRequest():
			return m.begin(ctx, req, endpoint, next)
		case req.Session == "":
			return next.ServeMCP(ctx, req)
		}
		s := m.find(req, endpoint)
		if s == nil || s.ended.Load() {
			return mcp.Fail(errEnded)
		}
		req.State = s
		switch req.Action {
		case mcp.EndSession:
			s.ended.Store(true)
		case mcp.OpenStream:
			s.streams.Add(1)
			defer s.streams.Add(-1)
		}
		return next.ServeMCP(ctx, req)
	})
}

func (m *Memory) begin(ctx context.Context, req *mcp.Request, endpoint string, next mcp.Handler) mcp.Response {
	params := gjson.ParseBytes(req.Params)
	initParams := initParamsOf(mcp.Negotiate(params.Get("protocolVersion").Str), params.Get("capabilities"), params.Get("clientInfo"))
	if len(initParams) > MaxHello {
		return mcp.Fail(errLongInitParams)
	}
	s := &session{token: sessionToken{ID: rand.Text(), InitParams: initParams}, endpoint: endpoint, caller: req.Caller.ID}
	stream := req.Stream
	req.State, req.Session, req.Stream = s, "", wire.Discard // a stream's header would leave before the id is known
	response := next.ServeMCP(ctx, req)
	req.Stream = stream
	if response.Error != nil {
		return response
	}

	issued := s.token
	issued.Peers = map[string]peer{}
	for upstream, l := range s.upstreams.Range {
		if known := l.(*upstreamSession).peer.Load(); known != nil {
			issued.Peers[upstream.(string)] = *known
		}
	}
	content, err := json.Marshal(issued)
	if err != nil {
		return mcp.Fail(mcp.Errorf(mcp.CodeInternal, "the MCP server's session id is not text"))
	}
	response.Session = m.seal(content, "session "+endpoint, req.Caller)
	m.sessions.Add(response.Session, s)
	return response
}

func (m *Memory) find(req *mcp.Request, endpoint string) *session {
	if s, ok := m.sessions.Get(req.Session); ok {
		if s.caller != req.Caller.ID || s.endpoint != endpoint {
			return nil
		}
		return s
	}
	s := &session{endpoint: endpoint, caller: req.Caller.ID}
	content, ok := m.unseal(req.Session, "session "+endpoint, req.Caller)
	if !ok || json.Unmarshal(content, &s.token) != nil {
		return nil
	}
	s, _ = m.sessions.Add(req.Session, s) // with no room, it serves this one request
	return s
}

// initParamsOf returns the params of an initialize in a client's name.
func initParamsOf(version string, capabilities, info gjson.Result) string {
	declared, client := "{}", mcp.Implementation
	if capabilities.IsObject() {
		declared = capabilities.Get("@ugly").Raw
	}
	if name := info.Get("name").Str; name != "" {
		client = `{"name":` + wire.Quote(name) + `,"version":` + wire.Quote(info.Get("version").Str) + `}`
	}
	return `{"protocolVersion":"` + version + `","capabilities":` + declared + `,"clientInfo":` + client + `}`
}
