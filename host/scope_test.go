package host_test

import (
	"fmt"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
)

func TestTheBestScopeRunsForEachCaller(t *testing.T) {
	text := `
routes: [{name: own, paths: [/own]}, {paths: [/a]}, {paths: [/b]}]
consumer_groups: [{name: gold}]
consumers:
- {username: ann, keyauth_credentials: [{key: ann}], groups: [gold]}
- {username: bob, keyauth_credentials: [{key: bob}], groups: [gold]}
- {username: cy, keyauth_credentials: [{key: cy}]}
- {username: di, keyauth_credentials: [{key: di}]}
plugins:
- {name: key-auth, protocols: [https]}
`
	for answer, scope := range map[string]string{
		"global": "", "ann": "consumer: ann", "gold": "consumer_group: gold", "gold on own": "consumer_group: gold, route: own", "cy on own": "consumer: cy, route: own",
	} {
		text += fmt.Sprintf("- {name: request-termination, config: {status_code: 200, body: %s}, %s}\n", answer, scope)
	}
	g := hosttest.Start(t, "%s", text)
	for _, c := range []struct{ caller, path, want string }{
		{"ann", "/a", "ann"}, {"ann", "/b", "ann"}, {"ann", "/own", "gold on own"}, {"bob", "/a", "gold"},
		{"cy", "/a", "global"}, {"cy", "/own", "cy on own"}, {"di", "/own", "global"},
		{"nobody", "/a", `{"message":"Unauthorized"}`}, // plain HTTP does not shed a guard that lists https
	} {
		if got := g.Do("GET", c.path, "", "apikey: "+c.caller).Body; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
