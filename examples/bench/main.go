//go:build linux

// Command bench compares Sluice with nginx and with other MCP servers, side by
// side on loopback. `make bench` runs it; docs/performance.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"time"
)

const certificateFile, goModule, rustModule = "mock.pem", "go.wasm", "rust.wasm"

// bench is one run.
type bench struct {
	ctx              context.Context
	cases, servers   *regexp.Regexp
	duration         time.Duration
	rounds, streams  int
	programs, python string
	chart, base      string
	// nodeModules has the official filesystem and memory servers.
	nodeModules, gitServer string

	dir  string
	mock *mock
}

func main() {
	b := bench{cases: regexp.MustCompile(""), servers: regexp.MustCompile("")}
	flag.TextVar(b.cases, "cases", b.cases, "run the cases that match; `start`, `programs`, `streams` and `sessions` are among them")
	flag.TextVar(b.servers, "servers", b.servers, "run nginx and the servers that match")
	flag.DurationVar(&b.duration, "duration", 700*time.Millisecond, "the length of one round")
	flag.IntVar(&b.rounds, "rounds", 5, "how many rounds count, after one to warm up")
	flag.IntVar(&b.streams, "streams", 10_000, "how many idle streams to open")
	flag.StringVar(&b.programs, "programs", "", "the absolute path of the folder with sluice and gosdk")
	flag.StringVar(&b.python, "python", "python3", "a Python that has FastMCP")
	flag.StringVar(&b.base, "base", "", "another build of sluice in that folder, to compare each of Sluice's rows with")
	flag.StringVar(&b.nodeModules, "node-modules", "", "the absolute path of examples/interop/node_modules")
	flag.StringVar(&b.gitServer, "git-server", "mcp-server-git", "the official git server's program")
	flag.StringVar(&b.chart, "chart", "", "write a chart of the first case to this SVG file")
	flag.Parse()

	var stop context.CancelFunc
	b.ctx, stop = signal.NotifyContext(context.Background(), os.Interrupt)
	err := b.run()
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run() (err error) {
	if b.dir, err = os.MkdirTemp("", "sluice-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if err := b.prepare(); err != nil {
		return err
	}

	fmt.Print(tableHead(b.base != ""))
	for i := range cases {
		c := &cases[i]
		if !b.cases.MatchString(c.name) {
			continue
		}
		entries, err := b.measure(c)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		if printRows(c, entries); i == 0 && b.chart != "" {
			if err := writeChart(b.chart, c, entries); err != nil {
				return err
			}
		}
	}
	if b.cases.MatchString("start") {
		err = b.printStartTimes()
	}
	if err == nil && b.cases.MatchString("programs") {
		err = b.printManyPrograms()
	}
	if err == nil && b.cases.MatchString("streams") {
		err = b.printIdleStreams()
	}
	if err == nil && b.cases.MatchString("sessions") {
		err = b.printSessions()
	}
	return err
}

// prepare starts the mock and builds the starter filters, as a user would.
func (b *bench) prepare() (err error) {
	if b.mock, err = startMock(); err != nil {
		return err
	}
	for _, filter := range []struct{ language, module, server string }{{"go", goModule, "Sluice, Go filter"}, {"rust", rustModule, "Sluice, Rust filter"}} {
		if !b.servers.MatchString(filter.server) || !b.cases.MatchString(cases[0].name) {
			continue
		}
		folder := filter.language + "-starter"
		for _, args := range [][]string{{"filter", "new", folder, "--lang", filter.language}, {"filter", "build", folder, "-o", filter.module}} {
			command := exec.CommandContext(b.ctx, filepath.Join(b.programs, "sluice"), args...)
			command.Dir = b.dir
			if output, err := command.CombinedOutput(); err != nil {
				return fmt.Errorf("%w:\n%s", err, output)
			}
		}
	}
	return os.WriteFile(filepath.Join(b.dir, certificateFile), []byte(b.mock.certificate), 0o600)
}
