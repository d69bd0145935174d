package proxy

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/client"
	"github.com/sluice/sluice/mcp/internal/wire"
	"github.com/sluice/sluice/mcp/safe"
)

// handshakeTime is long enough for npx to fetch a server.
const handshakeTime = 2 * time.Minute

// peer is what a handshake settled with an upstream.
type peer struct {
	Session string `json:"s,omitempty"`
	Version string `json:"v"`
	// initResult is the result of initialize. Session tokens go without it.
	initResult string
}

func (p *peer) stateless() bool { return mcp.IsStateless(p.Version) }

// upstreamSession is one caller's 2025 session with one upstream, or what
// stands in for it where the upstream is stateless.
type upstreamSession struct {
	initParams string
	// owner is the caller that a stateless upstream takes a session for, so
	// that a local one gives it a process of its own. A pooled session has none.
	owner string
	peer  atomic.Pointer[peer] // nil before the handshake

	mu        sync.Mutex
	handshake *handshake // the one under way
	ended     bool
	// What the client has set, to be set again when the upstream forgets it.
	level      string
	subscribed map[string]bool
	running    []*cancelable
	// For a stateless upstream: the questions that the client has yet to
	// answer, and the stream that has to hear of new subscriptions.
	asked    map[string]chan<- []byte
	relisten chan chan struct{}
}

type handshake struct {
	done chan struct{}
	peer *peer
	err  *mcp.Error
}

// initialize passes a client's own handshake on, or else makes one up from server/discover.
func (p *Proxy) initialize(ctx context.Context, req *mcp.Request, l *upstreamSession) mcp.Response {
	response := p.Transport.ServeMCP(ctx, req)
	known, discovered := p.negotiate(ctx, req, l, response)
	if l.peer.Store(known); discovered != nil {
		return mcp.Response{Result: initResultOf(discovered, gjson.Get(l.initParams, "protocolVersion").Raw)}
	}
	return response
}

// negotiate returns the peer that an answer to initialize leads to, or nil. Where
// that is a stateless one, it also returns the result of server/discover.
//
// A server that speaks both eras but keeps no sessions cannot put questions to
// a 2025 client, so a client that could answer them is better served by translation.
func (p *Proxy) negotiate(ctx context.Context, req *mcp.Request, l *upstreamSession, initialized mcp.Response) (known *peer, discovered []byte) {
	if initialized.Error == nil {
		known = &peer{Session: initialized.Session, Version: client.VersionOf(initialized), initResult: string(initialized.Result)}
	}
	if initialized.Session != "" && known != nil || client.Inconclusive(initialized.Error) {
		return known, nil
	}
	timeout := probeTime
	if known == nil {
		timeout = handshakeTime // there is nothing else to try, and a program may be slow to start
	}
	response := p.discover(ctx, l.declare(req, wire.Request(mcp.MethodDiscover, "{}")), timeout)
	if client.Offers(response, mcp.Version20260728) && (known == nil || !client.Offers(response, known.Version) || answersQuestions(l.initParams)) {
		return &peer{Version: mcp.Version20260728}, response.Result
	}
	return known, nil
}

// connect returns a session's peer, after a handshake if it has none or a stale
// one. The handshake goes on when ctx ends, so that a slow server gets there.
func (p *Proxy) connect(ctx context.Context, req *mcp.Request, l *upstreamSession, stale *peer) (*peer, *mcp.Error) {
	if known := l.peer.Load(); known != nil && known != stale {
		return known, nil
	}
	l.mu.Lock()
	if known := l.peer.Load(); known != nil && known != stale {
		l.mu.Unlock()
		return known, nil
	}
	if l.ended {
		l.mu.Unlock()
		return nil, errEnded
	}
	h := l.handshake
	if h == nil {
		h = &handshake{done: make(chan struct{})}
		l.handshake = h
		forked, own := p.memory.fork(ctx), &mcp.Request{Caller: req.Caller, Stream: wire.Discard}
		safe.Go(func() { p.runHandshake(forked, own, l, h) })
	}
	l.mu.Unlock()
	select {
	case <-h.done:
		return h.peer, h.err
	case <-ctx.Done():
		return nil, client.Failure(context.Cause(ctx)).Error
	}
}

