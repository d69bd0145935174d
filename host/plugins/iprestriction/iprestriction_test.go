package iprestriction_test

import (
	"testing"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/hosttest"
)

func TestLists(t *testing.T) {
	api := hosttest.NewAPI(t, hosttest.JSON("{}"))
	for settings, want := range map[string]int{
		"{allow: [127.0.0.1]}":                        200,
		"{allow: ['::1', 127.9.9.9/8]}":               200,
		"{allow: ['::ffff:127.0.0.0/104']}":           200,
		"{deny: [10.0.0.0/8, '::/0']}":                200,
		"{allow: [10.0.0.0/8]}":                       403,
		"{allow: [127.0.0.0/8], deny: [127.0.0.1]}":   403,
		"{deny: [0.0.0.0/0], status: 404}":            404,
		"{allow: [10.1.1.1], message: 'not 100% in'}": 403,
	} {
		t.Run(settings, func(t *testing.T) {
			hosttest.StartPlugin(t, "ip-restriction", settings, api).Call("/mcp", "read", "{}", "X-Forwarded-For: 10.1.1.1", "X-Real-Ip: 10.1.1.1").Want(t, want)
		})
	}
}

func TestForwardedAddressesCountOnlyFromTrustedProxies(t *testing.T) {
	var options host.Options
	if err := options.TrustedProxies.Set("127.0.0.1, 10.0.0.0/8"); err != nil {
		t.Fatal(err)
	}
	api, g := hosttest.NewAPI(t, hosttest.JSON("{}")), hosttest.New(t, options)
	g.Load("%s", hosttest.WithPlugin("ip-restriction", "{allow: [192.0.2.0/24, 10.0.0.0/8, '2001:db8::/32']}", api.URL))

	for chain, want := range map[string]string{
		"192.0.2.1":                        "192.0.2.1",
		"198.51.100.1, 192.0.2.1,10.0.0.1": "192.0.2.1",
		"192.0.2.1:4711":                   "192.0.2.1",
		"[2001:db8::1]:4711":               "2001:db8::1",
		"10.0.0.2, 10.0.0.1":               "10.0.0.2",
	} {
		g.Do("GET", "/api", "", "X-Forwarded-For: "+chain).Want(t, 200)
		if got := api.Last().Header.Get("X-Forwarded-For"); got != want {
			t.Errorf("%s: the client is %s", chain, got)
		}
	}
	g.Do("GET", "/api", "", "X-Forwarded-For: 192.0.2.1, 198.51.100.1").Want(t, 403).WantBody(t, `{"message":"IP address not allowed: 198.51.100.1"}`)
	g.Do("GET", "/api", "", "X-Forwarded-For: 192.0.2.1", "X-Forwarded-For: 198.51.100.1").Want(t, 403)
	g.Do("GET", "/api", "", "X-Forwarded-For: unknown, 10.0.0.1").Want(t, 403)
	g.Do("GET", "/api", "").Want(t, 403) // the same connection as the last good one

	const httpsOnly = "services: [{url: %q, routes: [{paths: [/], protocols: [https]}]}]"
	g.Load(httpsOnly, api.URL)
	g.Do("GET", "/", "", "X-Forwarded-Proto: https").Want(t, 200)
	g.Do("GET", "/", "").Want(t, 426)
	g.Do("GET", "/", "", "X-Forwarded-Proto: https, http").Want(t, 426)
	hosttest.Start(t, httpsOnly, api.URL).Do("GET", "/", "", "X-Forwarded-Proto: https").Want(t, 426)
}

func TestMistakes(t *testing.T) {
	hosttest.WantProblems(t, "ip-restriction", map[string]string{
		"{}":                     "give allow or deny",
		"{allow: [10.0.0.0/33]}": "neither an IP address nor a range",
		"{deny: [example.com]}":  "neither an IP address nor a range",
	})
}
