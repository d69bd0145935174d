package mcpproxy_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/mcptest"
)

// startAppPeer starts a peer that reads any URI, links to the one that its tool
// "link" is given, and has an app at page whose tool is "refresh".
func startAppPeer(t *testing.T, name, version, page string) *upstreamPeer {
	peer := startPeer(t, name, version)
	peer.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if read, ok := req.(*sdk.ReadResourceRequest); ok {
				return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{URI: read.Params.URI, Text: "read at " + name}}}, nil
			}
			return next(ctx, method, req)
		}
	})
	add := func(tool string, ui map[string]any, content func(mcptest.Args) sdk.Content) {
		sdk.AddTool(peer.Peer.Server, &sdk.Tool{Name: tool, Meta: sdk.Meta{"ui": ui}}, func(_ context.Context, _ *sdk.CallToolRequest, args mcptest.Args) (*sdk.CallToolResult, any, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{content(args)}}, nil, nil
		})
	}
	own := func(mcptest.Args) sdk.Content { return &sdk.TextContent{Text: name} }
	add("link", nil, func(args mcptest.Args) sdk.Content { return &sdk.ResourceLink{URI: args.Text, Name: "report"} })
	add("show", map[string]any{"resourceUri": page}, own)
	add("refresh", map[string]any{"visibility": []string{"app"}}, own)
	add("model-only", map[string]any{"visibility": []string{"model"}}, own)
	return peer
}

func (u *user) wantRead(uri, server string) {
	u.t.Helper()
	wantIn(u.t, "read at "+server)(u.ReadResource(u.t.Context(), &sdk.ReadResourceParams{URI: uri}))
}

func TestLinkedResourceIsReadAtTheServerThatGaveIt(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, server string) {
		gateway := hosttest.Start(t, consumers+listener("", keyAuth)+"services:\n"+
			passthrough("a", startAppPeer(t, "a", server, "ui://a").URL, "server: {prefix: a_}")+
			passthrough("b", startAppPeer(t, "b", server, "ui://b").URL, "server: {prefix: b_}"))
		alice := func() *user { return connect(t, gateway.URL+"/all?apikey=alice-key", client) }
		link := func(tool, uri string) {
			wantIn(t, uri)(alice().CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: mcptest.Args{Text: uri}}))
		}
		for _, name := range []string{"b", "a"} {
			link(name+"_link", "report://7")
			alice().wantRead("report://7", name)
		}
		// A link takes nothing from the server that lists it, and leads no other caller anywhere.
		link("b_link", "a://doc")
		alice().wantRead("a://doc", "a")
		if _, err := connect(t, gateway.URL+"/all?apikey=bob-key", client).ReadResource(t.Context(), &sdk.ReadResourceParams{URI: "report://7"}); err == nil {
			t.Error("another caller followed the link")
		}
	})
}

func TestAppReadsItsPageAndCallsItsToolsBehindAPrefix(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, server string) {
		app := func(name, page, settings string) string {
			return passthrough(name, startAppPeer(t, name, server, page).URL, "server: {prefix: "+name+"_}, "+settings)
		}
		plain := passthrough("plain", startPeer(t, "plain", server).URL, "")
		u := connect(t, hosttest.Start(t, listener("")+"services:\n"+plain+app("a", "ui://a/page", "tools: [{name: count, acl: {allow: [nobody]}}]")).URL+"/all", client)
		u.wantRead("ui://a/page", "a") // before any listing or call
		u.want("refresh", `{}`, "a")
		u.want("echo", `{}`, "plain: ") // a real name wins
		if result, err := u.CallTool(t.Context(), &sdk.CallToolParams{Name: "model-only"}); err == nil && !result.IsError {
			t.Error("a tool that is closed to apps lost its prefix")
		}

		// Where two apps have the same page and tools, the one that was last opened is meant.
		u = connect(t, hosttest.Start(t, listener("")+"services:\n"+app("a", "ui://app", "")+app("b", "ui://app", "tools: [{name: user, acl: {allow: [nobody]}}]")).URL+"/all", client)
		u.tools()
		for _, name := range []string{"a", "b"} {
			u.want(name+"_show", `{}`, name)
			u.wantRead("ui://app", name)
			u.want("refresh", `{}`, name)
		}
	})
}

