package mcpproxy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
)

// These are configurations in which a listener and a tool's own route know the caller in two ways.

func TestConsumersPluginsOutlastAnotherIdentityOnTheToolsRoute(t *testing.T) {
	t.Parallel()
	api, peer := hosttest.NewAPI(t, hosttest.JSON(record)), startPeer(t, "web", newEra)
	const guestsWelcome, alice, bob = "{name: key-auth, config: {key_names: [badge], anonymous: guest}}", "apikey: alice-key", "apikey: bob-key"
	const tool = "tools: [{name: user, description: d}]"
	for _, source := range []string{member("web", api.URL, tool, guestsWelcome), passthrough("web", peer.URL, "", guestsWelcome)} {
		for _, scope := range []string{"consumer: alice", "consumer: alice, route: all", "consumer_group: temps"} {
			start := func(plugin string) *hosttest.Gateway {
				people := strings.Replace(consumers, "alice,", "alice, groups: [{name: temps}],", 1) + "- {username: guest}\nconsumer_groups: [{name: temps}]\n"
				return hosttest.Start(t, "%s", people+"plugins: [{"+scope+", "+plugin+"}]\n"+listener("", keyAuth)+"services:\n"+source)
			}
			for _, plugin := range []string{"name: response-transformer, config: {remove: {json: [ssn]}}", "name: request-termination, config: {status_code: 200}"} {
				gateway := start(plugin)
				for _, badge := range []string{"X-No: badge", "badge: bob-key", "badge: alice-key"} {
					if reply := gateway.Call("/all", "user", "{}", alice, badge); strings.Contains(reply.Body, ssn) || reply.Text() == "" || reply.IsError() {
						t.Errorf("%s, %s, %s: alice got %s", scope, plugin, badge, reply.Body)
					}
				}
				if reply := gateway.Call("/all", "user", "{}", bob); !strings.Contains(reply.Body, ssn) {
					t.Errorf("%s, %s: bob got %s", scope, plugin, reply.Body)
				}
			}
			gateway := start("name: rate-limiting, config: {year: 2, per_tool: true}")
			for i := range 3 {
				gateway.Call("/all", "user", "{}", alice).WantAdmitted(t, i < 2)
			}
		}
	}
}

func TestListsThatNameCallersInTwoWaysFailTheLoad(t *testing.T) {
	t.Parallel()
	const list, byID = "default_acl: [{deny: [bob]}], ", "consumer_identifier: custom_id, "
	byClaim := func(name string) string {
		return "acl_attribute_type: oauth_access_token, access_token_claim_field: " + name + ", "
	}
	for _, c := range []struct {
		onListener, onSource string
		fails                bool
	}{
		{list, list + byID, true},
		{list, byClaim("groups"), true},
		{byClaim("roles"), list + byClaim("groups"), true},
		{byClaim("roles"), list + byID, true},
		{list + byID, list, false},
		{"", list + byClaim("groups"), false},
		{list + byClaim("groups"), list + byClaim(".groups"), false},
	} {
		file := strings.Replace(listener("", keyAuth), "mode: listener, ", "mode: listener, "+c.onListener, 1) +
			"services:\n" + member("api", unused, c.onSource+"tools: [{name: a, description: d}, {name: b, description: d}]")
		if err := hosttest.Start(t, "%s", listener("")).TryLoad(file); (strings.Count(fmt.Sprint(err), "name callers by") == 1) != c.fails || (err != nil) != c.fails {
			t.Errorf("%+v: loading gave %v", c, err)
		}
	}
}
