//go:build unix

package mcpproxy_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/mcptest"
)

// countedCommand is command for a program that first notes its start in the file "starts", and then runs script.
func countedCommand(t *testing.T, version, script string) string {
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf(`command: [/bin/sh, -c, 'echo $$ >> starts; %s exec "$0" peer local %s', %q]`, script, version, program)
}

// starts returns the ids of the processes that countedCommand has started.
func starts(gateway *hosttest.Gateway) []string {
	text, _ := os.ReadFile(filepath.Join(gateway.Dir, "starts")) // missing before the first
	return strings.Fields(string(text))
}

// listsAs makes a peer list one tool, whose name depends on the request.
func listsAs(peer *upstreamPeer, name func(*sdk.ListToolsRequest) string) {
	peer.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if list, ok := req.(*sdk.ListToolsRequest); ok {
				return &sdk.ListToolsResult{Tools: []*sdk.Tool{{Name: name(list), InputSchema: map[string]any{"type": "object"}}}}, nil
			}
			return next(ctx, method, req)
		}
	})
}

func TestUnusedServersCostNothing(t *testing.T) {
	t.Parallel()
	web := startPeer(t, "web", oldEra)
	configuration := listener("timeout: 60000") + "services:\n" + restSource(t, "weather") + passthrough("web", web.URL, "server: {prefix: web_}")
	for _, name := range []string{"a", "b", "c"} {
		configuration += passthrough(name, unused, "server: {prefix: "+name+"_, "+countedCommand(t, oldEra, "")+"}")
	}
	gateway := hosttest.Start(t, configuration)
	hosttest.Eventually(t, "the catalogs' processes, before any client", func() bool { return len(starts(gateway)) == 3 })
	gateway.ToolNames("/all")
	asked := len(web.Requests())
	for range 200 {
		session := shake(t, gateway, "/all")
		gateway.Post("/all", `{"jsonrpc":"2.0","id":1,"method":"logging/setLevel","params":{"level":"info"}}`, session...)
		if names := gateway.ToolNames("/all", session...); !slices.Contains(names, "c_echo") || !slices.Contains(names, "web_echo") {
			t.Fatalf("listed %q", names)
		}
		if reply := gateway.Call("/all", "weather", `{}`, session...); reply.Text() != `"from REST"` {
			t.Fatalf("got %s", reply.Body)
		}
		gateway.Do(http.MethodDelete, "/all", "", session...)
	}
	if len(starts(gateway)) != 3 || len(web.Requests()) != asked {
		t.Errorf("%d processes were started, and the HTTP server got %d more requests", len(starts(gateway)), len(web.Requests())-asked)
	}

	// Clients that hold a stream open cost nothing either, once the catalog has their capabilities.
	for _, version := range hosttest.Eras {
		connect(t, gateway.URL+"/all", version).tools()
		before := len(starts(gateway))
		u := connect(t, gateway.URL+"/all", version)
		u.tools()
		u.want("b_echo", `{}`, "local: ")
		if started := len(starts(gateway)) - before; started != 1 {
			t.Errorf("%s: using one server started %d processes", version, started)
		}
	}
}

func TestSlowServerAppearsAndOpenClientsAreTold(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, server string) {
		gateway := hosttest.Start(t, listener("timeout: 300")+"services:\n"+restSource(t, "weather")+
			passthrough("local", unused, "server: {"+countedCommand(t, server, "until [ -f ready ]; do sleep 0.1; done;")+"}"))
		u := connect(t, gateway.URL+"/all", client)
		if names := u.tools(); !slices.Equal(names, []string{"weather"}) {
			t.Errorf("listed %q", names)
		}
		if err := os.WriteFile(filepath.Join(gateway.Dir, "ready"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		for !slices.Contains(u.toolsAfterNotice(), "echo") {
		}
	})
}

func (u *user) toolsAfterNotice() []string {
	u.t.Helper()
	heard(u.t, u.changed)
	return u.tools()
}

