package mcpproxy_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp/mcptest"
)

func eachPairing(t *testing.T, test func(t *testing.T, client, server string)) {
	t.Parallel()
	for _, client := range hosttest.Eras {
		for _, server := range hosttest.Eras {
			t.Run(client+" on "+server, func(t *testing.T) {
				t.Parallel()
				test(t, client, server)
			})
		}
	}
}

func TestEveryFeatureWorksInEveryCombination(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, server string) {
		gateway := hosttest.Start(t, listener("")+"services:\n"+
			passthrough("web", startPeer(t, "web", server).URL, "server: {prefix: web_}")+
			passthrough("local", unused, "server: {prefix: local_, "+command(t, server)+"}"))
		for _, name := range []string{"web", "local"} {
			t.Run(name+" alone", func(t *testing.T) { useEveryFeature(t, connect(t, gateway.URL+"/"+name, client), name, "") })
			t.Run(name+" federated", func(t *testing.T) { useEveryFeature(t, connect(t, gateway.URL+"/all", client), name, name+"_") })
		}
	})
}

func useEveryFeature(t *testing.T, u *user, server, prefix string) {
	ctx := t.Context()
	if got := u.InitializeResult().Instructions; !strings.Contains(got, "This is "+server) {
		t.Errorf("the instructions are %q", got)
	}
	if names := u.tools(); !slices.Contains(names, prefix+"ask") || !slices.Contains(names, prefix+"wait") {
		t.Errorf("the first or last page is missing from %q", names)
	}
	u.want(prefix+"echo", `{"text":"é\n"}`, server+": é\n")
	u.want(prefix+"routed", `{"text":" 世界"}`, "in  世界")
	u.want(prefix+"ask", `{"text":"who?"}`, "Ada to who?, a model, file:///home")
	wantIn(t, `"structuredContent":{"name":"Ada"`)(u.CallTool(ctx, &sdk.CallToolParams{Name: prefix + "user"}))
	wantIn(t, prefix+"greet")(u.ListPrompts(ctx, nil))
	wantIn(t, "hello from "+server)(u.GetPrompt(ctx, &sdk.GetPromptParams{Name: prefix + "greet"}))
	wantIn(t, server+" greet")(u.Complete(ctx, &sdk.CompleteParams{
		Ref: &sdk.CompleteReference{Type: "ref/prompt", Name: prefix + "greet"}, Argument: sdk.CompleteParamsArgument{Name: "a"},
	}))
	wantIn(t, server+"://doc")(u.ListResources(ctx, nil))
	wantIn(t, server+"://items/{id}")(u.ListResourceTemplates(ctx, nil))
	wantIn(t, "read at "+server)(u.ReadResource(ctx, &sdk.ReadResourceParams{URI: server + "://items/7"}))
	if _, err := u.ReadResource(ctx, &sdk.ReadResourceParams{URI: "none://doc"}); err == nil {
		t.Error("an unknown resource was read")
	}

	// Progress arrives while the call is open, and the session outlives its cancellation.
	waiting, cancel := context.WithCancel(ctx)
	outcome := u.wait(waiting, prefix+"wait", "halfway")
	cancel()
	<-outcome

	// The client opens its streams in the background, so act until it hears.
	if err := u.Subscribe(ctx, &sdk.SubscribeParams{URI: server + "://doc"}); err != nil {
		t.Fatal(err)
	}
	hosttest.Eventually(t, "word of the resource", func() bool { return u.text(prefix+"touch") != "" && len(u.fresh) > 0 })
	if got := <-u.fresh; got != server+"://doc" {
		t.Errorf("heard of %q", got)
	}
	u.want(prefix+"grow", fmt.Sprintf(`{"text":"%snew"}`, prefix), "")
	heard(t, u.changed)
	u.want(prefix+prefix+"new", `{}`, "grown")
}

