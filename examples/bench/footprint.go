//go:build linux

package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

// printStartTimes prints the time from exec to a verified tool result.
func (b *bench) printStartTimes() error {
	fmt.Print("\n| Start to first answer | ms |\n|---|--:|\n")
	for _, c := range []benchCase{
		{name: "no filters", body: smallBody, contenders: []contender{plain}},
		{name: "jq, warm cache", body: smallBody, program: weatherProgram, contenders: []contender{sandboxed}},
		{name: "1,000 routes, 10,000 tools", body: smallBody, contenders: []contender{manyRoutes}},
	} {
		var times []time.Duration
		for range 5 {
			began := time.Now()
			e, err := b.enter(&c, c.contenders[0])
			if err != nil {
				return err
			}
			times = append(times, time.Since(began))
			e.server.stop()
		}
		slices.Sort(times)
		fmt.Printf("| %s | %d |\n", c.name, times[len(times)/2].Milliseconds())
	}
	return nil
}

// printIdleStreams prints the memory that a client costs while it only listens.
func (b *bench) printIdleStreams() error {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return err
	}
	fmt.Print("\n| Idle streams | Streams | KB each |\n|---|--:|--:|\n")
	for i, contender := range []contender{plain, passthrough} {
		// A stream that is passed through takes two sockets, here as in the gateway.
		open, _ := os.ReadDir("/proc/self/fd")
		count := min(b.streams, (int(files.Cur)-len(open)-100)/(i+1))
		e, err := b.enter(&benchCase{body: smallBody}, contender)
		if err != nil {
			return err
		}
		before := e.server.residentMB()
		streams, err := openStreams(e.server.address, count)
		after := e.server.residentMB()
		e.server.stop()
		for _, stream := range streams {
			_ = stream.Close()
		}
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %d | %.1f |\n", contender.name, count, (after-before)*1000/float64(count))
	}
	return nil
}

const listen = `{"jsonrpc":"2.0","id":1,"method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true},` +
	`"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`

func openStreams(address string, count int) (streams []net.Conn, err error) {
	for range count {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return streams, err
		}
		streams = append(streams, conn)
		_ = conn.SetDeadline(time.Now().Add(patience))
		fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAccept: application/json, text/event-stream\r\nContent-Type: application/json\r\n"+
			"MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: subscriptions/listen\r\nContent-Length: %d\r\n\r\n%s", len(listen), listen)
		for lines := bufio.NewScanner(conn); !strings.Contains(lines.Text(), "subscriptions/acknowledged"); {
			if !lines.Scan() {
				return streams, fmt.Errorf("stream %d was not acknowledged: %w", len(streams), cmp.Or(lines.Err(), io.EOF))
			}
		}
	}
	return streams, nil
}
