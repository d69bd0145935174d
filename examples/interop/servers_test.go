//go:build interop && unix

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp"
)

// platform is a REST API and the official filesystem, memory and git servers behind one listener.
type platform struct {
	*hosttest.Gateway
	t   *testing.T
	api *hosttest.API
	// files is the folder that the filesystem server serves, and a git repository.
	files string
}

var serverNames = []string{"fs", "memory", "git"}

const (
	keyAuth     = "plugins: [{name: key-auth}]\nconsumers:\n- {username: ann, keyauth_credentials: [{key: ann-key}]}\n- {username: bob, keyauth_credentials: [{key: bob-key}]}\n"
	aNewUser    = "- {username: cy, keyauth_credentials: [{key: cy-key}]}\n"
	stateIsLost = "is lost"
)

func newPlatform(t *testing.T) *platform {
	p := &platform{Gateway: hosttest.New(t, host.Options{}), t: t, api: hosttest.NewAPI(t, hosttest.JSON(`{"ok":true}`)), files: t.TempDir()}
	hosttest.Launch(t, p.files, "git", "init", "--quiet").Output()
	hosttest.WriteFile(t, p.files, "note.txt", "a note")
	return p
}

// serve loads the platform. settings are further ones of each server, and more is further YAML.
func (p *platform) serve(settings, more string) {
	modules, _ := filepath.Abs("node_modules/@modelcontextprotocol")
	commands := map[string]string{
		"fs":     fmt.Sprintf("node, %q, %q", modules+"/server-filesystem/dist/index.js", p.files),
		"memory": fmt.Sprintf("node, %q", modules+"/server-memory/dist/index.js"),
		"git":    fmt.Sprintf("%q, --repository, %q", programV1(p.t, "mcp-server-git"), p.files),
	}
	file := fmt.Sprintf(`
services:
- url: %s
  routes: [{paths: [/api], plugins: [{name: ai-mcp-proxy, tags: [all], config: {mode: conversion-only, tools: [{name: status, description: Get the status.}]}}]}]
routes:
- {paths: [/mcp], plugins: [{name: ai-mcp-proxy, config: {mode: listener, server: {tag: all, timeout: 60000}}}]}
`, p.api.URL)
	for _, name := range serverNames {
		// The shell keeps each process's input in a file.
		file += fmt.Sprintf(`- name: %[1]s
  paths: [/%[1]s]
  plugins:
  - name: ai-mcp-proxy
    tags: [all]
    config:
      mode: passthrough-listener
      server: {prefix: %[1]s_, command: [sh, -c, 'tee %[1]s.input.$$ | "$@"', sh, %[2]s], env: {MEMORY_FILE_PATH: %[3]q}, %[4]s}
`, name, commands[name], filepath.Join(p.Dir, "memory.jsonl"), settings)
	}
	p.Load("%s", file+more)
}

// processes returns the ids of those processes of a server, living or not, whose input holds a text.
func (p *platform) processes(server, input string) (ids []int) {
	paths, _ := filepath.Glob(filepath.Join(p.Dir, server+".input.*"))
	for _, path := range paths {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), input) {
			id, _ := strconv.Atoi(filepath.Ext(path)[1:])
			ids = append(ids, id)
		}
	}
	return ids
}

// What a process's input holds once it has started, and once it has served a call.
const started, called = "", mcp.MethodCallTool

// wantProcesses compares how many such processes each server has had, in the order of serverNames.
func (p *platform) wantProcesses(input string, want ...int) {
	p.t.Helper()
	var got []int
	for _, name := range serverNames {
		got = append(got, len(p.processes(name, input)))
	}
	if !slices.Equal(got, want) {
		p.t.Errorf("%v have had %v processes with %q in their input, want %v", serverNames, got, input, want)
	}
}

func (p *platform) connect(key, version string) *sdk.ClientSession {
	return hosttest.Connect(p.t, p.URL+"/mcp?apikey="+key, version, &sdk.ClientOptions{Capabilities: new(sdk.ClientCapabilities)})
}

func (p *platform) want(session *sdk.ClientSession, s step) {
	p.t.Helper()
	if text, failed := hosttest.CallText(p.t, session, s.tool, s.arguments); failed != s.fails || !strings.Contains(text, s.want) {
		p.t.Errorf("%s gave %q (failed: %v), want %q", s.tool, text, failed, s.want)
	}
}

var (
	restCall  = step{"status", "{}", "ok", false}
	readGraph = step{"memory_read_graph", "{}", "entities", false}
)