func (p *Proxy) runHandshake(ctx context.Context, req *mcp.Request, l *upstreamSession, h *handshake) {
	defer close(h.done)
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	defer func() {
		l.mu.Lock()
		l.handshake = nil
		l.peer.Store(h.peer)
		ended := l.ended
		l.mu.Unlock()
		if ended {
			req.Action = mcp.EndSession
			p.notify(ctx, req, l)
		}
	}()
	defer safe.Recover(func(error) { h.peer, h.err = nil, errPanic })
	response := client.Handshake(ctx, p.Transport, req, l.initParams)
	if h.peer, _ = p.negotiate(ctx, req, l, response); h.peer == nil {
		h.err = response.Error
	} else if !h.peer.stateless() {
		for _, setting := range l.settings() {
			p.pass(ctx, req.With(setting), h.peer)
		}
	}
}

// serveInSession has a 2025 message answered in a session. If the upstream has
// forgotten the session, it shakes hands again and resends once.
func (p *Proxy) serveInSession(ctx context.Context, req *mcp.Request, l *upstreamSession) mcp.Response {
	if !req.IsRequest() && req.Action != mcp.OpenStream {
		return p.notify(ctx, req, l)
	}
	if err := l.admit(req); err != nil {
		return mcp.Fail(err)
	}
	var stale *peer
	for {
		known, err := p.connect(ctx, req, l, stale)
		if err != nil {
			return mcp.Response{Error: err, Relayed: true}
		}
		response := p.ask(ctx, req, l, known)
		if response.Error == nil {
			l.remember(ctx, req)
		}
		if stale != nil || !sessionLost(known, response.Error) {
			return response
		}
		stale = known
	}
}

func (p *Proxy) ask(ctx context.Context, req *mcp.Request, l *upstreamSession, known *peer) mcp.Response {
	if known.Session != "" {
		return p.pass(ctx, req, known)
	}
	// With no session to tell callers' ids apart, hanging up is the only way to cancel.
	running := l.start(ctx, req.ID)
	defer l.finish(running)
	if known.stateless() {
		return p.askStateless(running, req, l)
	}
	return p.pass(running, req, known)
}

// notify passes on what expects no answer. None of it is worth a handshake.
func (p *Proxy) notify(ctx context.Context, req *mcp.Request, l *upstreamSession) mcp.Response {
	if req.Action == mcp.EndSession {
		l.mu.Lock()
		l.ended = true
		l.mu.Unlock()
	}
	known := l.peer.Load()
	switch {
	case req.Action == mcp.EndSession && known != nil && known.stateless() && p.Local && l.owner != "":
		p.Transport.ServeMCP(ctx, &mcp.Request{Action: mcp.EndSession, Version: known.Version, Caller: mcp.Caller{ID: l.owner}, Stream: wire.Discard})
	case known == nil, known.Session == "" && req.Action == mcp.EndSession:
	case known.Session == "" && req.Method == mcp.MethodCancelled:
		l.cancel(wire.Get(req.Params, "requestId"))
	case known.stateless():
		l.answered(req)
	default:
		if response := p.pass(ctx, req, known); req.Action == mcp.SendMessage && !sessionLost(known, response.Error) {
			return response
		}
	}
	return mcp.Response{}
}

// pass sends req as it is, in the upstream's session.
func (p *Proxy) pass(ctx context.Context, req *mcp.Request, known *peer) mcp.Response {
	session, version := req.Session, req.Version
	req.Session, req.Version = known.Session, known.Version
	response := p.Transport.ServeMCP(ctx, req)
	req.Session, req.Version = session, version
	return response
}

// declare returns a message as a stateless request in the name of the upstream session's client.
func (l *upstreamSession) declare(req *mcp.Request, message []byte) *mcp.Request {
	initParams := gjson.Parse(l.initParams)
	// Tasks have another shape in each era, and are not translated.
	capabilities := wire.Delete([]byte(initParams.Get("capabilities").Raw), "tasks", "roots.listChanged", tasksExtension)
	message = wire.Declare(wire.Delete(message, "params.task"), string(capabilities), initParams.Get("clientInfo").Raw)
	// A 2025 client that has set no level gets whatever the server logs.
	next := req.With(wire.Set(message, wire.Meta(mcp.MetaLogLevel), wire.Quote(cmp.Or(l.logLevel(), levels[0]))))
	next.Version, next.Session, next.Caller.ID = mcp.Version20260728, "", cmp.Or(l.owner, req.Caller.ID)
	return next
}
