package mcpproxy_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/hosttest"
)

// These are configurations in which a protection could be avoided. The table in
// host/internal/matrix has each plugin by itself; these need two things together.

// member returns an entry of `services` with a conversion-only route /NAME that has the tag "all".
func member(name, url, settings string, plugins ...string) string {
	return strings.Replace(passthrough(name, url, settings, plugins...), "passthrough-listener", "conversion-only", 1)
}

func rpc(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
}

func wantLoadError(t *testing.T, file, text string) {
	t.Helper()
	if err := hosttest.New(t, host.Options{}).TryLoad(file); err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("loading gave %v, want %q:\n%s", err, text, file)
	}
}

func TestOnlyAPluginOfTheSameRouteCountsAsHavingAuthenticated(t *testing.T) {
	t.Parallel()
	api, issuer := hosttest.NewAPI(t, hosttest.JSON("{}")), hosttest.NewIssuer(t)
	people := consumers + "- {username: nobody, plugins: [{name: request-termination, config: {status_code: 401}}]}\n"
	token := fmt.Sprintf("{name: openid-connect, config: {issuer: %q, audience: api, scopes_required: [pay], anonymous: nobody}}", issuer.URL)
	keyOrNobody := "{name: key-auth, config: {anonymous: nobody}}"
	const tool, key = "tools: [{name: pay, description: d}]", "apikey: alice-key"

	for what, file := range map[string]string{
		"on the route":   listener("", keyAuth) + "services:\n" + member("bank", api.URL, tool, token),
		"on both routes": "plugins: [" + token + "]\n" + listener("", keyAuth) + "services:\n" + member("bank", api.URL, tool),
	} {
		gateway, before := hosttest.Start(t, "%s", people+file), len(api.Requests())
		if gateway.Call("/all", "pay", "{}", key).WantToolError(t, "Unauthorized"); len(api.Requests()) > before {
			t.Errorf("%s: a key alone reached the upstream", what)
		}
		gateway.Call("/all", "pay", "{}", key, issuer.Bearer(hosttest.Claims{"scope": "pay"})).WantAdmitted(t, true)
	}

	// Where the key's plugin is on the tool's route too, a key is one of its two ways in.
	gateway := hosttest.Start(t, "%s", people+"plugins: ["+keyOrNobody+"]\n"+listener("")+"services:\n"+member("bank", api.URL, tool, token))
	gateway.Call("/all", "pay", "{}", key).WantAdmitted(t, true)
}

func TestMissingScopeAsksForIt(t *testing.T) {
	t.Parallel()
	api, issuer := hosttest.NewAPI(t, hosttest.JSON("{}")), hosttest.NewIssuer(t)
	oauth := func(settings string) string {
		return fmt.Sprintf("{name: ai-mcp-oauth2, config: {resource: 'http://x/all', authorization_servers: [%q], audience_required: [api], %s}}", issuer.URL, settings)
	}
	const byScope = "acl_attribute_type: oauth_access_token, access_token_claim_field: scope, "
	for scopes, source := range map[string]string{
		"pay":      member("bank", api.URL, "tools: [{name: pay, description: d}]", oauth("scopes_required: [pay]")),
		"read pay": member("bank", api.URL, byScope+"tools: [{name: pay, description: d, acl: {allow: [pay]}}]"),
	} {
		gateway := hosttest.Start(t, "%s", listener("", oauth(""))+"services:\n"+source)
		gateway.Call("/all", "pay", "{}").Want(t, 401)
		challenge := gateway.Call("/all", "pay", "{}", issuer.Bearer(hosttest.Claims{"scope": "read"})).Want(t, 403).Header.Get("WWW-Authenticate")
		if !strings.Contains(challenge, `error="insufficient_scope"`) || !strings.Contains(challenge, `scope="`+scopes+`"`) || !strings.Contains(challenge, "resource_metadata=") {
			t.Errorf("the challenge is %s", challenge)
		}
		gateway.Call("/all", "pay", "{}", issuer.Bearer(hosttest.Claims{"scope": "pay"})).WantAdmitted(t, true)
	}
}

