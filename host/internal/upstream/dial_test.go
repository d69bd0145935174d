package upstream_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/host/internal/upstream"
)

func sayHost(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host) }

// serveTLS returns a configuration that trusts the server, whose certificate
// is for 127.0.0.1 and example.com.
func serveTLS(t *testing.T, handler http.HandlerFunc, config *tls.Config) (*server, *tls.Config) {
	s, listener := unstarted(t, handler)
	listener.TLS = config
	listener.Config.ErrorLog = log.New(io.Discard, "", 0)
	listener.StartTLS()
	trusting := listener.Client().Transport.(*http.Transport).TLSClientConfig
	return s, &tls.Config{RootCAs: trusting.RootCAs, Certificates: listener.TLS.Certificates}
}

func wantReason(t *testing.T, c *upstream.Client, reason string) {
	t.Helper()
	_, err := try(t, c, post(), upstream.Options{})
	wantFailure(t, err, upstream.Unreachable, false)
	if !strings.Contains(err.Error(), reason) || strings.Contains(err.Error(), "127.0.0.1") {
		t.Errorf("error is %q, want %q in it and no address", err, reason)
	}
}

func TestTLS(t *testing.T) {
	s, config := serveTLS(t, sayHost, &tls.Config{ClientAuth: tls.RequireAnyClientCert})
	c := s.client(t, upstream.Origin{Scheme: "https", TLS: config})
	for range 2 {
		wantBody(t, c, get(), upstream.Options{}, s.address)
		wantBody(t, c, post(), upstream.Options{}, s.address)
	}
	wantCount(t, "connections", &s.conns, 1)

	wantReason(t, s.client(t, upstream.Origin{Scheme: "https"}), "certificate")
	wantReason(t, s.client(t, upstream.Origin{Scheme: "https", TLS: config, HostHeader: "other.test"}), "for another name")
	wantReason(t, serveHTTP(t, sayHost).client(t, upstream.Origin{Scheme: "https"}), "does not speak TLS")

	_, err := try(t, serveRaw(t, (*peer).awaitClose).client(t, upstream.Origin{Scheme: "https", ConnectTimeout: short}), post(), upstream.Options{})
	wantFailure(t, err, upstream.Timeout, false)
}

func TestStaleTLSConnectionFailsNoWrite(t *testing.T) {
	idle, stale := make(chan bool), make(chan bool)
	s, config := serveTLS(t, func(w http.ResponseWriter, _ *http.Request) {
		c, _, _ := w.(http.Hijacker).Hijack()
		fmt.Fprint(c, okReply)
		<-idle
		c.Close()
		stale <- true
	}, nil)
	c := s.client(t, upstream.Origin{Scheme: "https", TLS: config})
	for range 2 {
		wantBody(t, c, request("POST", "/", ""), upstream.Options{}, "ok")
		idle <- true
		await(t, "the close", stale)
	}
}

func TestIPv6(t *testing.T) {
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("no IPv6 loopback:", err)
	}
	s, unbound := unstarted(t, sayHost)
	unbound.Listener.Close()
	unbound.Listener, s.address = listener, listener.Addr().String()
	unbound.Start()
	wantBody(t, s.client(t, upstream.Origin{}), get(), upstream.Options{}, s.address)
}

// relay joins p to the server, whatever name p asked for.
func relay(p *peer, to *server) {
	c, err := net.Dial("tcp", to.address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(c, p.reader)
		c.Close()
	}()
	_, _ = io.Copy(p, c)
}

func setProxy(t *testing.T, variable, value string) {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		t.Setenv(name, "")
		t.Setenv(strings.ToLower(name), "")
	}
	t.Setenv(variable, value)
}

func TestPlainHTTPIsForwardedByTheProxy(t *testing.T) {
	proxy := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.RequestURI, " ", r.Header.Get("Proxy-Authorization"))
	})
	setProxy(t, "HTTP_PROXY", "http://user:pass@"+proxy.address)
	wantBody(t, newClient(t, upstream.Origin{Host: "api.test"}), request("POST", "/a%2Fb?q", "{}"), upstream.Options{}, "http://api.test/a%2Fb?q Basic dXNlcjpwYXNz")

	direct := serveHTTP(t, sayHost) // loopback is never proxied
	wantBody(t, direct.client(t, upstream.Origin{}), get(), upstream.Options{}, direct.address)

	t.Setenv("NO_PROXY", ".internal.test")
	for host, want := range map[string]bool{"api.internal.test": false, "api.test": true} {
		if got := upstream.New(upstream.Origin{Host: host}).UsesProxy(); got != want {
			t.Errorf("%s uses the proxy: %t", host, got)
		}
	}
}

func TestTLSIsTunnelled(t *testing.T) {
	s, config := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Host, r.RequestURI, r.Header.Get("Proxy-Authorization"))
	}, nil)
	proxy := serveRaw(t, func(p *peer) {
		if r := p.next(); r.RequestURI != "example.com:443" || r.Header.Get("Proxy-Authorization") != "Basic dXNlcjpwYXNz" {
			p.say("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
			return
		}
		p.say("HTTP/1.1 200 Connection established\r\n\r\n")
		relay(p, s)
	})
	origin := upstream.Origin{Scheme: "https", Host: "example.com", TLS: config}
	setProxy(t, "HTTPS_PROXY", "http://user:pass@"+proxy.address)
	wantBody(t, newClient(t, origin), get(), upstream.Options{}, "example.com/")

	setProxy(t, "HTTPS_PROXY", proxy.address)
	wantReason(t, newClient(t, origin), "its proxy answers with status 407")
}

func TestSOCKSProxy(t *testing.T) {
	s := serveHTTP(t, sayHost)
	proxy := serveRaw(t, func(p *peer) {
		for _, step := range [][2]string{{"\x05\x01\x00", "\x05\x00"}, {"\x05\x01\x00\x03\x08api.test\x00\x50", "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"}} {
			heard := make([]byte, len(step[0]))
			if _, _ = io.ReadFull(p.reader, heard); string(heard) != step[0] {
				return
			}
			p.say(step[1])
		}
		relay(p, s)
	})
	setProxy(t, "HTTP_PROXY", "socks5://"+proxy.address)
	wantBody(t, newClient(t, upstream.Origin{Host: "api.test"}), get(), upstream.Options{}, "api.test")
}
