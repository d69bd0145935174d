package stdio

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"

	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/client"
	"github.com/sluice/sluice/mcp/internal/wire"
	"github.com/sluice/sluice/mcp/safe"
)

const (
	// maxBacklog and maxBacklogMessage bound what is kept for a client that has no stream open yet.
	maxBacklog, maxBacklogMessage = 64, 64 << 10
	inputQueue                    = 16
)

// process is one running server and the requests that are open at it. They
// all have one caller, but may have the same ids, so each gets a new one.
type process struct {
	log      func(string)
	input    chan []byte
	stopping chan struct{}
	quit     func()
	done     chan struct{}
	err      error // why it is done

	mu       sync.Mutex
	lastID   int
	open     []*exchange
	backlog  [][]byte
	answered bool
}

// exchange is an open request, or with no id a 2025 client's stream.
type exchange struct {
	id, clientID string
	method       string
	messages     chan []byte
	left         chan struct{}
}

func newProcess(log func(string)) *process {
	p := &process{log: log, input: make(chan []byte, inputQueue), stopping: make(chan struct{}), done: make(chan struct{})}
	p.quit = sync.OnceFunc(func() { close(p.stopping) })
	return p
}

// stop has the process ended, and does not wait.
func (p *process) stop() { p.quit() }

func (p *process) ended() bool {
	select {
	case <-p.stopping:
	case <-p.done:
	default:
		return false
	}
	return true
}

func (p *process) busy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.open) > 0 || p.lastID == 0 && !p.ended()
}

// unused reports whether the process has yet to do anything for anyone.
func (p *process) unused() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.answered && len(p.open) == 0 && p.lastID > 0 && !p.ended()
}

func (p *process) serve(ctx context.Context, req *mcp.Request) mcp.Response {
	if !req.IsRequest() && req.Action != mcp.OpenStream {
		if err := p.send(ctx, p.translate(req)); err != nil {
			return client.Failure(err)
		}
		return mcp.Response{}
	}
	x, backlog, err := p.begin(req)
	if err != nil {
		return client.Failure(err)
	}
	defer p.end(x)
	if req.IsRequest() {
		message := wire.Set(req.Raw, "id", x.id)
		if wire.Get(message, wire.ProgressToken) != "" {
			message = wire.Set(message, wire.ProgressToken, x.id)
		}
		err = p.send(ctx, message)
	} else {
		err = req.Stream.Open()
		for _, message := range backlog {
			err = req.Stream.Send(message)
		}
	}
	for err == nil {
		select {
		case data := <-x.messages:
			var message mcp.Message
			if _ = message.DecodeReply(data); message.Method == "" { // read has checked it
				return x.answer(req, &message)
			}
			err = req.Stream.Send(x.restore(req, data))
		case <-p.done:
			return client.Failure(p.err)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if req.IsRequest() && req.Method != mcp.MethodInitialize && req.Method != mcp.MethodDiscover {
		select { // nobody can receive the answer any more
		case p.input <- lineOf(wire.Cancellation(x.id)):
		default:
		}
	}
	return client.Failure(err)
}

func (p *process) send(ctx context.Context, message []byte) error {
	if message == nil {
		return nil
	}
	select {
	case p.input <- lineOf(message):
		return nil
	case <-p.done:
		return p.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// translate returns a notification or response as the process must get it, or nil.
func (p *process) translate(req *mcp.Request) []byte {
	if req.Method != mcp.MethodCancelled {
		return req.Raw
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	id := wire.Get(req.Params, "requestId")
	x := p.newest(func(x *exchange) bool { return x.id != "" && x.clientID == id })
	if x == nil {
		return nil
	}
	// The process will not answer, and the client's HTTP request has to end.
	cancelled := wire.Answer(x.id, mcp.Fail(mcp.Errorf(mcp.CodeInternal, "the request was cancelled")))
	safe.Go(func() { x.deliver(cancelled, p.stopping) })
	return wire.Set(req.Raw, "params.requestId", x.id)
}

func (p *process) begin(req *mcp.Request) (x *exchange, backlog [][]byte, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.open) >= MaxRequests {
		return nil, nil, fmt.Errorf("%d requests are open at its process already", MaxRequests)
	}
	x = &exchange{clientID: string(req.ID), method: req.Method, messages: make(chan []byte), left: make(chan struct{})}
	if req.IsRequest() {
		p.lastID++
		x.id = strconv.Itoa(p.lastID)
	} else {
		backlog, p.backlog = p.backlog, nil
	}
	p.open = append(p.open, x)
	return x, backlog, nil
}

func (p *process) end(x *exchange) {
	close(x.left)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open = slices.DeleteFunc(p.open, func(other *exchange) bool { return other == x })
}

func (p *process) read(stdout io.Reader, mask func([]byte) []byte) error {
	lines := newLines(stdout)
	for lines.Scan() {
		var message mcp.Message
		line := bytes.Clone(bytes.TrimSpace(lines.Bytes()))
		if len(line) == 0 {
			continue
		}
		if mask != nil {
			line = mask(line)
		}
		if message.DecodeReply(line) != nil {
			p.log(fmt.Sprintf("not a message, on standard output: %.500s", line))
		} else if x := p.recipient(&message); x != nil {
			x.deliver(line, p.stopping)
		}
	}
	return lines.Err()
}

// recipient finds the exchange that a message belongs to. Only answers,
// progress and subscriptions say so; the rest goes where a client expects it.
func (p *process) recipient(message *mcp.Message) *exchange {
	p.mu.Lock()
	defer p.mu.Unlock()
	id := wire.Get(message.Raw, wire.Meta(mcp.MetaSubscription))
	switch message.Method {
	case "":
		id, p.answered = string(message.ID), p.answered || message.Result != nil
	case mcp.MethodProgress:
		id = wire.Get(message.Params, "progressToken")
	}
	if id != "" || message.Method == "" {
		return p.newest(func(x *exchange) bool { return x.id == id && id != "" })
	}
	call := p.newest(func(x *exchange) bool { return mcp.HasName(x.method) })
	stream := p.newest(func(x *exchange) bool { return x.id == "" })
	switch {
	case call != nil && (stream == nil || message.IsRequest() || message.Method == mcp.MethodLog):
		return call
	case stream == nil && len(p.backlog) < maxBacklog && len(message.Raw) <= maxBacklogMessage:
		p.backlog = append(p.backlog, message.Raw)
	}
	return stream
}

func (p *process) newest(accept func(*exchange) bool) *exchange {
	for _, x := range slices.Backward(p.open) {
		if accept(x) {
			return x
		}
	}
	return nil
}

func (x *exchange) deliver(message []byte, stopping <-chan struct{}) {
	select {
	case x.messages <- message:
	case <-x.left:
	case <-stopping:
	}
}

// restore gives a notification the client's own token or subscription id back.
func (x *exchange) restore(req *mcp.Request, message []byte) []byte {
	if x.method == mcp.MethodListen {
		return wire.Set(message, wire.Meta(mcp.MetaSubscription), req.ID)
	}
	if x.id != "" && wire.Get(message, "params.progressToken") == x.id {
		return wire.Set(message, "params.progressToken", wire.Get(req.Raw, wire.ProgressToken))
	}
	return message
}

func (x *exchange) answer(req *mcp.Request, message *mcp.Message) mcp.Response {
	response := client.ResponseOf(req, message)
	if x.method == mcp.MethodListen && response.Error == nil {
		response.Result = wire.Set(response.Result, wire.ResultMeta(mcp.MetaSubscription), req.ID)
	}
	return response
}
