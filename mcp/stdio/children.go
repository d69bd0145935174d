package stdio

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/client"
	"github.com/sluice/sluice/mcp/internal/table"
	"github.com/sluice/sluice/mcp/safe"
)

const (
	idleTime = 10 * time.Minute
	// A process that ends by itself within settleTime delays the next start:
	// not at all the first time, and then twice as long each time.
	settleTime             = 10 * time.Second
	minBackOff, maxBackOff = 250 * time.Millisecond, 30 * time.Second
	// maxWait is the longest back-off that a request sits out.
	maxWait = 2 * time.Second
)

// Command is a stdio server's program.
type Command struct {
	// Args begins with the program. No shell reads them.
	Args []string
	// Env is the whole environment.
	Env []string
	Dir string
	// MaxProcesses is how many may run at once.
	MaxProcesses int
	// Log gets each line of standard error, and word of each unexpected end.
	Log func(line string)
	// Mask, if not nil, gets each line of standard output before it is read as
	// a message, and returns it with any secrets hidden.
	Mask func(line []byte) []byte
}

// Children is a transport to a stdio server. It behaves as an HTTP server
// does: each initialize begins a session, which is a process of its own, and
// each stateless caller has one too. Processes start when they are needed.
type Children struct {
	command   Command
	processes table.Table[*process]
	running   sync.WaitGroup
	// alive also counts the processes that are on their way out.
	alive chan struct{}

	mu        sync.Mutex
	closed    bool
	backOff   time.Duration
	notBefore time.Time
	lastEnd   error
}

// NewChildren returns the transport to a command. It starts nothing yet.
func NewChildren(command Command) *Children {
	return &Children{
		command:   command,
		alive:     make(chan struct{}, 2*command.MaxProcesses),
		processes: table.Table[*process]{Limit: command.MaxProcesses, Idle: idleTime, Busy: (*process).Busy, Drop: (*process).Stop},
	}
}

// Close ends every process with all that it has started, and waits for that.
func (c *Children) Close() {
	c.mu.Lock()
	c.closed = true
	c.processes.Clear()
	c.mu.Unlock()
	c.running.Wait()
}

// ServeMCP implements mcp.Handler.
func (c *Children) ServeMCP(ctx context.Context, req *mcp.Request) mcp.Response {
	switch {
	case mcp.IsStateless(req.Version) && req.Action == mcp.EndSession:
		if p, ok := c.processes.Take(callerKey(req)); ok {
			p.Stop()
		}
		return mcp.Response{}
	case mcp.IsStateless(req.Version):
		if !req.IsRequest() {
			return mcp.Response{} // its ids are not the ones that the process knows
		}
		p, err := c.ensure(ctx, callerKey(req), nil)
		if err != nil {
			return client.Failure(err)
		}
		return p.serve(ctx, req)
	case req.Method == mcp.MethodInitialize:
		return c.initialize(ctx, req)
	case req.Session == "":
		return mcp.Fail(mcp.Refused(fasthttp.StatusBadRequest, "the request needs a session"))
	}
	p, ok := c.processes.Get(req.Session)
	switch {
	case !ok || p.Ended():
		c.discard(req.Session, p)
		return mcp.Fail(mcp.Refused(fasthttp.StatusNotFound, "the session's process has ended"))
	case req.Action == mcp.EndSession:
		c.discard(req.Session, p)
		return mcp.Response{}
	}
	return p.serve(ctx, req)
}

// callerKey cannot be a session's, which has no space.
func callerKey(req *mcp.Request) string { return "caller " + req.Caller.Key() }

func (c *Children) discard(key string, p *process) {
	if _, ok := c.processes.TakeIf(key, func(other *process) bool { return other == p }); ok {
		p.Stop()
	}
}

func (c *Children) initialize(ctx context.Context, req *mcp.Request) mcp.Response {
	// The process that has just turned down this caller's server/discover is as good as new.
	unused, _ := c.processes.TakeIf(callerKey(req), (*process).Unused)
	session := rand.Text()
	p, err := c.ensure(ctx, session, unused)
	if err != nil {
		return client.Failure(err)
	}
	response := p.serve(ctx, req)
	if response.Error != nil {
		c.discard(session, p)
		return response
	}
	response.Session = session
	return response
}

// ensure returns the process of a key: the one that it has, else the spare, else a new one.
func (c *Children) ensure(ctx context.Context, key string, spare *process) (*process, error) {
	if p, ok := c.processes.Get(key); ok && !p.Ended() {
		return p, nil
	} else if ok {
		c.discard(key, p)
	}
	p := spare
	if p == nil {
		if err := c.sitOut(ctx); err != nil {
			return nil, err
		}
		p = newProcess(c.command.Log)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		p.Stop()
		return nil, errors.New("its configuration has been replaced")
	}
	kept, ok := c.processes.Add(key, p)
	if !ok {
		p.Stop()
		return nil, fmt.Errorf("all %d of its processes are in use; try again shortly, or raise server.max_processes", c.command.MaxProcesses)
	}
	if kept == p && spare == nil {
		safe.GoIn(&c.running, func() { c.supervise(key, p) })
	}
	return kept, nil
}

func (c *Children) sitOut(ctx context.Context) error {
	c.mu.Lock()
	wait, cause := time.Until(c.notBefore), c.lastEnd
	c.mu.Unlock()
	if wait > maxWait || wait > 0 && !client.Sleep(ctx, wait) {
		return fmt.Errorf("%w; it is started again in %v", cause, wait.Round(time.Second))
	}
	return nil
}

func (c *Children) supervise(key string, p *process) {
	select {
	case c.alive <- struct{}{}:
		defer func() { <-c.alive }()
	case <-p.Stopping():
	}
	started := time.Now()
	p.run(c.command, func(err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if err != nil {
			c.command.Log(err.Error())
		}
		if err == nil || time.Since(started) > settleTime {
			c.backOff = 0
			return
		}
		c.notBefore, c.lastEnd = time.Now().Add(c.backOff), err
		c.backOff = min(max(2*c.backOff, minBackOff), maxBackOff)
	})
	c.discard(key, p)
}
