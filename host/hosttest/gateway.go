// Package hosttest runs a gateway, mock APIs and the official MCP client on
// loopback, for tests. Only tests import it.
package hosttest

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/mcp/safe"
)

// Fault is what a test panics with on purpose. Any other panic fails the tests that are running.
const Fault = "a fault"

// DefaultLog has what all gateways write to slog's default logger: the panics of their goroutines.
var DefaultLog = new(Buffer)

func init() { slog.SetDefault(slog.New(slog.NewTextHandler(DefaultLog, nil))) }

// Gateway is a gateway that runs until its test ends.
type Gateway struct {
	*host.Gateway
	// URL has no slash at its end.
	URL string
	// Dir is the folder that the configuration's paths are relative to.
	Dir string
	// Env is the configuration's whole environment.
	Env map[string]string
	// Stdout has what was logged to /dev/stdout, and Log the gateway's own messages.
	Stdout, Log *Buffer

	t testing.TB
}

// New starts a gateway without routes. Stdout and Log in options are set for it,
// and its store is in a temporary folder unless options name another place.
func New(t testing.TB, options host.Options) *Gateway {
	t.Helper()
	g := &Gateway{t: t, Dir: t.TempDir(), Env: map[string]string{}, Stdout: new(Buffer), Log: new(Buffer)}
	options.Stdout, options.Log = g.Stdout, slog.New(slog.NewTextHandler(g.Log, nil))
	if options.DataDir == "" {
		options.DataDir = t.TempDir()
	}
	g.Gateway = host.New(options)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	g.URL = "http://" + listener.Addr().String()
	safe.Go(func() { _ = g.Serve(listener) })
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_ = g.Shutdown(ctx)
		if log := g.Log.String(); strings.Contains(log, "panicked") {
			t.Errorf("the gateway logged:\n%s", log)
		}
		for line := range strings.Lines(DefaultLog.String()) {
			if strings.Contains(line, "panicked") && !strings.Contains(line, Fault) {
				t.Errorf("a gateway logged:\n%s", line)
			}
		}
	})
	return g
}

// Start starts a gateway on a configuration: see Load.
func Start(t testing.TB, format string, args ...any) *Gateway {
	t.Helper()
	g := New(t, host.Options{})
	g.Load(format, args...)
	return g
}

// Load serves a configuration, or fails the test. With args, it is a format for fmt.
func (g *Gateway) Load(format string, args ...any) {
	g.t.Helper()
	if len(args) > 0 {
		format = fmt.Sprintf(format, args...)
	}
	if err := g.TryLoad(format); err != nil {
		g.t.Fatalf("the configuration does not load:\n%v", err)
	}
}

// TryLoad serves a configuration, which need not give _format_version, as kong.yaml in Dir.
func (g *Gateway) TryLoad(yaml string) error {
	if !strings.Contains(yaml, "_format_version") {
		yaml += "\n_format_version: \"3.0\"\n"
	}
	_, err := g.Apply(host.Input{
		Sources:  []config.Source{{Name: filepath.Join(g.Dir, "kong.yaml"), Data: []byte(yaml)}},
		Env:      func(name string) (value string, ok bool) { value, ok = g.Env[name]; return value, ok },
		ReadFile: os.ReadFile,
	})
	return err
}

// Buffer is output that a test reads while it is being written.
type Buffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// Reset forgets what has been written.
func (b *Buffer) Reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.buffer.Reset()
}

// WaitForLine returns the first whole line that holds text.
func (b *Buffer) WaitForLine(t testing.TB, text string) (found string) {
	t.Helper()
	if !waitFor(func() bool {
		for found = range strings.Lines(b.String()) {
			if strings.Contains(found, text) && strings.HasSuffix(found, "\n") {
				return true
			}
		}
		return false
	}) {
		t.Fatalf("no line holds %q in:\n%s", text, b)
	}
	return found
}

// Eventually fails the test unless condition comes to hold.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	if !waitFor(condition) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

// patience is long enough for a busy machine, and is used up only by a failure.
const patience = time.Minute

func waitFor(condition func() bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if condition() {
			return true
		}
	}
	return false
}