func TestAppsToolsAreListedUnderTheirOwnNamesOnlyForApps(t *testing.T) {
	t.Parallel()
	gateway := hosttest.Start(t, listener("")+"services:\n"+
		passthrough("a", startAppPeer(t, "a", oldEra, "ui://a").URL, "server: {prefix: a_}, tools: [{name: user, acl: {allow: [nobody]}}]"))
	reply := gateway.Post("/all", `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25",`+
		`"capabilities":{"extensions":{"io.modelcontextprotocol/ui":{}}},"clientInfo":{"name":"host","version":"1"}}}`)
	listing := gateway.Post("/all", listTools, mcp.HeaderSession+": "+reply.Header.Get(mcp.HeaderSession))
	for name, want := range map[string]string{"refresh": `["app"]`, "show": `["app"]`, "model-only": "", "user": ""} {
		if got := listing.Get(`result.tools.#(name=="` + name + `")._meta.ui.visibility`).Raw; got != want {
			t.Errorf("%s is visible to %s, want %s", name, got, want)
		}
	}
	if slices.Contains(gateway.ToolNames("/all"), "refresh") {
		t.Error("a client without apps sees a tool twice")
	}
	if reply := gateway.Call("/all", "user", `{}`); strings.Contains(reply.Body, "Ada") {
		t.Errorf("a denied tool answered to its own name: %s", reply.Body)
	}
}

func TestListenerOffersNoTasks(t *testing.T) {
	t.Parallel()
	var api *hosttest.API
	api = hosttest.NewAPI(t, func(w http.ResponseWriter, r *http.Request) {
		request, result := gjson.Parse(api.Last().Body), `{"content":[{"type":"text","text":"done"}]}`
		switch {
		case request.Get("method").Str == mcp.MethodInitialize:
			result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"tasks":{"requests":{"tools":{"call":{}}}}}}`
		case request.Get("method").Str == mcp.MethodListTools:
			result = `{"tools":[{"name":"may","execution":{"taskSupport":"optional"}},{"name":"must","execution":{"taskSupport":"required"}}]}`
		case request.Get("params.task").Exists():
			result = `{"task":{"taskId":"1","status":"working"}}`
		}
		hosttest.JSON(`{"jsonrpc":"2.0","id":`+request.Get("id").Raw+`,"result":`+result+`}`)(w, r)
	})
	gateway := hosttest.Start(t, consumers+listener("", keyAuth)+"services:\n"+passthrough("web", api.URL, "server: {expose_rest: true}"))
	const key, call = "apikey: bob-key", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"may","task":{}}}`
	listing := gateway.Post("/all", listTools, key)
	if got := listing.Get("result.tools").Raw; got != `[{"name":"may","execution":{"taskSupport":"forbidden"}}]` || !strings.Contains(problemsOf(listing), "runs only as a task") {
		t.Errorf("listed %s", listing.Body)
	}
	if federated, direct := gateway.Post("/all", call, key), gateway.Post("/web", call); federated.Text() != "done" || !direct.Get("result.task").Exists() {
		t.Errorf("the listener gave %s, and the server's own route %s", federated.Body, direct.Body)
	}
}

func TestSessionIDStaysShortWithManyServers(t *testing.T) {
	t.Parallel()
	peer := startPeer(t, "web", oldEra)
	idLength := func(secret string, servers int) int {
		configuration := listener("timeout: 60000") + "services:\n"
		for i := range servers {
			configuration += passthrough(fmt.Sprint("s", i), peer.URL, fmt.Sprintf("server: {prefix: s%d_}", i))
		}
		gateway := hosttest.New(t, host.Options{ClusterSecret: secret})
		gateway.Load(configuration)
		session, tool := shake(t, gateway, "/all"), fmt.Sprintf("s%d_count", servers-1)
		if counts := gateway.Call("/all", tool, `{}`, session...).Text() + gateway.Call("/all", tool, `{}`, session...).Text(); counts != "12" {
			t.Errorf("the last of %d servers counted %s", servers, counts)
		}
		return len(session[0])
	}
	if one, many := idLength("", 1), idLength("", 200); many != one {
		t.Errorf("the id has %d bytes with one server, and %d with 200", one, many)
	}
	// Between replicas it carries the sessions of a few.
	if few, many := idLength("shared", 8), idLength("shared", 40); many != few {
		t.Errorf("a cluster's id has %d bytes with 8 servers, and %d with 40", few, many)
	}
}
