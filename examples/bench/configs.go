//go:build linux

package main

import (
	"cmp"
	"fmt"
	"strings"
)

// restService returns a service with routes of tools each; the first route is /mcp.
func restService(m *mock, c *benchCase, routes, tools int) string {
	var yaml strings.Builder
	fmt.Fprintf(&yaml, "services:\n- name: api\n  url: %s\n  routes:\n", c.origin(m)+c.body)
	for route := range routes {
		fmt.Fprintf(&yaml, "  - name: r%d\n    paths: [%s/mcp]\n", route, strings.Repeat(fmt.Sprint("/team", route), min(route, 1)))
		yaml.WriteString("    plugins:\n    - name: ai-mcp-proxy\n      config:\n        mode: conversion-listener\n        logging: {log_statistics: true}\n        tools:\n")
		for tool := range tools {
			fmt.Fprintf(&yaml, toolYAML, tool, apiKey)
		}
	}
	return yaml.String()
}

const toolYAML = `        - name: get%d
          description: Get the data for a place.
          query: {appid: %s, units: metric}
          parameters:
          - {name: lat, in: query, required: true, description: Degrees north, schema: {type: number}}
          - {name: lon, in: query, required: true, description: Degrees east, schema: {type: number}}
`

// restWith returns the gateway with one REST tool and further YAML.
func restWith(variant, more string) contender {
	return sluice(variant, func(m *mock, c *benchCase) string {
		more := strings.NewReplacer("$MOCK", m.url, "$PROGRAM", fmt.Sprintf("%q", c.program)).Replace(more)
		return restService(m, c, 1, cmp.Or(c.listed, 1)) + more
	})
}

func (c contender) sending(headers func(*mock) []string) contender {
	c.headers = headers
	return c
}

func starterFilter(language, module string) contender {
	c := restWith(language+" filter", "plugins: [{name: wasm, config: {filters: [{module: "+module+"}]}}]")
	c.extraProgram = ".filtered = true"
	return c
}

const guards = `consumers: [{username: agent, keyauth_credentials: [{key: agent-key}], acls: [{group: agents}]}]
plugins:
- {name: key-auth}
- {name: acl, config: {allow: [agents]}}
- {name: rate-limiting, config: {minute: 100000000, policy: local}}
`

const observers = `- {name: file-log, config: {path: /dev/null}}
- {name: prometheus, config: {ai_metrics: true, status_code_metrics: true, latency_metrics: true}}
`

func sendKey(*mock) []string { return []string{"apikey: agent-key"} }

var (
	plain     = restWith("", "")
	sandboxed = restWith("sandboxed", "plugins: [{name: jq, config: {response_jq_program: $PROGRAM, timeout_ms: 20000}}]")
	guarded   = restWith("key, ACL, rate limit", guards).sending(sendKey)
	observed  = restWith("key, ACL, limit, log, metrics", guards+observers).sending(sendKey)
	withJWT   = restWith("JWT", "plugins: [{name: ai-mcp-oauth2, config: {resource: '"+audience+"', authorization_servers: ['$MOCK'], jwks_endpoint: '$MOCK/jwks'}}]").
			sending(func(m *mock) []string { return []string{"Authorization: Bearer " + m.issuer.token} })
	manyRoutes = sluice("1,000 routes, 10,000 tools", func(m *mock, c *benchCase) string { return restService(m, c, 1000, 10) })

	passthrough = sluice("passthrough", func(m *mock, _ *benchCase) string {
		return fmt.Sprintf(`services: [{name: up, url: '%s/mcp', routes: [{name: up, paths: [/mcp], plugins: [{name: ai-mcp-proxy, config: {mode: passthrough-listener}}]}]}]`, m.url)
	})
	federated = sluice("federation", func(m *mock, _ *benchCase) string {
		return fmt.Sprintf(`routes: [{name: all, paths: [/mcp], plugins: [{name: ai-mcp-proxy, config: {mode: listener, server: {tag: all}}}]}]
services:
- {name: a, url: '%[1]s/mcp', routes: [{name: a, paths: [/a], plugins: [{name: ai-mcp-proxy, tags: [all], config: {mode: passthrough-listener}}]}]}
- {name: b, url: '%[1]s/mcp', routes: [{name: b, paths: [/b], plugins: [{name: ai-mcp-proxy, tags: [all], config: {mode: passthrough-listener, server: {prefix: b_}}}]}]}
`, m.url)
	})
)
