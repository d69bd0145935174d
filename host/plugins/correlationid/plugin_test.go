package correlationid_test

import (
	"regexp"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
)

const name = "correlation-id"

func TestGenerators(t *testing.T) {
	api := hosttest.NewAPI(t, hosttest.JSON("{}"))
	for generator, pattern := range map[string]string{"uuid#counter": `^[0-9a-f-]{36}#\d+$`, "uuid": `^[0-9a-f-]{36}$`, "tracker": `^127\.0\.0\.1(-\d+){5}\.\d{3}$`} {
		g := hosttest.StartPlugin(t, name, `{echo_downstream: true, generator: '`+generator+`'}`, api)
		first := g.Call("/mcp", "read", "{}").Want(t, 200, "Kong-Request-ID: "+api.Last().Header.Get("Kong-Request-ID")).Header.Get("Kong-Request-ID")
		second := g.Do("GET", "/api", "").Header.Get("Kong-Request-ID")
		if !regexp.MustCompile(pattern).MatchString(first) || first == second {
			t.Errorf("%s gives %q and %q", generator, first, second)
		}
	}
}

func TestClientsIDIsKeptLoggedAndNoPartOfTheCacheKey(t *testing.T) {
	api := hosttest.NewAPI(t, hosttest.JSON("{}"))
	g := hosttest.Start(t, `
plugins:
- {name: correlation-id, config: {header_name: X-Trail}}
- {name: file-log, config: {path: /dev/stdout}}
- {name: proxy-cache, config: {strategy: memory}}
services: [{url: '%s', routes: [{paths: [/]}]}]`, api.URL)
	g.Do("GET", "/", "", "X-Trail: mine").Want(t, 200, "X-Trail: ")
	if got := api.Last().Header.Get("X-Trail"); got != "mine" {
		t.Errorf("the upstream got %q", got)
	}
	g.Stdout.WaitForLine(t, `"correlation_id":"mine"`)
	g.Do("GET", "/", "").Want(t, 200, "X-Cache-Status: Hit")
}

func TestMistakes(t *testing.T) {
	hosttest.WantProblems(t, name, map[string]string{`{header_name: 'a b'}`: "header_name"})
}
