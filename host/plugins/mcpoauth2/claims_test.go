package mcpoauth2_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
)

func TestACLReadsTheExchangedToken(t *testing.T) {
	issuer, api := hosttest.NewIssuer(t), hosttest.NewAPI(t, hosttest.JSON("{}"))
	g := hosttest.Start(t, `
services:
- url: %q
  routes:
  - paths: [/mcp]
    plugins:
    - name: ai-mcp-oauth2
      config:
        resource: %s
        authorization_servers: [%q]
        token_exchange: {enabled: true, token_endpoint: %[3]s/token, client_auth: none, cache: {enabled: false}}
    - name: ai-mcp-proxy
      config:
        mode: conversion-listener
        acl_attribute_type: oauth_access_token
        access_token_claim_field: roles
        tools:
        - {name: inbound, description: d, acl: {allow: [inbound]}}
        - {name: exchanged, description: d, acl: {allow: [exchanged]}}`, api.URL, resource, issuer.URL)
	caller := issuer.Bearer(good(claims{"roles": []string{"inbound"}}))
	if names := g.ToolNames("/mcp", caller); len(names) > 0 {
		t.Errorf("an exchanged token that is no JWT gives %q", names)
	}
	exchanged := strings.Fields(issuer.Bearer(claims{"roles": []string{"exchanged"}}))[2]
	issuer.Answer("/token", hosttest.JSON(fmt.Sprintf(`{"access_token":%q,"token_type":"Bearer"}`, exchanged)))
	if names := g.ToolNames("/mcp", caller); !slices.Equal(names, []string{"exchanged"}) {
		t.Errorf("listed %q", names)
	}
	g.Call("/mcp", "inbound", "{}", caller)
	g.Call("/mcp", "exchanged", "{}", caller)
	if len(api.Requests()) != 1 {
		t.Errorf("the upstream got %+v", api.Requests())
	}
}

func TestMissingClaimIsRefusedBesideASharedCredential(t *testing.T) {
	const file = `
certificates: [{id: c, cert: %q, key: %q}]
services:
- url: "%s%s"
  routes: [{name: r, paths: [/mcp]}]
  %s
plugins:
- {name: ai-mcp-oauth2, config: {resource: %s, authorization_servers: [%q], passthrough_credentials: true, %s}}
- {name: ai-mcp-proxy, route: r, config: {mode: conversion-listener, tools: [{name: read, description: d, %s}]}}`
	issuer, api, certificate := hosttest.NewIssuer(t), hosttest.NewAPI(t, hosttest.JSON("{}")), hosttest.NewCertificate(t, "gateway")
	g := hosttest.Start(t, "services: []")
	g.Env["PIN"] = "4711"
	transformer := func(rules string) string {
		return "plugins: [{name: request-transformer, config: {add: {" + rules + "}}}]"
	}
	for _, test := range []struct {
		path, service, tool string
		harmless            bool
	}{
		{harmless: true},
		{tool: "query: {units: imperial}, headers: {Accept: application/json}", harmless: true},
		{tool: "headers: {Private-Token: glpat-0123456789}"},
		{tool: "headers: {Authorization: root}"},
		{tool: "headers: {X-Access: 9f8b2c71d04e5a63b7c8}"},
		{tool: "query: {p: '{vault://env/pin}'}"},
		{service: transformer("headers: ['Authorization:root']")},
		{service: transformer("querystring: ['p:a{vault://env/pin}']")},
		{service: "plugins: [{name: upstream-oauth, config: {oauth: {token_endpoint: " + issuer.URL + "/token, client_id: c, client_secret: s}}}]"},
		{service: "client_certificate: c"},
		{path: "/bot{vault://env/pin}"},
		{path: "/hooks/9f8b2c71d04e5a63b7c8"},
	} {
		for mapping, required := range map[string]bool{
			"claim_to_header: [{claim: login, header: Sudo}]":                    true,
			"upstream_headers: [{path: [login], header: Sudo}]":                  true,
			"claim_to_header: [{claim: login, header: Sudo, required: false}]":   false,
			"upstream_headers: [{path: [login], header: Sudo, required: false}]": false,
		} {
			g.Load(file, certificate.Cert, certificate.Key, api.URL, test.path, test.service, resource, issuer.URL, mapping, test.tool)
			for _, login := range []any{nil, "", "ann"} {
				before := len(api.Requests())
				reply := g.Call("/mcp", "read", "{}", issuer.Bearer(good(claims{"login": login})))
				refused := required && !test.harmless && login != "ann"
				if refused != (len(api.Requests()) == before) || refused != strings.Contains(reply.Body, "the claim login") {
					t.Errorf("%+v with %s and the login %v: %s", test, mapping, login, reply.Body)
				}
			}
		}
	}
}
