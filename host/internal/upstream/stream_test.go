package upstream_test

import (
	"context"
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/internal/upstream"
)

const (
	event        = "data: 1\n\n"
	chunkedEvent = "9\r\n" + event + "\r\n"
	lastChunk    = "0\r\n\r\n"
)

func wantEvent(t *testing.T, stream io.Reader) {
	t.Helper()
	buffer := make([]byte, 100)
	if n, _ := stream.Read(buffer); string(buffer[:n]) != event {
		t.Fatalf("read %q", buffer[:n])
	}
}

func TestIdleStreamOutlastsTheReadTimeout(t *testing.T) {
	c := serveRaw(t, func(p *peer) {
		p.next()
		p.say(chunkedStart + chunkedEvent)
		time.Sleep(2 * short)
		p.say(chunkedEvent + lastChunk)
	}).client(t, upstream.Origin{ReadTimeout: short})
	stream := open(t, c, upstream.Options{Idle: true})
	wantEvent(t, stream)
	wantEvent(t, stream)
}

func TestBrokenStreamIsAnError(t *testing.T) {
	c := serveRaw(t, func(p *peer) {
		p.next()
		p.say(chunkedStart + chunkedEvent)
	}).client(t, upstream.Origin{})
	content, err := io.ReadAll(open(t, c, upstream.Options{}))
	wantFailure(t, err, upstream.BadReply, true)
	if string(content) != event {
		t.Errorf("read %q", content)
	}
}

func TestLeavingAStreamClosesItsConnection(t *testing.T) {
	closed := make(chan bool, 1)
	c := serveRaw(t, func(p *peer) {
		p.next()
		sayThenHang(chunkedStart + chunkedEvent)(p)
		closed <- true
	}).client(t, upstream.Origin{})
	for _, how := range []string{"cancel", "close while reading", "close"} {
		ctx, cancel := context.WithCancel(t.Context())
		stream, err := c.Open(ctx, get(), &fasthttp.Response{}, upstream.Options{Idle: true})
		if err != nil {
			t.Fatal(err)
		}
		wantEvent(t, stream)
		switch how {
		case "cancel":
			time.AfterFunc(short, cancel)
		case "close while reading":
			time.AfterFunc(short, func() { stream.Close() })
		default:
			stream.Close()
		}
		_, err = io.ReadAll(stream)
		wantFailure(t, err, upstream.Canceled, true)
		await(t, "the connection to close", closed)
		cancel()
	}
}

func TestStreamEndingAfterItsLastEventKeepsTheConnection(t *testing.T) {
	s := serveReply(t, chunkedStart+chunkedEvent+lastChunk)
	c := s.client(t, upstream.Origin{})
	for range 3 {
		stream := open(t, c, upstream.Options{})
		if _, err := stream.Read(make([]byte, len(event)-1)); err != nil {
			t.Fatal(err)
		}
		stream.Close()
	}
	wantCount(t, "connections", &s.conns, 1)
}

func TestStreamEndingJustAfterCloseKeepsTheConnection(t *testing.T) {
	left := make(chan bool)
	s := serveRaw(t, func(p *peer) {
		for p.next() != nil {
			p.say(chunkedStart + chunkedEvent)
			<-left
			p.say(lastChunk)
		}
	})
	c := s.client(t, upstream.Origin{})
	const calls = 50
	for range calls {
		stream := open(t, c, upstream.Options{})
		wantEvent(t, stream)
		stream.Close()
		left <- true
	}
	// A call may come before the last one's end has been read.
	if conns := s.conns.Load(); conns > calls/2 {
		t.Errorf("%d connections for %d calls", conns, calls)
	}
}

func TestIdleStreamsHoldLittleMemory(t *testing.T) {
	reply := paddedReply(30000, chunkedEvent)
	c := serveRaw(t, func(p *peer) {
		p.next()
		p.say(reply)
		<-t.Context().Done()
	}).client(t, upstream.Origin{})
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const streams = 200
	before := heap()
	for range streams {
		wantEvent(t, open(t, c, upstream.Options{Idle: true, Decode: true}))
	}
	each := (heap() - before) / streams
	t.Logf("%d bytes a stream, the test server's included", each)
	if each > 8<<10 {
		t.Error("that is too much")
	}
}