func TestServersChangeReachesClientsThatHaveNotUsedIt(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, server string) {
		peer := startPeer(t, "web", server)
		gateway := hosttest.Start(t, listener("")+"services:\n"+passthrough("web", peer.URL, ""))
		u := connect(t, gateway.URL+"/all", client)
		u.tools()
		added := 0
		hosttest.Eventually(t, "word of a change", func() bool { // the client opens its stream in the background
			added++
			peer.AddText(fmt.Sprint("added-", added), func(context.Context, *sdk.CallToolRequest, mcptest.Args) string { return "" })
			time.Sleep(50 * time.Millisecond) // the SDK announces nothing while changes keep coming
			return len(u.changed) > 0
		})
		peer.RemoveTools("echo")
		for slices.Contains(u.toolsAfterNotice(), "echo") {
		}
	})
}

func TestListingIsKeptForItsTTL(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"/all", "/web"} {
		var edition atomic.Int32
		peer := startPeer(t, "web", oldEra)
		listsAs(peer, func(*sdk.ListToolsRequest) string { return fmt.Sprint("v", edition.Load()) })
		start := func(ttl int) (isCurrent func() bool) {
			gateway := hosttest.Start(t, listener("")+"services:\n"+passthrough("web", peer.URL, fmt.Sprint("tools_cache_ttl_seconds: ", ttl)))
			isCurrent = func() bool { return slices.Equal(gateway.ToolNames(path), []string{fmt.Sprint("v", edition.Load())}) }
			if !isCurrent() {
				t.Fatalf("%s: the first listing is %q", path, gateway.ToolNames(path))
			}
			return isCurrent
		}
		never, brief, long := start(0), start(1), start(3600)
		edition.Add(1)
		if !never() || long() {
			t.Errorf("%s: a change shows with no TTL: %v, and with a long one: %v", path, never(), long())
		}
		hosttest.Eventually(t, "the end of a short TTL", brief)
	}
}

func TestCatalogShowsNobodyWhatWasListedToAnother(t *testing.T) {
	t.Parallel()
	const copies = `{name: request-transformer, config: {add: {headers: ["X-User:$(headers.who)"]}}}`
	for way, c := range map[string]struct {
		settings, seen string
		plugins        []string
		alice, bob     string
	}{
		"a consumer":         {"", "X-Consumer-Username", []string{keyAuth}, "apikey: alice-key", "apikey: bob-key"},
		"a forwarded token":  {"server: {forward_client_headers: true}", "Authorization", nil, "Authorization: alice", "Authorization: bob"},
		"a forwarded header": {"server: {forward_client_headers: true}", "X-Toolsets", nil, "X-Toolsets: alice", "X-Toolsets: bob"},
		"a language":         {"", "Accept-Language", nil, "Accept-Language: alice", "Accept-Language: bob"},
		"a template":         {"", "X-User", []string{copies}, "who: alice", "who: bob"},
	} {
		peer := startPeer(t, "web", oldEra)
		listsAs(peer, func(req *sdk.ListToolsRequest) string { return "for-" + req.Extra.Header.Get(c.seen) })
		gateway := hosttest.Start(t, consumers+listener("")+"services:\n"+passthrough("web", peer.URL, c.settings, c.plugins...))
		var listed []string
		for i, header := range []string{c.alice, c.bob, c.alice} {
			listed = append(listed, gateway.ToolNames("/all", header, fmt.Sprint("X-Request-Id: ", i))...)
		}
		if !slices.Equal(listed, []string{"for-alice", "for-bob", "for-alice"}) {
			t.Errorf("%s: listed %q", way, listed)
		}
		asked := peer.received(mcp.MethodListTools)
		if gateway.ToolNames("/all", c.bob); peer.received(mcp.MethodListTools) > asked {
			t.Errorf("%s: the same caller's listing was not kept", way)
		}
	}
}

func TestCatalogFollowsTheClientsCapabilities(t *testing.T) {
	t.Parallel()
	peer := startPeer(t, "web", oldEra)
	listsAs(peer, func(req *sdk.ListToolsRequest) string {
		return fmt.Sprint("asks-", req.Session.InitializeParams().Capabilities.Elicitation != nil)
	})
	gateway := hosttest.Start(t, listener("")+"services:\n"+passthrough("web", peer.URL, ""))
	for _, version := range hosttest.Eras {
		if listed := slices.Concat(connect(t, gateway.URL+"/all", version).tools(), gateway.ToolNames("/all")); !slices.Equal(listed, []string{"asks-true", "asks-false"}) {
			t.Errorf("%s: listed %q", version, listed)
		}
	}
}

