package main

import (
	"bufio"
	"fmt"
	"net"
	"slices"
	"strings"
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
	fmt.Printf("\n| %d idle streams | KB each |\n|---|--:|\n", b.streams)
	for _, contender := range []contender{plain, passthrough} {
		e, err := b.enter(&benchCase{body: smallBody}, contender)
		if err != nil {
			return err
		}
		before := e.server.residentMB()
		streams, err := openStreams(e.server.address, b.streams)
		after := e.server.residentMB()
		e.server.stop()
		for _, stream := range streams {
			_ = stream.Close()
		}
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %.1f |\n", contender.name, (after-before)*1000/float64(b.streams))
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
				return streams, fmt.Errorf("stream %d was not acknowledged: %v", len(streams), lines.Err()) //nolint:errorlint // it may be nil
			}
		}
	}
	return streams, nil
}
