package mcpproxy_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/mcptest"
)

func TestReplyIsReadWhateverItsLabelAndOnlyWithOurID(t *testing.T) {
	t.Parallel()
	answer := func(id, text string) string {
		return `{"jsonrpc":"2.0","id":` + id + `,"result":{"content":[{"type":"text","text":"` + text + `"}]}}`
	}
	ours, stray := answer("ID", "ours"), answer("99", "stray")
	const events, json = "text/event-stream", "application/json"
	for name, reply := range map[string]struct{ label, body, want string }{
		"JSON labelled as events":      {events, "\r\n " + ours, "ours"},
		"events labelled as JSON":      {json, "event: message\ndata: " + ours + "\n\n", "ours"},
		"events without a label":       {"", ": hello\n\ndata: " + ours + "\n\n", "ours"},
		"a label in capitals":          {"Text/Event-Stream; charset=UTF-8", "\uFEFFdata: " + ours + "\n\n", "ours"},
		"another answer first":         {events, "data: " + stray + "\n\ndata: " + ours + "\n\n", "ours"},
		"only another answer":          {events, "data: " + stray + "\n\n", "the stream ended before the answer"},
		"another answer as JSON":       {json, stray, "it answered the request 99, not this one"},
		"our id written otherwise":     {json, answer("ID.0", "ours"), "ours"},
		"our id as a string":           {json, answer(`"ID"`, "stray"), "not this one"},
		"an error without an id":       {json, `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"unreadable"}}`, "unreadable"},
		"a page":                       {"text/html", "<html>", "is this the URL of an MCP endpoint?"},
		"text that begins like events": {"text/plain", "down for repairs", "is this the URL of an MCP endpoint?"},
	} {
		t.Run(name, func(t *testing.T) {
			server := hosttest.NewAPI(t, func(w http.ResponseWriter, r *http.Request) {
				request, _ := io.ReadAll(r.Body)
				w.Header()["Content-Type"] = []string{reply.label}
				_, _ = io.WriteString(w, strings.ReplaceAll(reply.body, "ID", gjson.GetBytes(request, "id").Raw))
			})
			got := hosttest.Start(t, "services:\n"+passthrough("s", server.URL, "")).Call("/s", "any", "{}")
			if !strings.Contains(got.Body, reply.want) || strings.Contains(got.Body, "stray") {
				t.Errorf("got %s, want %q", got.Body, reply.want)
			}
		})
	}
}

func TestQueryOfAServersURLIsSentAndCannotBeOverridden(t *testing.T) {
	t.Parallel()
	const key, query = "k3Y9-s3cr3t-0f-th3-s3rv3r", "?read_only=true&sets=a,b&flag&api_key="
	peer := startPeer(t, "s", oldEra)
	gateway := hosttest.New(t, host.Options{})
	gateway.Load("%s", "plugins: [{name: file-log, config: {path: /dev/stdout}}]\n"+listener("")+"services:\n"+passthrough("s", peer.URL+"/mcp"+query+key, ""))
	if problems := gateway.Current().Problems; len(problems) > 0 {
		t.Errorf("the load reports %v", problems)
	}
	for _, path := range []string{"/all", "/s", "/s?read_only=false&READ%5Fonly=false"} {
		connect(t, gateway.URL+path, oldEra).want("echo", `{"text":"`+key+`"}`, "s: REDACTED")
	}
	for _, seen := range peer.Requests() {
		if seen.URI != "/mcp"+query+key {
			t.Errorf("the server got %s %s", seen.Method, seen.URI)
		}
	}
	if gateway.Stdout.WaitForLine(t, "upstream_uri"); strings.Contains(gateway.Stdout.String(), key) {
		t.Errorf("the log has the key:\n%s", gateway.Stdout)
	}

	gateway.Load("services: [{url: 'http://127.0.0.1:1/v1%s', routes: [{paths: [/rest]}]}]", query+key)
	if problems := fmt.Sprint(gateway.Current().Problems); !strings.Contains(problems, "sent only to an MCP server") || strings.Contains(problems, key) {
		t.Errorf("for a REST API the load reports %s", problems)
	}
}

// stickyBalancer has a machine for each session. It routes by a cookie, and sets another anew with each reply.
func stickyBalancer(t *testing.T) *hosttest.API {
	machines := []http.Handler{mcptest.NewPeer("a", oldEra).Handler(), mcptest.NewPeer("b", oldEra).Handler()}
	var sessions, replies atomic.Int32
	return hosttest.NewAPI(t, func(w http.ResponseWriter, r *http.Request) {
		var machine int
		if cookie, err := r.Cookie("machine"); err == nil {
			_, _ = fmt.Sscan(cookie.Value, &machine)
			http.SetCookie(w, &http.Cookie{Name: "new", MaxAge: -1})
		} else if r.Header.Get(mcp.HeaderSession) != "" {
			http.Error(w, "the session has lost its machine", http.StatusBadGateway)
			return
		} else {
			machine = int(sessions.Add(1)) % len(machines)
			http.SetCookie(w, &http.Cookie{Name: "machine", Value: fmt.Sprint(machine), Path: "/", HttpOnly: true})
			http.SetCookie(w, &http.Cookie{Name: "new", Value: "yes"})
		}
		http.SetCookie(w, &http.Cookie{Name: "reply", Value: fmt.Sprint(replies.Add(1))})
		machines[machine].ServeHTTP(w, r)
	})
}

