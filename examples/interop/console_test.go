//go:build interop

package interop

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
)

func TestInteropConsoleInChromium(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	const markup = "<img src=x onerror=alert(1)><b>bold</b>"
	api := hosttest.NewAPI(t, hosttest.JSON(`{"name":"`+markup+`","population":9007199254740995,"self":"/?appid=the-upstream-key"}`))
	dir := t.TempDir()
	hosttest.WriteFile(t, dir, "kong.yaml", fmt.Sprintf(`
_format_version: "3.0"
consumers: [{username: ada, keyauth_credentials: [{key: the-callers-key}]}]
services:
- url: %q
  routes:
  - name: cities
    paths: [/mcp]
    plugins:
    - {name: key-auth}
    - {name: jq, config: {response_jq_program: "{name}", timeout_ms: 60000}}
    - name: ai-mcp-proxy
      config:
        mode: conversion-listener
        tools:
        - name: find-city
          description: Finds a city. %s
          query: {appid: [the-upstream-key]}
          parameters: [{name: id, in: query, description: %[2]q, schema: {type: integer}}]
`, api.URL, markup))

	gateway := hosttest.Sluice(t, dir, "XDG_CACHE_HOME="+dir, "serve", "-c", "kong.yaml", "--listen", "127.0.0.1:0")
	lastWord := func(line string) string {
		words := strings.Fields(gateway.Stderr.WaitForLine(t, line))
		return words[len(words)-1]
	}
	token, err := os.ReadFile(lastWord("token in"))
	if err != nil {
		t.Fatal(err)
	}
	hosttest.Launch(t, ".", "node", "ADMIN_TOKEN="+strings.TrimSpace(string(token)), "console.js", chromium, lastWord("console at")).Output()
}
