//go:build interop && unix

package interop

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/host/admin"
	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp"
)

// serveOne loads one local server behind a listener, with further YAML for its server and for its plugin.
func (p *platform) serveOne(command, server, config string) {
	p.Load(`
routes:
- {paths: [/mcp], plugins: [{name: ai-mcp-proxy, config: {mode: listener, server: {tag: all, timeout: 60000}}}]}
- name: local
  paths: [/local]
  plugins: [{name: ai-mcp-proxy, tags: [all], config: {mode: passthrough-listener, server: {command: [%s], %s}, %s}}]
`, command, server, config)
}

func (p *platform) wantTools(session *sdk.ClientSession, want ...string) {
	p.t.Helper()
	listing, err := session.ListTools(p.t.Context(), nil)
	if err != nil {
		p.t.Fatal(err)
	}
	var got []string
	for _, tool := range listing.Tools {
		got = append(got, tool.Name)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		p.t.Errorf("the tools are %v, want %v", got, want)
	}
}

func TestInteropRemoteToolsAreChosenRenamedAndPinnedToAnArgument(t *testing.T) {
	p := newPlatform(t)
	p.serveOne(fmt.Sprintf("%q", programV1(t, "mcp-server-git")), "include: [git_status, 'git_diff*'], exclude: ['git_diff_*']",
		fmt.Sprintf("tools: [{name: git_status, rename: changes, arguments: {repo_path: {value: %q}}}]", p.files))
	for _, version := range []string{mcp.Version20251125, mcp.Version20260728} {
		session := p.connect("", version)
		p.wantTools(session, "changes", "git_diff")
		p.want(session, step{"changes", "{}", "note.txt", false})
		p.want(session, step{"changes", fmt.Sprintf(`{"repo_path":%q}`, t.TempDir()), "repo_path", true})
	}
}

func TestInteropToolsThatAppearAreHeldUntilAccepted(t *testing.T) {
	p := newPlatform(t)
	modules, _ := filepath.Abs("node_modules/@modelcontextprotocol")
	const pinned = "pin_tools: true, include: [read_graph, list_allowed_directories]"
	p.serveOne(fmt.Sprintf("node, %q", modules+"/server-memory/dist/index.js"), pinned, "")
	p.wantTools(p.connect("", mcp.Version20251125), "read_graph")

	// Another program stands for an update that brings a new tool.
	p.serveOne(fmt.Sprintf("node, %q, %q", modules+"/server-filesystem/dist/index.js", p.files), pinned, "")
	session := p.connect("", mcp.Version20251125)
	p.wantTools(session)
	p.want(session, step{"list_allowed_directories", "{}", "held back", true})

	_, operator := hosttest.ServeAdmin(t, p.Gateway)
	held, err := operator.Pins(t.Context())
	if err != nil || len(held) != 1 {
		t.Fatalf("held are %+v, %v", held, err)
	}
	if _, err := operator.DecidePins(t.Context(), "accept", admin.PinDecision{IDs: []string{held[0].ID}}); err != nil {
		t.Fatal(err)
	}
	p.wantTools(session, "list_allowed_directories")
	p.want(session, step{"list_allowed_directories", "{}", p.files, false})
}
