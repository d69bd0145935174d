package mcp

import (
	"bytes"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	eventStreamType = "text/event-stream"
	// heartbeatInterval is below the idle timeouts of common proxies and clients.
	heartbeatInterval = 20 * time.Second
	comment           = ":\n\n"
)

// IsEventStream reports whether a Content-Type is that of server-sent events.
func IsEventStream(contentType []byte) bool {
	return bytes.EqualFold(contentType[:min(len(contentType), len(eventStreamType))], []byte(eventStreamType))
}

func acceptsEvents(header *fasthttp.RequestHeader) bool {
	return bytes.Contains(header.Peek(fasthttp.HeaderAccept), []byte(eventStreamType))
}

// eventStream sends server-sent events. fasthttp streams a body only after the
// handler has returned, so this writes to the connection itself and ends it
// afterwards. That keeps a streamed call on one goroutine, like any other.
type eventStream struct {
	http *fasthttp.RequestCtx

	mu        sync.Mutex
	opened    bool
	err       error
	heartbeat *time.Timer
}

func (s *eventStream) Open() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open()
	return s.err
}

func (s *eventStream) Send(message []byte) error { return s.sendEvent("message", message) }

func (s *eventStream) sendEvent(name string, message []byte) error {
	event := make([]byte, 0, len(message)+32)
	event = append(append(append(event, "event: "...), name...), '\n')
	for line := range bytes.FieldsFuncSeq(message, func(r rune) bool { return r == '\n' || r == '\r' }) {
		event = append(append(append(event, "data: "...), line...), '\n')
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.open()
	s.writeChunk(append(event, '\n'))
	return s.err
}

func (s *eventStream) open() {
	if s.opened {
		return
	}
	s.opened = true
	s.http.HijackSetNoResponse(true)
	s.http.Hijack(func(net.Conn) {})

	header := &s.http.Response.Header
	header.SetContentType(eventStreamType)
	header.Set(fasthttp.HeaderCacheControl, "no-cache")
	header.Set("X-Accel-Buffering", "no")
	header.SetConnectionClose()
	// HTTP/1.0, which nginx speaks to upstreams by default, has no chunks.
	if s.http.Request.Header.IsHTTP11() {
		header.SetContentLength(-1)
	} else {
		header.SetContentLength(-2)
		header.Del(fasthttp.HeaderTransferEncoding)
	}
	_, s.err = s.http.Conn().Write(header.Header())
	s.writeChunk([]byte(comment))
	s.heartbeat = time.AfterFunc(heartbeatInterval, s.beat)
}

func (s *eventStream) beat() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writeChunk([]byte(comment)); s.err == nil {
		s.heartbeat.Reset(heartbeatInterval)
	}
}

func (s *eventStream) writeChunk(data []byte) {
	if s.err != nil {
		return
	}
	if s.http.Request.Header.IsHTTP11() {
		data = fmt.Appendf(nil, "%x\r\n%s\r\n", len(data), data)
	}
	_, s.err = s.http.Conn().Write(data)
}

func (s *eventStream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opened {
		s.heartbeat.Stop()
		s.writeChunk(nil)
		s.err = net.ErrClosed
	}
}