func TestDenyListRefusesWhomItCannotCheck(t *testing.T) {
	t.Parallel()
	api, issuer := hosttest.NewAPI(t, hosttest.JSON("{}")), hosttest.NewIssuer(t)
	const tool = "tools: [{name: pay, description: d, acl: {deny: [Sales Team]}}]"
	for settings, mapping := range map[string]string{
		"acl_attribute_type: oauth_access_token, access_token_claim_field: groups": "",
		"include_consumer_groups: true":                                            "consumer_groups_claim: [groups], consumer_groups_optional: true",
	} {
		guard := fmt.Sprintf("{name: openid-connect, config: {issuer: %q, audience: api, %s}}", issuer.URL, mapping)
		gateway := hosttest.Start(t, "%s", "consumer_groups: [{name: Sales Team}]\n"+converted(api.URL, settings+", "+tool, guard))
		call := func(claims hosttest.Claims) hosttest.Reply {
			return gateway.Call("/mcp", "pay", "{}", issuer.Bearer(claims))
		}
		call(nil).WantToolError(t, "has no claim groups")
		call(hosttest.Claims{"_claim_names": hosttest.Claims{"groups": "src1"}}).WantToolError(t, "too many groups")
		call(hosttest.Claims{"groups": "Sales Team"}).WantToolError(t, "you may not call")
		call(hosttest.Claims{"groups": []string{}}).WantAdmitted(t, true)
	}
	hosttest.Start(t, "%s", converted(api.URL, tool)).Call("/mcp", "pay", "{}").WantToolError(t, "no authentication plugin")
}

func TestToolIsNamedWithItsPrefixOrWithout(t *testing.T) {
	t.Parallel()
	peer, api := startPeer(t, "web", newEra), hosttest.NewAPI(t, hosttest.JSON("{}"))
	const bob = "apikey: bob-key"
	for _, name := range []string{"echo", "p_echo"} {
		file := consumers + "plugins: [" + keyAuth + "]\n" + listener("") + "services:\n"
		gateway := hosttest.Start(t, "%s", file+passthrough("web", peer.URL, "server: {prefix: p_}, tools: [{name: "+name+", acl: {deny: [bob]}}]"))
		gateway.Call("/all", "p_echo", "{}", bob).WantToolError(t, "you may not call")
		gateway.Call("/web", "echo", "{}", bob).WantToolError(t, "you may not call")
		gateway.Call("/all", "p_count", "{}", bob).WantAdmitted(t, true)

		limit := "{name: rate-limiting, config: {year: 1, tools: [" + name + "]}}"
		gateway = hosttest.Start(t, "%s", file+passthrough("web", peer.URL, "server: {prefix: p_}", limit))
		gateway.Call("/web", "echo", "{}", bob).WantAdmitted(t, true)
		gateway.Call("/all", "p_echo", "{}", bob).WantAdmitted(t, false)

		gateway = hosttest.Start(t, "%s", file+member("rest", api.URL, "server: {prefix: p_}, tools: [{name: echo, description: d}]", limit))
		gateway.Call("/all", "p_echo", "{}", bob).WantAdmitted(t, true)
		gateway.Call("/all", "p_echo", "{}", bob).WantAdmitted(t, false)
	}
}

