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
	fmt.Print("\n| Start to first answer | ms | Peak MB |\n|---|--:|--:|\n")
	for _, c := range []benchCase{
		{name: "no filters", body: smallBody, contenders: []contender{plain}},
		{name: "jq weather, which needs no cache", body: smallBody, program: weatherProgram, contenders: []contender{sandboxed}},
		{name: "1,000 routes, 10,000 tools", body: smallBody, contenders: []contender{manyRoutes}},
	} {
		var times []time.Duration
		var peak float64
		for range 5 {
			began := time.Now()
			e, err := b.enter(&c, c.contenders[0])
			if err != nil {
				return err
			}
			times, peak = append(times, time.Since(began)), max(peak, e.server.peakMB())
			e.server.stop()
		}
		slices.Sort(times)
		fmt.Printf("| %s | %d | %.0f |\n", c.name, times[len(times)/2].Milliseconds(), peak)
	}
	return nil
}

// printManyPrograms prints the memory of 1,000 routes with jq once each has been called.
func (b *bench) printManyPrograms() error {
	const routes = 1000
	fmt.Print("\n| 1,000 routes with jq, all called | MB | Peak MB |\n|---|--:|--:|\n")
	for _, variant := range []struct {
		name string
		step int // between the numbers in the routes' programs
	}{{"a program each", 1}, {"one global program", 0}} {
		program := func(route int) string { return fmt.Sprintf("{city: .name, route: %d}", route*variant.step) }
		c := &benchCase{body: smallBody, program: program(0)}
		e, err := b.enter(c, sluice(variant.name, func(m *mock, c *benchCase) string {
			const plugin = "{name: jq, config: {response_jq_program: '%s'}"
			yaml := restService(m, c, routes, 1) + "plugins:\n"
			if variant.step == 0 {
				return yaml + fmt.Sprintf("- "+plugin+"}\n", c.program)
			}
			for route := range routes {
				yaml += fmt.Sprintf("- "+plugin+", route: r%d}\n", program(route), route)
			}
			return yaml
		}))
		if err != nil {
			return err
		}
		for route := 1; route < routes && err == nil; route++ {
			c.program = program(route)
			_, err = b.mcpCallers(c, e, fmt.Sprintf("/team%d/mcp", route))
		}
		now, peak := e.server.residentMB(), e.server.peakMB()
		if e.server.stop(); err != nil {
			return err
		}
		fmt.Printf("| %s | %.0f | %.0f |\n", variant.name, now, peak)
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
