package ratelimitingadvanced_test

import (
	"testing"

	"github.com/sluice/sluice/host/hosttest"
)

const name = "rate-limiting-advanced"

func TestRefusedCallsCountUnlessThePenaltyIsOff(t *testing.T) {
	api := hosttest.NewAPI(t, hosttest.JSON("{}"))
	for extra, remaining := range map[string]string{"": "7", "disable_penalty: true": "9", "window_type: fixed": "9"} {
		g := hosttest.StartPlugin(t, name, `{limit: [1, 10], window_size: [31536000, 1000000000], `+extra+`}`, api)
		g.Do("GET", "/api", "").Want(t, 200, "X-RateLimit-Limit-Year: 1", "RateLimit-Remaining: 0")
		g.Do("GET", "/api", "").Want(t, 429)
		g.Do("GET", "/api", "").Want(t, 429, "X-RateLimit-Remaining-1000000000: "+remaining)
	}
}

func TestCompoundIdentifier(t *testing.T) {
	g := hosttest.StartPlugin(t, name, `{limit: 1, window_size: 31536000, compound_identifier: [route, header], header_name: X-Team}`, hosttest.NewAPI(t, hosttest.JSON("{}")))
	for _, status := range []int{200, 429} {
		g.Do("GET", "/api", "", "X-Team: red").Want(t, status)
		g.Do("GET", "/api", "", "X-Team: blue").Want(t, status)
		g.Call("/mcp", "read", "{}", "X-Team: red").WantAdmitted(t, status == 200)
	}
}

func TestNamespaceSharesCounters(t *testing.T) {
	g := hosttest.Start(t, `services:
- url: %s
  routes:
  - {name: a, paths: [/a], plugins: [{name: %[2]s, config: {namespace: both, limit: 1, window_size: 31536000}}]}
  - {name: b, paths: [/b], plugins: [{name: %[2]s, config: {namespace: both, limit: 1, window_size: 31536000}}]}
  - {name: c, paths: [/c], plugins: [{name: %[2]s, config: {limit: 1, window_size: 31536000}}]}
  - {name: d, paths: [/d], plugins: [{name: %[2]s, config: {limit: 1, window_size: 31536000}}]}
`, hosttest.NewAPI(t, hosttest.JSON("{}")).URL, name)
	g.Do("GET", "/a", "").Want(t, 200)
	g.Do("GET", "/b", "").Want(t, 429)
	g.Do("GET", "/c", "").Want(t, 200)
	g.Do("GET", "/d", "").Want(t, 200)
}

func TestMistakes(t *testing.T) {
	hosttest.WantProblems(t, name, map[string]string{
		`{limit: [1, 2], window_size: [60]}`:                        "give each limit its window",
		`{limit: [1, 2], window_size: [60, 60]}`:                    "has 60 twice",
		`{limit: 1, window_size: 1, strategy: cluster}`:             "use redis",
		`{limit: 1, window_size: 1, throttling: {enabled: true}}`:   "enabled is not supported",
		`{limit: 1, window_size: 1, enforce_consumer_groups: true}`: "enforce_consumer_groups is not supported",
	})
}
