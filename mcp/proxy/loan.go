package proxy

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/client"
	"github.com/sluice/sluice/mcp/internal/wire"
)

// streamTime is how long a request waits for the server's own stream to open.
// Some servers send its header only with the first event.
const streamTime = time.Second

// loan is a link for a caller that has no session of its own. A caller who can
// be told from others keeps it between requests; anyone else has it for one.
type loan struct {
	link
	caller mcp.Caller
	kept   bool
	users  atomic.Int32
	// lender is the latest request's, whose credentials are the freshest.
	lender atomic.Pointer[lender]

	audience  sync.Mutex
	pump      *pump
	errands   []*errand
	listeners []*listener
}

// lender has what it takes to reach the upstream between requests. Its context is only ever forked.
type lender struct {
	proxy  *Proxy
	origin context.Context
}

// pump reads the server's own stream.
type pump struct {
	opened, ended chan struct{}
	stop          context.CancelFunc
	// refused says, once it has ended, that the server has no such stream.
	refused bool
}

type listener struct {
	mu  sync.Mutex
	req *mcp.Request // nil once the client has left
}

func (l *loan) busy() bool { return l.users.Load() > 0 }

// borrow returns a connected loan, to be released.
func (p *Proxy) borrow(ctx context.Context, req *mcp.Request) (*loan, *mcp.Error) {
	capabilities := gjson.ParseBytes(wire.Delete(req.Capabilities, tasksExtension))
	hello := helloOf(mcp.Version20251125, capabilities, gjson.GetBytes(req.Meta, gjson.Escape(mcp.MetaClientInfo)))
	if len(hello) > MaxHello {
		return nil, errLongHello
	}
	var view string
	if p.View != nil {
		view = p.View(ctx)
	}
	key := string(digest(p.Key, req.Caller.Key(), view, hello))
	distinct := req.Caller.ID != "" || p.Local

	l, ok := p.memory.loans.Get(key)
	if !ok || !distinct && !l.sessionless() {
		l = &loan{link: link{hello: hello}, caller: req.Caller, kept: distinct}
	}
	l.lender.Store(&lender{p, p.memory.fork(ctx)})
	if distinct && !ok {
		if l, ok = p.memory.loans.Add(key, l); !ok {
			return nil, &mcp.Error{Code: mcp.CodeInternal, Message: "too many callers use sessions of 2025 servers; try again shortly", Status: fasthttp.StatusServiceUnavailable}
		}
	}
	l.users.Add(1)
	known, err := p.connect(ctx, req, &l.link, nil)
	if err != nil {
		l.release()
		return nil, err
	}
	if !l.kept && known.Session == "" { // the server keeps nothing that callers could share
		shared := &loan{link: link{hello: hello}, caller: req.Caller, kept: true}
		shared.peer.Store(known)
		shared.lender.Store(l.lender.Load())
		p.memory.loans.Add(key, shared)
	}
	return l, nil
}

func (l *loan) sessionless() bool {
	known := l.peer.Load()
	return known != nil && known.Session == ""
}

func (l *loan) release() {
	switch {
	case l.users.Add(-1) > 0:
	case !l.kept:
		l.close()
	case l.lender.Load().proxy.Local:
		l.stopPump() // a process with an open stream could not make room for another
	}
}

func (l *loan) close() {
	l.later(func(ctx context.Context, p *Proxy) {
		p.tell(ctx, &mcp.Request{Action: mcp.EndSession, Caller: l.caller, Stream: wire.Discard}, &l.link)
	})
	l.stopPump()
}

func (l *loan) stopPump() {
	l.audience.Lock()
	defer l.audience.Unlock()
	if l.pump != nil && !l.busy() {
		l.pump.stop()
		l.pump = nil
	}
}

func (l *loan) later(f func(context.Context, *Proxy)) {
	from := l.lender.Load()
	from.proxy.memory.farewell(from.origin, func(ctx context.Context) { f(ctx, from.proxy) })
}

// request returns a message as a 2025 request of the loan's caller.
func (l *loan) request(message []byte) *mcp.Request {
	return (&mcp.Request{Version: mcp.Version20251125, Caller: l.caller, Stream: wire.Discard}).With(message)
}

// decline answers a server's request that no client will.
func (l *loan) decline(request []byte) {
	answer := l.request(wire.Answer(wire.Get(request, "id"), client.Unasked(gjson.GetBytes(request, "method").Str)))
	l.later(func(ctx context.Context, p *Proxy) { p.tell(ctx, answer, &l.link) })
}

// listen makes sure that the server's own stream is being read.
func (l *loan) listen(ctx context.Context) *pump {
	l.audience.Lock()
	current := l.pump
	if current == nil {
		from := l.lender.Load()
		pumping, stop := context.WithCancel(from.proxy.memory.fork(from.origin))
		current = &pump{opened: make(chan struct{}), ended: make(chan struct{}), stop: stop}
		l.pump = current
		go l.read(pumping, from.proxy, current)
	}
	l.audience.Unlock()
	select {
	case <-current.opened:
	case <-ctx.Done():
	}
	return current
}

func (l *loan) read(ctx context.Context, p *Proxy, current *pump) {
	opened := sync.OnceFunc(func() { close(current.opened) })
	defer time.AfterFunc(streamTime, opened).Stop()
	stream := wire.Stream{OnOpen: func() error { opened(); return nil }, OnSend: l.dispatch}
	response := p.serveLinked(ctx, &mcp.Request{Action: mcp.OpenStream, Version: mcp.Version20251125, Caller: l.caller, Stream: stream}, &l.link)

	current.stop()
	l.audience.Lock()
	if current.refused = client.OffersNoStream(response.Error); !current.refused && l.pump == current {
		l.pump = nil
	}
	l.audience.Unlock()
	close(current.ended)
	opened()
}

// dispatch hands on what the server sends outside any request. Many servers ask
// their questions and report their progress there.
func (l *loan) dispatch(message []byte) error {
	l.audience.Lock()
	errands := slices.Clone(l.errands)
	l.audience.Unlock()
	for _, e := range slices.Backward(errands) {
		if e.claim(message) {
			return nil
		}
	}
	l.unclaimed(message)
	return nil
}

func (l *loan) unclaimed(message []byte) {
	if wire.Get(message, "id") != "" {
		l.decline(message)
		return
	}
	l.audience.Lock()
	listeners := slices.Clone(l.listeners)
	l.audience.Unlock()
	for _, to := range listeners {
		to.mu.Lock()
		if to.req != nil && wants(to.req, message) {
			_ = to.req.Stream.Send(tagged(to.req, message)) // its own request notices a client that has left
		}
		to.mu.Unlock()
	}
}

// join adds a member to one of the loan's lists, until leave is called.
func join[T comparable](l *loan, list *[]T, member T) (leave func()) {
	l.audience.Lock()
	defer l.audience.Unlock()
	*list = append(*list, member)
	return func() {
		l.audience.Lock()
		defer l.audience.Unlock()
		*list = slices.DeleteFunc(*list, func(other T) bool { return other == member })
	}
}