func TestGuardsAndStateStayOutOfASharedCatalog(t *testing.T) {
	t.Parallel()
	gateway := hosttest.Start(t, consumers+listener("timeout: 60000")+"services:\n"+
		passthrough("local", unused, "server: {"+countedCommand(t, oldEra, "")+"}, tools: [{name: ask, acl: {deny: [bob]}}]", keyAuth))
	alice, bob := shake(t, gateway, "/all", "apikey: alice-key"), shake(t, gateway, "/all", "apikey: bob-key")
	lists := func(name string, headers []string) bool {
		return slices.Contains(gateway.ToolNames("/all", headers...), name)
	}
	if !lists("ask", alice) || lists("ask", bob) || !lists("echo", bob) || lists("echo", nil) || len(starts(gateway)) != 1 {
		t.Errorf("after %d starts, bob sees %q and a caller without a key %q", len(starts(gateway)), gateway.ToolNames("/all", bob...), gateway.ToolNames("/all"))
	}
	gateway.Call("/all", "grow", `{"text":"diary"}`, alice...)
	if !lists("diary", alice) || lists("diary", bob) || lists("diary", shake(t, gateway, "/all", "apikey: alice-key")) {
		t.Error("a tool of one session's process is not listed to that session alone")
	}
}

func TestOneProcessFillsTheCatalogForEveryTTL(t *testing.T) {
	t.Parallel()
	configuration := func(ttl int) string {
		return listener("") + "services:\n" + passthrough("local", unused, fmt.Sprintf("tools_cache_ttl_seconds: %d, server: {%s}", ttl, countedCommand(t, oldEra, "")))
	}
	gateway := hosttest.Start(t, configuration(600))
	for ttl := 601; ttl < 605; ttl++ {
		hosttest.Eventually(t, "the tools", func() bool { return slices.Contains(gateway.ToolNames("/all"), "echo") })
		if started := len(starts(gateway)); started != 1 {
			t.Fatalf("%d processes have filled the catalog", started)
		}
		gateway.Load(configuration(ttl))
	}
}

func TestReloadThatShortensTheTTLTakesEffectAtOnce(t *testing.T) {
	t.Parallel()
	var edition atomic.Int32
	peer := startPeer(t, "web", oldEra)
	listsAs(peer, func(*sdk.ListToolsRequest) string { return fmt.Sprint("v", edition.Load()) })
	gateway := hosttest.Start(t, listener("")+"services:\n"+passthrough("web", peer.URL, "tools_cache_ttl_seconds: 3600"))
	gateway.ToolNames("/all")
	edition.Add(1)
	gateway.Load(listener("") + "services:\n" + passthrough("web", peer.URL, "tools_cache_ttl_seconds: 0"))
	if names := gateway.ToolNames("/all"); !slices.Equal(names, []string{"v1"}) {
		t.Errorf("the tools are %q", names)
	}
}

func TestListingOutlivesTheProcessThatWasReadingIt(t *testing.T) {
	t.Parallel()
	// The first process ends while a client waits for its listing.
	const script = `while read request; do id=${request#*'"id":'}; id=${id%%[,\}]*}; case $request in ` +
		`*'"tools/list"'*) [ -e ended ] || { touch ended; sleep 1; exit 1; }; answer='"result":{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}';; ` +
		`*'"initialize"'*) answer='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}';; ` +
		`*'"id":'*) answer='"error":{"code":-32601,"message":"unknown"}';; *) continue;; esac; ` +
		`echo '{"jsonrpc":"2.0","id":'$id,$answer'}'; done`
	for _, sharing := range []string{"session", "shared"} {
		gateway := hosttest.Start(t, listener("timeout: 60000")+"services:\n"+
			passthrough("local", unused, fmt.Sprintf("server: {sharing: %s, command: [/bin/sh, -c, %q]}", sharing, script)))
		if names := gateway.ToolNames("/all"); !slices.Equal(names, []string{"t"}) {
			t.Errorf("%s: the tools are %q", sharing, names)
		}
	}
}
