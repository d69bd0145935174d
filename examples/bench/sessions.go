//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/mcp"
)

const (
	sessionCount = 200
	startsFile   = "starts"

	listenerYAML = "routes:\n- {paths: [/mcp], plugins: [{name: ai-mcp-proxy, config: {mode: listener, server: {tag: all, timeout: 120000}}}]}\n"
	// The shell notes each start of a server.
	localServerYAML = "- {paths: [/%[1]s], plugins: [{name: ai-mcp-proxy, tags: [all], config: {mode: passthrough-listener, " +
		"server: {prefix: %[1]s_, command: [sh, -c, 'echo >> " + startsFile + "; exec \"$@\"', sh, %[2]s]}}}]}\n"
)

// listenerWith returns the gateway with one REST tool and some local servers behind one listener.
func listenerWith(variant, servers string) contender {
	return sluice(variant, func(m *mock, c *benchCase) string {
		rest := strings.NewReplacer("paths: [/mcp]", "paths: [/rest]", "      config:\n", "      tags: [all]\n      config:\n", "conversion-listener", "conversion-only")
		return listenerYAML + servers + rest.Replace(restService(m, c, 1, 1))
	})
}

// printSessions prints what a session with one REST call costs, as LangChain opens one for each
// call, with and without the official filesystem, memory and git servers behind the same listener.
func (b *bench) printSessions() error {
	node := func(name string) string { return filepath.Join(b.nodeModules, ".bin", name) }
	servers := fmt.Sprintf(localServerYAML, "files", fmt.Sprintf("%q, .", node("mcp-server-filesystem"))) +
		fmt.Sprintf(localServerYAML, "memory", fmt.Sprintf("%q", node("mcp-server-memory"))) +
		fmt.Sprintf(localServerYAML, "git", fmt.Sprintf("%q", b.gitServer))
	var entries []*entry
	for _, contender := range []contender{listenerWith("no MCP server", ""), listenerWith("three local servers", servers)} {
		e, err := b.enter(&benchCase{body: smallBody, protocol: mcp.Version20251125}, contender)
		if err != nil {
			return err
		}
		defer e.server.stop()
		entries = append(entries, e)
	}
	if err := b.awaitTools(entries[1], "files_read_file", "memory_read_graph", "git_git_status"); err != nil {
		return err
	}

	startsBefore, times, cpu := b.countStarts(), make([][]time.Duration, len(entries)), make([]time.Duration, len(entries))
	for range sessionCount {
		for i, e := range entries {
			began, cpuBefore := time.Now(), e.server.cpuTime()
			if err := b.inSession(e, b.callREST); err != nil {
				return fmt.Errorf("%s: %w", e.name, err)
			}
			times[i], cpu[i] = append(times[i], time.Since(began)), cpu[i]+e.server.cpuTime()-cpuBefore
		}
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[sessionCount/2].Seconds() * 1000 }
	fmt.Print("\n| A session with one REST call | p50 ms | × no server | CPU µs |\n|---|--:|--:|--:|\n")
	for i, e := range entries {
		fmt.Printf("| %s | %.2f | %.2f | %d |\n", e.name, median(i), median(i)/median(0), cpu[i].Microseconds()/sessionCount)
	}
	if started := b.countStarts() - startsBefore; started > 0 {
		return fmt.Errorf("%d sessions started %d processes", sessionCount, started)
	}
	return nil
}

func (b *bench) countStarts() int {
	lines, _ := os.ReadFile(filepath.Join(b.dir, startsFile)) // awaitTools has seen the servers run
	return len(lines)
}

// inSession runs use in a 2025 session of the official client, which also opens a stream.
func (b *bench) inSession(e *entry, use func(*sdk.ClientSession) error) error {
	transport := &sdk.StreamableClientTransport{Endpoint: "http://" + e.server.address + "/mcp"}
	client := sdk.NewClient(&sdk.Implementation{Name: "bench", Version: "1"}, nil)
	session, err := client.Connect(b.ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: mcp.Version20251125})
	if err != nil {
		return err
	}
	defer session.Close()
	return use(session)
}

func (b *bench) callREST(session *sdk.ClientSession) error {
	result, err := session.CallTool(b.ctx, &sdk.CallToolParams{Name: "get0", Arguments: json.RawMessage(usualArguments)})
	if err != nil {
		return err
	}
	text, _ := json.Marshal(result) // it was decoded from JSON
	return verify(text, b.mock.bodies[smallBody], ".", 0)
}

// awaitTools checks that the catalog has the servers' tools, and lets the processes that filled it settle.
func (b *bench) awaitTools(e *entry, names ...string) error {
	defer time.Sleep(5 * time.Second)
	return b.inSession(e, func(session *sdk.ClientSession) error {
		listing, err := session.ListTools(b.ctx, nil)
		if err != nil {
			return err
		}
		for _, name := range names {
			if !slices.ContainsFunc(listing.Tools, func(tool *sdk.Tool) bool { return tool.Name == name }) {
				return fmt.Errorf("the listener has no tool %s: %v", name, listing.Meta)
			}
		}
		return nil
	})
}