func TestInteropServersCostNothingUntilTheyAreUsed(t *testing.T) {
	p := newPlatform(t)
	p.serve("", keyAuth)
	tools := runV1(t, "http", p.URL+"/mcp", restCall)
	for _, name := range []string{"status", "fs_read_text_file", "memory_read_graph", "git_git_status"} {
		if !strings.Contains(tools, `"`+name+`"`) {
			t.Errorf("%s is not in %s", name, tools)
		}
	}
	p.wantProcesses(started, 1, 1, 1) // the catalog's

	for i := range 200 {
		session := p.connect([]string{"ann-key", "bob-key"}[i%2], mcp.Version20251125)
		if _, err := session.ListTools(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
		p.want(session, restCall)
		_ = session.Close()
	}
	p.wantProcesses(started, 1, 1, 1)

	runV1(t, "http", p.URL+"/mcp",
		step{"fs_read_text_file", `{"path":"` + p.files + `/note.txt"}`, "a note", false}, step{"git_git_status", `{"repo_path":"` + p.files + `"}`, "note.txt", false})
	p.wantProcesses(started, 2, 1, 2)
}

func TestInteropProcessOutlivesAReloadAndItsLossIsTold(t *testing.T) {
	p := newPlatform(t)
	p.serve("max_processes: 1", keyAuth)
	ann, bob := p.connect("ann-key", mcp.Version20251125), p.connect("bob-key", mcp.Version20251125)
	p.want(ann, readGraph)
	p.want(bob, step{readGraph.tool, "{}", "all 1 of its processes are in use", true})
	p.want(bob, restCall)

	p.serve("max_processes: 1", keyAuth+aNewUser)
	p.want(ann, readGraph)
	p.wantProcesses(called, 0, 1, 0)

	group := p.processes("memory", called)[0]
	if err := syscall.Kill(-group, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	p.Log.WaitForLine(t, "signal: killed")
	p.want(ann, step{readGraph.tool, "{}", stateIsLost, true})
	p.want(ann, readGraph)
	p.wantProcesses(called, 0, 2, 0)
}

func TestInteropSharingSaysHowManyProcessesServe(t *testing.T) {
	// Ann calls in two sessions and Bob in one.
	for sharing, want := range map[string]int{"session": 3, "caller": 2, "shared": 1} {
		t.Run(sharing, func(t *testing.T) {
			p := newPlatform(t)
			p.serve("sharing: "+sharing, keyAuth)
			runV1(t, "http", p.URL+"/mcp", readGraph)
			runV1(t, "http", p.URL+"/mcp", readGraph)
			p.want(p.connect("bob-key", mcp.Version20260728), readGraph)
			p.wantProcesses(called, 0, want, 0)
		})
	}
}

func TestInteropStrangersShareNoProcess(t *testing.T) {
	p := newPlatform(t)
	p.serve("", "")
	for range 2 {
		p.want(p.connect("", mcp.Version20260728), readGraph)
	}
	p.wantProcesses(called, 0, 1, 0)

	const proxied = "X-Forwarded-For: 192.0.2.1"
	if reply := p.Call("/mcp", readGraph.tool, "{}", proxied); !reply.IsError() || !strings.Contains(reply.Text(), "sharing: shared") {
		t.Errorf("a stranger got %s", reply.Body)
	}
	p.wantProcesses(called, 0, 1, 0)
}

func TestInteropFederationReadsLinkedResourcesAndOffersNoTasks(t *testing.T) {
	everything, _ := filepath.Abs("node_modules/@modelcontextprotocol/server-everything/dist/index.js")
	p := newPlatform(t)
	p.serve("", fmt.Sprintf("- {paths: [/demo], plugins: [{name: ai-mcp-proxy, tags: [all], config: {mode: passthrough-listener, server: {prefix: demo_, command: [node, %q, stdio]}}}]}\n", everything))
	session := p.connect("", mcp.Version20251125)

	// This tool makes a resource that only its own session has, and links to it.
	arguments := map[string]any{"name": "note.gz", "data": "data:text/plain,hello", "outputType": "resourceLink"}
	result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "demo_gzip-file-as-resource", Arguments: arguments})
	if err != nil || result.IsError {
		t.Fatalf("got %+v, %v", result, err)
	}
	link := result.Content[0].(*sdk.ResourceLink)
	if read, err := session.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: link.URI}); err != nil || len(read.Contents[0].Blob) == 0 {
		t.Errorf("reading %s gave %+v, %v", link.URI, read, err)
	}

	const onlyAsTask = "simulate-research-query"
	listing := p.Post("/mcp", `{"jsonrpc":"2.0","id":"a","method":"tools/list"}`, mcp.HeaderSession+": "+session.ID())
	if strings.Contains(listing.Get("result.tools").Raw, onlyAsTask) || !strings.Contains(listing.Get("result._meta").Raw, onlyAsTask) {
		t.Errorf("the tools are %s, with %s", listing.Get("result.tools.#.name"), listing.Get("result._meta"))
	}
}