func TestCancellingReachesOnlyOnesOwnRequest(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, server string) {
		peer := startPeer(t, "web", server)
		gateway := hosttest.Start(t, listener("")+"services:\n"+passthrough("web", peer.URL, ""))
		var staying []<-chan string
		for _, path := range []string{"/web", "/all"} {
			// Both have made the same requests, so the next has the same id.
			first, second := connect(t, gateway.URL+path, client), connect(t, gateway.URL+path, client)
			ctx, cancel := context.WithCancel(t.Context())
			first.wait(ctx, "wait", "leaves "+path)
			staying = append(staying, second.wait(t.Context(), "wait", "stays"))
			cancel()
			hosttest.Eventually(t, "the cancellation", func() bool { _, ok := peer.Cancelled.Load("leaves " + path); return ok })
		}
		close(peer.Release)
		for _, outcome := range staying {
			if got := heard(t, outcome); !strings.Contains(got, "released stays") {
				t.Errorf("the other caller got %s", got)
			}
		}
	})
}

func TestCancellationByMessageEndsAStatelessServersRequest(t *testing.T) {
	t.Parallel()
	peer := startPeer(t, "web", newEra)
	gateway := hosttest.Start(t, "services:\n"+passthrough("web", peer.URL, ""))
	first, second := shake(t, gateway, "/web"), shake(t, gateway, "/web")
	cancelled, kept := make(chan string, 1), make(chan string, 1)
	go func() { cancelled <- gateway.Call("/web", "wait", `{}`, first...).Body }()
	go func() { kept <- gateway.Call("/web", "wait", `{}`, second...).Text() }()
	hosttest.Eventually(t, "both calls", func() bool { return peer.Waiting.Load() == 2 })
	gateway.Post("/web", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`, first...)
	heard(t, cancelled)
	if close(peer.Release); heard(t, kept) != "released " {
		t.Error("the other caller's request with the same id did not finish")
	}
}

func TestCallersNeverShareASession(t *testing.T) {
	t.Parallel()
	peer := startPeer(t, "web", oldEra)
	gateway := hosttest.Start(t, consumers+"services:\n"+passthrough("open", peer.URL, "")+passthrough("web", peer.URL, "", keyAuth)+
		passthrough("local", unused, "server: {"+command(t, oldEra)+"}", keyAuth))
	for _, path := range []string{"/web", "/local"} {
		var counts string
		for _, key := range []string{"alice", "alice", "bob", "alice"} {
			counts += callStateless(gateway, path, "count", "", "apikey: "+key+"-key").Text()
		}
		// One key may stand for many people, whom the server knows by their own tokens.
		if path == "/web" && callStateless(gateway, path, "count", "", "apikey: alice-key", "Authorization: Bearer carol").Text() != "1" {
			t.Error("a caller with another token is in the same session")
		}
		if counts != "1213" {
			t.Errorf("%s counted %s", path, counts)
		}
		session := shake(t, gateway, path, "apikey: alice-key")
		if reply := gateway.Call(path, "count", `{}`, "apikey: bob-key", session[1]); reply.Status != 404 {
			t.Errorf("%s: another's session gave %d %s", path, reply.Status, reply.Body)
		}
		if reply := gateway.Call(path, "count", `{}`, session...); reply.Text() != "1" {
			t.Errorf("%s: one's own session gave %s", path, reply.Body)
		}
	}

	const viaProxy = "X-Forwarded-For: 192.0.2.1"
	kept := len(slices.Collect(peer.Sessions()))
	for range 2 {
		if stateless, script := callStateless(gateway, "/open", "count", "", viaProxy), gateway.Call("/open", "count", `{}`, viaProxy); stateless.Text() != "1" || script.Text() != "1" {
			t.Errorf("anonymous callers got %s and %s", stateless.Body, script.Body)
		}
	}
	// One more is the SDK's own, from the request that showed it to need a handshake.
	hosttest.Eventually(t, "their sessions to end", func() bool { return len(slices.Collect(peer.Sessions())) <= kept+1 })
}

func TestRequestStateIsBoundToItsCallerAndRequest(t *testing.T) {
	t.Parallel()
	gateway := hosttest.Start(t, consumers+"services:\n"+passthrough("web", startPeer(t, "web", oldEra).URL, "", keyAuth))
	const alice = "apikey: alice-key"
	reply := callStateless(gateway, "/web", "ask", "", alice)
	mcptest.Validate(t, newEra, "InputRequiredResult", reply.Get("result").Raw)
	state := func(text string) string { return fmt.Sprintf(`"requestState":%q,`, text) }
	issued := reply.Get("result.requestState").Str
	for what, refused := range map[string]hosttest.Reply{
		"another caller": callStateless(gateway, "/web", "ask", state(issued), "apikey: bob-key"),
		"another tool":   callStateless(gateway, "/web", "echo", state(issued), alice),
		"a changed one":  callStateless(gateway, "/web", "ask", state("AAAA"+issued[4:]), alice),
	} {
		if refused.Get("error.code").Int() != -32602 {
			t.Errorf("%s got %s", what, refused.Body)
		}
	}

	// Coming back without the answers gets the questions again.
	reply = callStateless(gateway, "/web", "ask", state(issued), alice)
	if again := callStateless(gateway, "/web", "ask", state(issued), alice); !strings.Contains(again.Body, "has been used") {
		t.Errorf("a used state got %s", again.Body)
	}
	answers := map[string]string{
		"elicitation/create":     `{"action":"accept","content":{"name":"Ada"}}`,
		"sampling/createMessage": `{"model":"m","role":"assistant","content":{"type":"text","text":""}}`,
		"roots/list":             `{"roots":[{"uri":"file:///r"}]}`,
	}
	for reply.Get("result.resultType").Str == "input_required" {
		var members []string
		reply.Get("result.inputRequests").ForEach(func(key, question gjson.Result) bool {
			members = append(members, key.Raw+":"+answers[question.Get("method").Str])
			return true
		})
		reply = callStateless(gateway, "/web", "ask", state(reply.Get("result.requestState").Str)+`"inputResponses":{`+strings.Join(members, ",")+"},", alice)
	}
	if reply.Text() != "Ada, m, file:///r" {
		t.Errorf("got %s", reply.Body)
	}
}

func TestTranslatedRepliesFitTheSchemas(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, server string) {
		gateway := hosttest.Start(t, listener("")+"services:\n"+passthrough("web", startPeer(t, "web", server).URL, ""))
		type params = map[string]any
		for _, path := range []string{"/web", "/all"} {
			check := func(result, method string, p params) {
				mcptest.Validate(t, client, result, send(gateway, path, client, method, p).Get("result").Raw)
			}
			if client == newEra {
				check("DiscoverResult", "server/discover", params{})
			} else {
				check("InitializeResult", "initialize", params{"protocolVersion": client, "capabilities": params{}, "clientInfo": params{"name": "a", "version": "1"}})
			}
			check("ListToolsResult", "tools/list", params{})
			check("ListResourceTemplatesResult", "resources/templates/list", params{})
			check("CallToolResult", "tools/call", params{"name": "user"})
			check("GetPromptResult", "prompts/get", params{"name": "greet"})
		}
	})
}

func TestStructuredListsAreHiddenFromOldClients(t *testing.T) {
	t.Parallel()
	peer := startPeer(t, "web", newEra)
	peer.AddTool(&sdk.Tool{Name: "a-list", InputSchema: map[string]any{"type": "object"}, OutputSchema: map[string]any{"type": "array"}},
		func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{StructuredContent: []int{1, 2}}, nil
		})
	gateway := hosttest.Start(t, "services:\n"+passthrough("web", peer.URL, ""))
	session := shake(t, gateway, "/web")
	listing := gateway.Post("/web", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, session...)
	if tool := listing.Get("result.tools.0"); tool.Get("name").Str != "a-list" || tool.Get("outputSchema").Exists() {
		t.Errorf("listed %s", tool.Raw)
	}
	if reply := gateway.Call("/web", "a-list", `{}`, session...); reply.Text() != "[1,2]" || reply.Get("result.structuredContent").Exists() {
		t.Errorf("got %s", reply.Body)
	}
}

func TestServerMayChangeItsEra(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, server string) {
		peer := startPeer(t, "before", server)
		gateway := hosttest.Start(t, "services:\n"+passthrough("web", peer.URL, ""))
		u := connect(t, gateway.URL+"/web", client)
		u.want("echo", `{}`, "before: ")
		peer.become(mcptest.NewPeer("after", map[string]string{oldEra: newEra, newEra: oldEra}[server]).Handler())
		u.want("echo", `{}`, "after: ")
	})
}
