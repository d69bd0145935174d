package proxy

import (
	"context"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/client"
	"github.com/sluice/sluice/mcp/internal/wire"
	"github.com/sluice/sluice/mcp/safe"
)

// handshakeTime is long enough for npx to fetch a server.
const handshakeTime = 2 * time.Minute

type handshake struct {
	done chan struct{}
	peer *peer
	err  *mcp.Error
}

// initialize passes a client's own handshake on, or else makes one up from server/discover.
func (p *Proxy) initialize(ctx context.Context, req *mcp.Request, l *upstreamSession) mcp.Response {
	response := p.Transport.ServeMCP(ctx, req)
	known := p.negotiate(ctx, req, l, response)
	if l.peer.Store(known); known != nil && known.stateless() {
		return mcp.Response{Result: initResultOf([]byte(known.initResult), gjson.Get(l.initParams, "protocolVersion").Raw)}
	}
	return response
}

// negotiate returns the peer that an answer to initialize leads to, or nil.
//
// A server that speaks both eras but keeps no sessions cannot put questions to
// a 2025 client, so a client that could answer them is better served by translation.
func (p *Proxy) negotiate(ctx context.Context, req *mcp.Request, l *upstreamSession, initialized mcp.Response) (known *peer) {
	if initialized.Error == nil {
		known = &peer{Session: initialized.Session, Cookies: initialized.Cookies, Version: client.VersionOf(initialized), initResult: string(initialized.Result)}
	}
	if initialized.Session != "" && known != nil || client.Inconclusive(initialized.Error) {
		return known
	}
	timeout := probeTime
	if known == nil {
		timeout = handshakeTime // there is nothing else to try, and a program may be slow to start
	}
	response := p.discoverIn(ctx, req, l, timeout)
	if client.Offers(response, mcp.Version20260728) && (known == nil || !client.Offers(response, known.Version) || answersQuestions(l.initParams)) {
		return statelessPeer(response)
	}
	return known
}

func statelessPeer(discovered mcp.Response) *peer {
	return &peer{Version: mcp.Version20260728, initResult: string(discovered.Result)}
}

// discoverIn sends server/discover in the name of a session's client.
func (p *Proxy) discoverIn(ctx context.Context, req *mcp.Request, l *upstreamSession, timeout time.Duration) mcp.Response {
	send := func(ctx context.Context, req *mcp.Request) mcp.Response { return p.sendTranslated(ctx, req, l) }
	return discover(ctx, send, l.declare(req, wire.Request(mcp.MethodDiscover, "{}")), timeout)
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
	if h.peer, h.err = p.findPeer(ctx, req, l); h.peer != nil && !h.peer.stateless() {
		for _, setting := range l.settings() {
			p.pass(ctx, req.With(setting), h.peer)
		}
	}
}

// findPeer makes the handshake that the server and the session call for.
func (p *Proxy) findPeer(ctx context.Context, req *mcp.Request, l *upstreamSession) (*peer, *mcp.Error) {
	if l.multiplexed {
		response := p.discoverIn(ctx, req, l, handshakeTime)
		if response.Error != nil {
			return nil, response.Error
		}
		return statelessPeer(response), nil
	}
	refused := false
	if l.prefersStateless && p.era.Load() != eraSessions {
		response := p.discoverIn(ctx, req, l, probeTime)
		if client.Offers(response, mcp.Version20260728) {
			p.era.Store(eraStateless)
			return statelessPeer(response), nil
		}
		refused = !client.Inconclusive(response.Error)
	}
	if p.Local {
		req.Caller, req.State = mcp.Caller{ID: l.owner}, l.use
	}
	response := client.Handshake(ctx, p.Transport, req, l.initParams)
	known := p.negotiate(ctx, req, l, response)
	if known == nil {
		return nil, response.Error
	}
	if refused && !known.stateless() {
		p.era.CompareAndSwap(eraUnknown, eraSessions)
	}
	return known, nil
}
