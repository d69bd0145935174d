package acl_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
)

func TestGroups(t *testing.T) {
	api := hosttest.NewAPI(t, hosttest.JSON("{}"))
	for settings, want := range map[string][3]int{
		"{allow: [staff]}": {200, 403, 403},
		"{deny: [staff]}":  {403, 200, 200},
		"{allow: [gold]}":  {403, 403, 403},
		"{allow: [gold], include_consumer_groups: true}": {403, 200, 403},
		"{deny: [gold], include_consumer_groups: true}":  {200, 403, 200},
	} {
		t.Run(settings, func(t *testing.T) {
			g := hosttest.Start(t, `
consumer_groups: [{name: gold}]
consumers:
- {username: ann, keyauth_credentials: [{key: ann}], acls: [{group: ops}, {group: staff}]}
- {username: bob, keyauth_credentials: [{key: bob}], groups: [{name: gold}]}
- {username: staff, keyauth_credentials: [{key: staff}]}
services: [{url: %q, routes: [{paths: [/]}], plugins: [{name: key-auth}, {name: acl, config: %s}]}]`, api.URL, settings)
			for i, key := range []string{"ann", "bob", "staff"} {
				g.Do("GET", "/", "", "apikey: "+key, "X-Consumer-Groups: staff").Want(t, want[i])
				if groups := api.Requests(); key == "ann" && want[i] == 200 && groups[len(groups)-1].Header.Get("X-Consumer-Groups") != "ops, staff" {
					t.Errorf("the upstream got %v", api.Last().Header)
				}
			}
		})
	}
}

func TestNobodyPassesEvenADenyList(t *testing.T) {
	hosttest.StartPlugin(t, "acl", "{deny: [bad]}", hosttest.NewAPI(t, hosttest.JSON("{}"))).Call("/mcp", "read", "{}").Want(t, 401)
}

func TestGroupsFromAToken(t *testing.T) {
	api, issuer := hosttest.NewAPI(t, hosttest.JSON("{}")), hosttest.NewIssuer(t)
	g := hosttest.Start(t, `
services:
- url: %q
  plugins: [{name: acl, config: {allow: [staff]}}]
  routes:
  - {paths: [/], plugins: [{name: openid-connect, config: {issuer: %[2]q, audience: api, authenticated_groups_claim: [org, teams]}}]}
  - {paths: [/unmapped], plugins: [{name: openid-connect, config: {issuer: %[2]q, audience: api}}]}`, api.URL, issuer.URL)
	member := issuer.Bearer(hosttest.Claims{"org": hosttest.Claims{"teams": []string{"ops", "staff"}}})
	g.Do("GET", "/", "", member).Want(t, 200)
	if got := api.Last().Header.Get("X-Authenticated-Groups"); got != "ops, staff" {
		t.Errorf("the upstream got %q", got)
	}
	g.Do("GET", "/", "", issuer.Bearer(nil)).Want(t, 403).WantBody(t, `{"message":"You cannot consume this service"}`)
	g.Do("GET", "/unmapped", "", member).Want(t, 403)
}

func TestDenyListNeedsToKnowTheGroups(t *testing.T) {
	api, issuer := hosttest.NewAPI(t, hosttest.JSON("{}")), hosttest.NewIssuer(t)
	for _, mapping := range []string{"authenticated_groups_claim: groups", "consumer_groups_claim: groups, consumer_groups_optional: true"} {
		g := hosttest.Start(t, `
consumer_groups: [{name: Outside Staff}, {name: Staff}]
services: [{url: %q, routes: [{paths: [/]}]}]
plugins:
- {name: acl, config: {deny: [Outside Staff], include_consumer_groups: true}}
- {name: openid-connect, config: {issuer: %q, audience: api, %s}}`, api.URL, issuer.URL, mapping)
		for _, test := range []struct {
			claims  hosttest.Claims
			refusal string
		}{
			{hosttest.Claims{"groups": []string{}}, ""},
			{hosttest.Claims{"groups": "Staff"}, ""},
			{hosttest.Claims{"groups": "Outside Staff"}, "You cannot consume"},
			{nil, "the token has no claim groups"},
			{hosttest.Claims{"_claim_names": hosttest.Claims{"groups": "src1"}}, "too many groups"},
			{hosttest.Claims{"hasgroups": true}, "too many groups"},
			{hosttest.Claims{"groups": []hosttest.Claims{{"name": "Outside Staff"}}}, "not a list of names"},
		} {
			reply := g.Do("GET", "/", "", issuer.Bearer(test.claims))
			if (reply.Status == 200) != (test.refusal == "") || !strings.Contains(reply.Body, test.refusal) {
				t.Errorf("%s: %v gave %d %s", mapping, test.claims, reply.Status, reply.Body)
			}
		}
	}
}

func TestMistakes(t *testing.T) {
	hosttest.WantProblems(t, "acl", map[string]string{"{}": "either allow or deny", "{allow: [a], deny: [b]}": "either allow or deny"})
}