func TestCookiesStayWithTheirSessionOnEveryReplica(t *testing.T) {
	t.Parallel()
	balancer := stickyBalancer(t)
	var replicas []*hosttest.Gateway
	for range 2 {
		replica := hosttest.New(t, host.Options{ClusterSecret: strings.Repeat("s", 32)})
		replica.Load("services:\n" + passthrough("s", balancer.URL, ""))
		replicas = append(replicas, replica)
	}
	sessions := map[string][]string{"b: ": shake(t, replicas[0], "/s")}
	replicas[0].Call("/s", "echo", "{}", sessions["b: "]...)
	want := fmt.Sprintf("machine=1; reply=%d", len(balancer.Requests())-1)
	if got := balancer.Last().Header.Get("Cookie"); got != want {
		t.Errorf("the cookies are %q, want %q", got, want)
	}

	sessions["a: "] = shake(t, replicas[0], "/s")
	for want, session := range sessions {
		for i, replica := range replicas {
			if reply := replica.Call("/s", "echo", "{}", session...); reply.Text() != want || reply.Header.Get("Set-Cookie") != "" {
				t.Errorf("replica %d gave %v %s, want %q", i, reply.Header, reply.Body, want)
			}
		}
	}
}

func TestCookiesOfAServerJoinTheOperators(t *testing.T) {
	t.Parallel()
	const login = "login=k3Y9-s3cr3t-0f-th3-s3rv3r"
	peer := startPeer(t, "s", oldEra)
	handler := peer.Handler()
	peer.become(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Set-Cookie"] = []string{"machine=1", login + "; Max-Age=60"}
		handler.ServeHTTP(w, r)
	}))
	gateway := hosttest.Start(t, "services:\n"+passthrough("s", peer.URL, "", "{name: request-transformer, config: {add: {headers: ['Cookie:"+login+"']}}}"))
	gateway.Call("/s", "echo", "{}", shake(t, gateway, "/s")...)
	if got := peer.Last().Header.Get("Cookie"); got != login+"; machine=1" {
		t.Errorf("the cookies are %q", got)
	}
}

func TestCookiesFollowTheSessionOfAStatelessClient(t *testing.T) {
	t.Parallel()
	gateway := hosttest.Start(t, listener("")+"services:\n"+passthrough("s", stickyBalancer(t).URL, ""))
	connect(t, gateway.URL+"/all", newEra).want("ask", `{"text":"you"}`, allAnswers)
}

func TestPageThatAServerNeedsVisitedIsAskedOfAStatelessClient(t *testing.T) {
	t.Parallel()
	const page = "https://id.example.com/connect"
	var visited atomic.Bool
	server := startPeer(t, "s", oldEra)
	server.AddTool(&sdk.Tool{Name: "pay", InputSchema: map[string]any{"type": "object"}}, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		if !visited.Load() {
			pages := `{"elicitations":[{"mode":"url","elicitationId":"e1","message":"Sign in.","url":"` + page + `"}]}`
			return nil, &jsonrpc.Error{Code: -32042, Message: "sign in first", Data: []byte(pages)}
		}
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "paid"}}}, nil
	})
	gateway := hosttest.Start(t, "services:\n"+passthrough("s", server.URL, ""))
	answering := func(action string) *sdk.ClientSession {
		return hosttest.Connect(t, gateway.URL+"/s", newEra, &sdk.ClientOptions{
			Capabilities: &sdk.ClientCapabilities{Elicitation: &sdk.ElicitationCapabilities{URL: &sdk.URLElicitationCapabilities{}}},
			ElicitationHandler: func(_ context.Context, req *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
				visited.Store(action == "accept" && req.Params.URL == page)
				return &sdk.ElicitResult{Action: action}, nil
			},
		})
	}

	if reply := callStateless(gateway, "/s", "pay", ""); reply.Get("error.code").Int() != mcp.CodeMissingCapability || !strings.Contains(reply.Body, page) {
		t.Errorf("a client that opens no pages got %s", reply.Body)
	}
	if reply := gateway.Call("/s", "pay", "{}", shake(t, gateway, "/s")...); reply.Get("error.code").Int() != -32042 {
		t.Errorf("a 2025 client got %s", reply.Body)
	}
	if text, failed := hosttest.CallText(t, answering("decline"), "pay", "{}"); !failed || !strings.Contains(text, "declined") {
		t.Errorf("after a no the result is %q", text)
	}
	if text, failed := hosttest.CallText(t, answering("accept"), "pay", "{}"); failed || text != "paid" {
		t.Errorf("after a yes the result is %q", text)
	}
}
