//go:build interop && linux

package soak

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/mcp"
)

// upstream is a REST API at /api, a stateless MCP server at /new and one with
// sessions at /old. It misbehaves as a call's marker asks.
type upstream struct {
	net.Listener
	mu sync.Mutex
	// arrivals counts how often each call has come, by its number.
	arrivals []uint8
}

func startUpstream(t *testing.T) *upstream {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	u := &upstream{Listener: listener}
	go func() {
		for conn, err := u.Accept(); err == nil; conn, err = u.Accept() {
			go u.serve(conn.(*net.TCPConn))
		}
	}()
	return u
}

// arrived adds to a call's count, and returns it.
func (u *upstream) arrived(number int, more uint8) uint8 {
	u.mu.Lock()
	defer u.mu.Unlock()
	for len(u.arrivals) <= number {
		u.arrivals = append(u.arrivals, 0)
	}
	u.arrivals[number] += more
	return u.arrivals[number]
}

func (u *upstream) serve(conn *net.TCPConn) {
	defer conn.Close()
	reader := bufio.NewReader(conn)
	for req := new(fasthttp.Request); req.Read(reader) == nil; {
		path, message := string(req.URI().Path()), gjson.ParseBytes(req.Body())
		marker := string(req.URI().QueryArgs().Peek("marker")) + message.Get("params.arguments.query_marker").Str
		if marker == "" {
			_, _ = io.WriteString(conn, converse(path, &req.Header, message))
			continue
		}
		number, fault := parseMarker(marker)
		u.arrived(number, 1)
		body := func(marker, padding string) string {
			text := `{"marker":"` + marker + `","padding":"` + padding + `"}`
			if path == "/api" {
				return text
			}
			return answer(message, `{"resultType":"complete","content":[{"type":"text","text":`+string(mcp.AppendString(nil, text))+`}]}`)
		}
		if !misbehave(conn, fault, marker, body) {
			return
		}
	}
}

// converse answers what is not a tool call.
func converse(path string, header *fasthttp.RequestHeader, message gjson.Result) string {
	const capabilities = `"capabilities":{"tools":{}},"serverInfo":{"name":"mock","version":"1"}`
	switch method := message.Get("method").Str; {
	case header.IsGet():
		return "HTTP/1.1 405 Method Not Allowed\r\nContent-Length: 0\r\n\r\n"
	case !message.Get("id").Exists():
		return "HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n"
	case method == "tools/list":
		return whole(answer(message, `{"resultType":"complete","tools":[{"name":"write","inputSchema":{"type":"object"}}]}`))
	case method == "server/discover" && path == "/new":
		return whole(answer(message, `{"resultType":"complete","supportedVersions":["2026-07-28"],`+capabilities+`}`))
	case method == "initialize" && path == "/old":
		return whole(answer(message, `{"protocolVersion":"2025-11-25",`+capabilities+`}`), "Mcp-Session-Id: session\r\n")
	}
	return whole(`{"jsonrpc":"2.0","id":` + message.Get("id").Raw + `,"error":{"code":-32601,"message":"no such method"}}`)
}

func answer(to gjson.Result, result string) string {
	return `{"jsonrpc":"2.0","id":` + to.Get("id").Raw + `,"result":` + result + `}`
}

const head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"

func sized(length int, headers ...string) string {
	return fmt.Sprintf("%s%sContent-Length: %d\r\n\r\n", head, strings.Join(headers, ""), length)
}

func whole(body string, headers ...string) string { return sized(len(body), headers...) + body }

var (
	megabyte = strings.Repeat("x", 1<<20)
	// bomb is 10 GiB, as members of one gzip stream.
	bomb = bytes.Repeat(fasthttp.AppendGzipBytes(nil, []byte(strings.Repeat(megabyte, 10))), 1024)
)

// misbehave answers a call, and reports whether the connection goes on.
func misbehave(conn *net.TCPConn, fault, marker string, bodyOf func(marker, padding string) string) bool {
	send := func(text string) bool {
		_, err := io.WriteString(conn, text)
		return err == nil
	}
	body := bodyOf(marker, "")
	switch fault {
	case "hang":
		_, _ = io.Copy(io.Discard, conn)
	case "reset":
		_ = conn.SetLinger(0)
	case "cut":
		send(sized(len(body)) + body[:len(body)/2])
		_ = conn.SetLinger(0)
	case "overstated":
		send(sized(len(body)+10) + body)
	case "endless", "trickle":
		piece, pause := megabyte, time.Duration(0)
		if fault == "trickle" {
			piece, pause = " ", 100*time.Millisecond
		}
		for open := send(head + "\r\n"); open; open = send(piece) {
			time.Sleep(pause)
		}
	case "bomb":
		send(sized(len(bomb), "Content-Encoding: gzip\r\n"))
		_, _ = conn.Write(bomb)
	case "farewell": // the connection ends just as the gateway may use it again
		send(whole(body))
	case "understated": // what is left over would pass for the next call's answer
		return send(whole(body) + whole(bodyOf(newMarker(0, "stray"), "")))
	case "drip":
		for piece := range slices.Chunk([]byte(whole(body)), 8) {
			time.Sleep(5 * time.Millisecond)
			send(string(piece))
		}
		return true
	case "slow", "leave":
		time.Sleep(500 * time.Millisecond)
		return send(whole(body))
	case "large", "deaf":
		return send(whole(bodyOf(marker, strings.Repeat(megabyte, 4))))
	default:
		return send(whole(body))
	}
	return false
}