func TestNameThatMatchesNoToolIsReported(t *testing.T) {
	t.Parallel()
	const limit = "{name: rate-limiting, config: {year: 1, tools: [ecko, count]}}"
	wantLoadError(t, converted(unused, "tools: [{name: echo, description: d}, {name: count, description: d}]", limit), `"ecko"`)

	gateway := hosttest.Start(t, "%s", listener("", limit)+"services:\n"+
		passthrough("web", startPeer(t, "web", newEra).URL, "server: {prefix: p_}, tools: [{name: p_user, jq: "+removeSSN+"}, {name: p_wiat, jq: "+removeSSN+"}]"))
	gateway.ToolNames("/all")
	gateway.Log.WaitForLine(t, "name=ecko plugin=rate-limiting")
	gateway.Log.WaitForLine(t, "name=p_wiat plugin=ai-mcp-proxy")
	if log := gateway.Log.String(); strings.Count(log, "no tool has this name") != 2 {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestDefaultACLCoversAllThatAServerHas(t *testing.T) {
	t.Parallel()
	const alice, bob = "apikey: alice-key", "apikey: bob-key"
	requests := map[string]string{
		"resources/read":      `{"uri":"vault://doc"}`,
		"resources/subscribe": `{"uri":"vault://doc"}`,
		"prompts/get":         `{"name":"greet"}`,
		"completion/complete": `{"ref":{"type":"ref/prompt","name":"greet"},"argument":{"name":"a","value":""}}`,
	}
	// With a tool of his own bob has the server in part, and without one not at all.
	for _, own := range []string{"", ", tools: [{name: echo, acl: {allow: [bob]}}]"} {
		peer := startPeer(t, "vault", oldEra)
		gateway := hosttest.Start(t, "%s", consumers+"plugins: ["+keyAuth+"]\n"+listener("")+"services:\n"+
			passthrough("vault", peer.URL, "default_acl: [{deny: [bob]}]"+own))
		for _, path := range []string{"/vault", "/all"} {
			session := shake(t, gateway, path, bob)
			for method, params := range requests {
				if reply := gateway.Post(path, rpc(method, params), session...); reply.Status != 200 || !reply.Get("error").Exists() || peer.received(method) > 0 {
					t.Errorf("%s at %s gave %d %s", method, path, reply.Status, reply.Body)
				}
			}
			for _, method := range []string{"resources/list", "resources/templates/list", "prompts/list"} {
				if reply := gateway.Post(path, rpc(method, "{}"), session...); strings.Contains(reply.Body, "vault") || strings.Contains(reply.Body, "greet") {
					t.Errorf("%s at %s gave %s", method, path, reply.Body)
				}
			}
			greeting, listing := gateway.Post(path, rpc("initialize", `{"protocolVersion":"2025-11-25"}`), bob), gateway.Post(path, listTools, session...)
			if own == "" && strings.Contains(greeting.Body+listing.Body, "vault") || !listing.Get("result.tools").Exists() {
				t.Errorf("at %s bob is told %s and %s", path, greeting.Body, listing.Body)
			}
		}
		for _, seen := range peer.Requests() {
			if own == "" && seen.Header.Get("X-Consumer-Username") == "bob" {
				t.Errorf("the server was asked %s", seen.Body)
			}
		}
		if reply := gateway.Post("/all", rpc("resources/read", requests["resources/read"]), shake(t, gateway, "/all", alice)...); !strings.Contains(reply.Body, "read at vault") {
			t.Errorf("alice got %s", reply.Body)
		}
	}
}

const reportsDocument = `{"openapi":"3.0.0","paths":{
  "/reports/export":{"get":{"operationId":"export"}},
  "/reports/{id}":{"parameters":[{"name":"id","in":"path","required":true}],"get":{"operationId":"report"},"delete":{"operationId":"drop"}}}}`

func TestPlainRouteIsClosedWhereToolsAllowLess(t *testing.T) {
	t.Parallel()
	api, gateway := hosttest.NewAPI(t, hosttest.JSON("{}")), hosttest.New(t, host.Options{})
	hosttest.WriteFile(t, gateway.Dir, "api.json", reportsDocument)
	for _, c := range []struct {
		settings, onListener string
		status               int
	}{
		{"openapi: {file: api.json}", "", 200},
		{"openapi: {file: api.json}", "{name: request-transformer, config: {add: {headers: ['X-A:b']}}}", 200},
		{"openapi: {file: api.json, exclude: {methods: [DELETE]}}", "", 403},
		{"openapi: {file: api.json, include: {methods: [GET]}}", "", 403},
		{"openapi: {file: api.json}, tools: [{name: drop, arguments: {path_id: {value: 7}}}]", "", 403},
		{"openapi: {file: api.json}", "{name: request-transformer, config: {remove: {body: [is_admin]}}}", 403},
		{"openapi: {file: api.json}", "{name: request-termination, config: {status_code: 200}}", 403},
	} {
		gateway.Load("%s", listener("", cmp.Or(c.onListener, "{name: correlation-id}"))+"services:\n"+member("api", api.URL, c.settings))
		if got := gateway.Do("DELETE", "/api/reports/1", "").Status; got != c.status {
			t.Errorf("%+v: a plain DELETE gave %d", c, got)
		}
	}
}

func TestPathArgumentsAvoidNoProtectionOfAnotherTool(t *testing.T) {
	t.Parallel()
	api, gateway := hosttest.NewAPI(t, hosttest.JSON("{}")), hosttest.New(t, host.Options{})
	hosttest.WriteFile(t, gateway.Dir, "api.json", reportsDocument)
	const report = "{name: report, description: d, path: 'reports/{id}', parameters: [{name: id, in: path, required: true}]}"
	export := func(settings string) string {
		return "{name: export, description: d, path: reports/export, " + settings + "}"
	}
	limit := func(settings string) string { return "{name: rate-limiting, config: {year: 9, " + settings + "}}" }
	narrower := func(plugin string) string {
		return strings.Replace(member("api", api.URL, "tools: ["+report+"]"), "routes: [", "routes: [{paths: [/api/reports/export], plugins: ["+plugin+"]}, ", 1)
	}
	for what, services := range map[string]string{
		"nothing":                  member("api", api.URL, "tools: ["+report+", "+export("")+"]"),
		"a document's tool":        member("api", api.URL, "openapi: {file: api.json}", limit("tools: [export]")),
		"a written tool":           member("api", api.URL, "tools: ["+report+", "+export("")+"]", limit("tools: [export]")),
		"each tool's own limit":    member("api", api.URL, "tools: ["+report+", "+export("")+"]", limit("per_tool: true")),
		"a tool's ACL":             member("api", api.URL, "tools: ["+report+", "+export("acl: {allow: [alice]}")+"]"),
		"a tool's jq":              member("api", api.URL, "tools: ["+report+", "+export("jq: "+removeSSN)+"]"),
		"another service's tool":   member("api", api.URL, "tools: ["+report+"]") + member("other", api.URL, "tools: ["+export("")+"]", limit("")),
		"a route's request filter": narrower("{name: jq, config: {request_jq_program: del(.all)}}"),
		"a route's transformer":    narrower("{name: request-transformer, config: {remove: {querystring: [all]}}}"),
	} {
		gateway.Load("%s", listener("")+"services:\n"+services)
		gateway.Call("/all", "report", `{"path_id":"7"}`).WantAdmitted(t, true)
		gateway.Call("/all", "report", `{"path_id":"7.json"}`).WantAdmitted(t, true)
		for _, id := range []string{"export", "export.json"} {
			if reply := gateway.Call("/all", "report", `{"path_id":"`+id+`"}`); strings.Contains(reply.Text(), "closed to this tool") == (what == "nothing") {
				t.Errorf("%s, %s: got %s", what, id, reply.Body)
			}
		}
	}
}

func TestOneServicesCredentialsReachNoOtherService(t *testing.T) {
	t.Parallel()
	own, other := hosttest.NewAPI(t, hosttest.JSON("{}")), hosttest.NewAPI(t, hosttest.JSON("{}"))
	gateway := hosttest.Start(t, `services:
- {url: %q, routes: [{paths: [/other]}]}
- url: %q
  routes:
  - paths: [/mcp]
    plugins:
    - {name: request-transformer, config: {remove: {body: [is_admin]}, add: {headers: ["X-Key:own"]}}}
    - name: ai-mcp-proxy
      config:
        mode: conversion-listener
        tools:
        - {name: own, description: d, method: POST, request_body: &body {content: {application/json: {schema: {type: object}}}}}
        - {name: other, description: d, method: POST, request_body: *body, path: /other}`, other.URL, own.URL)
	for tool, api := range map[string]*hosttest.API{"own": own, "other": other} {
		gateway.Call("/mcp", tool, `{"body":{"a":1,"is_admin":true}}`)
		if seen := api.Last(); seen.Body != `{"a":1}` || (seen.Header.Get("X-Key") == "own") != (api == own) {
			t.Errorf("%s got %+v", tool, seen)
		}
	}
}

func TestRuleForTheJSONRPCMessageFailsTheLoad(t *testing.T) {
	t.Parallel()
	for plugin, advice := range map[string]string{
		jqPlugin("del(.result.structuredContent.ssn)"):                                                              "write del(.ssn)",
		jqPlugin(`.result.content[0].text |= (fromjson | del(.ssn) | tojson)`):                                      "write del(.ssn)",
		"{name: jq, config: {request_jq_program: del(.params.arguments.admin)}}":                                    "write del(.admin)",
		"{name: request-transformer-advanced, config: {dots_in_keys: false, remove: {body: [params.arguments.a]}}}": "take params.arguments. out",
		"{name: request-transformer, config: {add: {body: ['api_key:0123456789abcdef']}}}":                          "would put a secret",
	} {
		wantLoadError(t, "services:\n"+passthrough("web", unused, "", plugin), advice)
		wantLoadError(t, listener("", plugin)+"services:\n"+passthrough("web", unused, ""), advice)
		hosttest.Start(t, "%s", converted(unused, "tools: [{name: t, description: d}]", plugin))
	}
	hosttest.Start(t, "%s", "services:\n"+passthrough("web", unused, "", jqPlugin("del(.result.ssn)")))
}

func TestAuthenticationOnTheListenerIsEnoughForAMembersACL(t *testing.T) {
	t.Parallel()
	gateway := hosttest.Start(t, "%s", consumers+listener("", keyAuth)+"services:\n"+
		passthrough("web", unused, "default_acl: [{allow: [alice]}]")+member("rest", unused, "tools: [{name: t, description: d, acl: {allow: [alice]}}]"))
	if problems := gateway.Current().Problems; len(problems) > 0 {
		t.Errorf("the warnings are %v", problems)
	}
}

func TestHeaderRulesReachTheGatewaysOwnReplies(t *testing.T) {
	t.Parallel()
	const rules = "{name: response-transformer, config: {remove: {headers: [RateLimit-Limit]}, append: {headers: ['X-Team:ours']}}}"
	peer := startPeer(t, "web", newEra)
	gateway := hosttest.Start(t, "%s", consumers+"plugins: ["+rules+", "+keyAuth+", {name: rate-limiting, config: {year: 2}}]\nservices:\n"+
		passthrough("web", peer.URL, "")+fmt.Sprintf("- {url: %q, routes: [{paths: [/plain]}]}", hosttest.NewAPI(t, hosttest.JSON("{}")).URL))
	const key = "apikey: bob-key"
	want := func(reply hosttest.Reply, status int) {
		t.Helper()
		reply.Want(t, status, "X-Team: ours", "RateLimit-Limit: ")
	}
	close(peer.Release)
	streamed := gateway.Post("/web", rpc("tools/call", `{"name":"wait","_meta":{"progressToken":1}}`), key)
	want(streamed.Want(t, 200, "Content-Type: text/event-stream"), 200)
	want(gateway.Do("GET", "/plain", "", key), 200)
	want(gateway.Do("GET", "/plain", "", key), 429)
	want(gateway.Post("/web", listTools, key), 429)
	want(gateway.Do("GET", "/plain", ""), 401)
	want(gateway.Do("GET", "/nowhere", ""), 404)
}
