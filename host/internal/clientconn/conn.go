// Package clientconn is a client's connection as a context that ends when the
// client leaves, which fasthttp does not notice while a handler runs. It also
// bounds stalled writes. Of the project it imports only nowait.
package clientconn

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/host/internal/nowait"
	"github.com/sluice/sluice/mcp/safe"
)

const (
	// StallTimeout is how long a client may take to accept one write.
	StallTimeout = time.Minute
	// A deadline is moved only by this much or more: each move costs a timer operation.
	deadlineSlack = time.Second
	// writePiece keeps a large reply to a slow client from counting as a stall.
	writePiece = 1 << 20
)

// Conn is a connection and the context of the requests on it.
type Conn struct {
	net.Conn
	context.Context
	cancel context.CancelFunc

	readMu    sync.Mutex // held for each read, by the server or the watcher
	peeked    [1]byte
	hasPeeked bool

	mu           sync.Mutex
	readDeadline time.Time
	serving      bool
	watcher      chan struct{} // closed when the watcher has stopped; nil if none began

	writeRenewed atomic.Int64 // since start
}

var start = time.Now()

// New wraps a connection.
func New(conn net.Conn) *Conn {
	ctx, cancel := context.WithCancel(context.Background())
	c := &Conn{Conn: nowait.Wrap(conn), Context: ctx, cancel: cancel}
	c.writeRenewed.Store(int64(-deadlineSlack))
	return c
}

// BeginRequest allows Done to watch the socket.
func (c *Conn) BeginRequest() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.serving = true
}

// EndRequest stops watching, so that the server can read again.
func (c *Conn) EndRequest() {
	c.mu.Lock()
	watcher := c.watcher
	c.serving, c.watcher = false, nil
	if watcher != nil {
		_ = c.Conn.SetReadDeadline(start)
	}
	c.mu.Unlock()
	if watcher != nil {
		<-watcher
		_ = c.SetDeadline(time.Now().Add(StallTimeout))
	}
}

// Done starts watching the socket, so a quick call, which never asks, pays nothing.
func (c *Conn) Done() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.serving && c.watcher == nil {
		stopped := make(chan struct{})
		c.watcher = stopped
		safe.Go(func() { c.watch(stopped) })
	}
	return c.Context.Done()
}

// Cancel ends the context and leaves the connection open.
func (c *Conn) Cancel() { c.cancel() }

// watch reads one byte ahead. If one comes, the client is still there and has
// more to say, and whether it then leaves shows when that is read.
func (c *Conn) watch(stopped chan<- struct{}) {
	defer close(stopped)
	for {
		err := c.peek()
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			if err != nil {
				c.cancel()
			}
			return
		}
		if !c.keepWatching() {
			return
		}
	}
}

func (c *Conn) peek() error {
	c.readMu.Lock()
	defer c.readMu.Unlock()
	if c.hasPeeked {
		return nil
	}
	n, err := c.Conn.Read(c.peeked[:])
	c.hasPeeked = n > 0
	return err
}

func (c *Conn) keepWatching() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.serving {
		c.readDeadline = time.Now().Add(StallTimeout)
		_ = c.Conn.SetReadDeadline(c.readDeadline)
	}
	return c.serving
}

func (c *Conn) Read(p []byte) (int, error) {
	c.readMu.Lock()
	defer c.readMu.Unlock()
	if c.hasPeeked && len(p) > 0 {
		p[0], c.hasPeeked = c.peeked[0], false
		return 1, nil
	}
	return c.Conn.Read(p)
}

func (c *Conn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		if now := time.Since(start); now-time.Duration(c.writeRenewed.Load()) >= deadlineSlack {
			c.writeRenewed.Store(int64(now))
			_ = c.Conn.SetWriteDeadline(start.Add(now + StallTimeout))
		}
		var n int
		n, err = c.Conn.Write(p[written:min(len(p), written+writePiece)])
		written += n
	}
	if err != nil {
		c.cancel()
	}
	return written, err
}

// SetReadDeadline sets the deadline, give or take a second.
func (c *Conn) SetReadDeadline(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if deadline.Sub(c.readDeadline).Abs() < deadlineSlack {
		return nil
	}
	c.readDeadline = deadline
	return c.Conn.SetReadDeadline(deadline)
}

// SetWriteDeadline does nothing: Write keeps its own.
func (c *Conn) SetWriteDeadline(time.Time) error { return nil }

// SetDeadline sets the read deadline exactly.
func (c *Conn) SetDeadline(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readDeadline = deadline
	return c.Conn.SetReadDeadline(deadline)
}

// Close ends the context and the connection.
func (c *Conn) Close() error {
	c.cancel()
	return c.Conn.Close()
}
