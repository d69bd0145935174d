package upstream_test

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/internal/upstream"
)

// patience bounds waits that end at once unless something is wrong.
const patience = 10 * time.Second

const okReply = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

// server is an upstream on loopback that counts what reaches it.
type server struct {
	address         string
	conns, requests atomic.Int64
}

// peer is the server's side of one connection.
type peer struct {
	net.Conn
	server *server
	reader *bufio.Reader
}

// next reads a whole request; it is nil when the client has closed.
func (p *peer) next() *http.Request {
	req, err := http.ReadRequest(p.reader)
	if err != nil {
		return nil
	}
	_, _ = io.Copy(io.Discard, req.Body)
	p.server.requests.Add(1)
	return req
}

func (p *peer) say(text string) bool {
	_, err := io.WriteString(p, text)
	return err == nil
}

func (p *peer) awaitClose() { _, _ = io.Copy(io.Discard, p) }

func (p *peer) reset() {
	_ = p.Conn.(*net.TCPConn).SetLinger(0)
	_ = p.Close()
}

// serveRaw runs script on each connection and then closes it.
func serveRaw(t testing.TB, script func(*peer)) *server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	s := &server{address: listener.Addr().String()}
	go func() {
		for {
			c, err := listener.Accept()
			if err != nil {
				return
			}
			s.conns.Add(1)
			go func() {
				defer c.Close()
				script(&peer{Conn: c, server: s, reader: bufio.NewReaderSize(c, 512)})
			}()
		}
	}()
	return s
}

// serveReply answers every request with the same bytes.
func serveReply(t testing.TB, reply string) *server {
	return serveRaw(t, func(p *peer) {
		for p.next() != nil {
			p.say(reply)
		}
	})
}

func serveHTTP(t testing.TB, handler http.HandlerFunc) *server {
	s, listener := unstarted(t, handler)
	listener.Start()
	return s
}

func unstarted(t testing.TB, handler http.HandlerFunc) (*server, *httptest.Server) {
	s := &server{}
	listener := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		handler(w, r)
	}))
	listener.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.conns.Add(1)
		}
	}
	s.address = listener.Listener.Addr().String()
	t.Cleanup(listener.Close)
	return s, listener
}

// client fills in the server's address.
func (s *server) client(t testing.TB, origin upstream.Origin) *upstream.Client {
	host, port, _ := net.SplitHostPort(s.address)
	origin.Host = host
	origin.Port, _ = strconv.Atoi(port)
	return newClient(t, origin)
}

func newClient(t testing.TB, origin upstream.Origin) *upstream.Client {
	client := upstream.New(origin)
	t.Cleanup(client.Close)
	return client
}

func request(method, target, body string) *fasthttp.Request {
	req := &fasthttp.Request{}
	req.Header.SetMethod(method)
	req.Header.SetRequestURI(target)
	req.SetBodyString(body)
	return req
}

func get() *fasthttp.Request { return request("GET", "/", "") }

func post() *fasthttp.Request { return request("POST", "/", "{}") }

func try(t testing.TB, c *upstream.Client, req *fasthttp.Request, opts upstream.Options) (*fasthttp.Response, error) {
	resp := &fasthttp.Response{}
	return resp, c.Do(t.Context(), req, resp, opts)
}

func wantBody(t testing.TB, c *upstream.Client, req *fasthttp.Request, opts upstream.Options, want string) *fasthttp.Response {
	t.Helper()
	resp, err := try(t, c, req, opts)
	if err != nil {
		t.Fatal(err)
	}
	if got := string(resp.Body()); got != want {
		t.Fatalf("body is %.200q (%d bytes), want %.200q (%d bytes)", got, len(got), want, len(want))
	}
	return resp
}

func wantFailure(t testing.TB, err error, kind upstream.Kind, sent bool) {
	t.Helper()
	failure, ok := errors.AsType[*upstream.Error](err)
	if !ok {
		t.Fatalf("error is %v, want kind %d", err, kind)
	}
	if failure.Kind != kind || failure.Sent != sent {
		t.Fatalf("%q has kind %d and sent %t, want %d and %t", failure, failure.Kind, failure.Sent, kind, sent)
	}
}

func wantCount(t testing.TB, what string, count *atomic.Int64, want int64) {
	t.Helper()
	if got := count.Load(); got != want {
		t.Fatalf("%d %s, want %d", got, what, want)
	}
}

func await[T any](t testing.TB, what string, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatalf("still waiting for %s", what)
		panic("unreachable")
	}
}
