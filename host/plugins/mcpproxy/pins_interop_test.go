//go:build interop

package mcpproxy_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/hosttest"
)

func TestInteropPinsHoldOnEveryReplica(t *testing.T) {
	redis, server := hosttest.NewRedis(t), startLenient(t, described("add", "Adds."))
	options := host.Options{RedisURL: redis.URL, RedisKey: "pins"}
	first, second := hosttest.New(t, options), hosttest.New(t, options)
	first.Load(pinned(server.URL, ""))
	second.Load(pinned(server.URL, ""))
	wantTools(t, first, "/all", "w_add")

	server.list(described("add", "Adds more."))
	for _, replica := range []*hosttest.Gateway{second, first} { // the second has never seen the earlier definition
		wantRefused(t, replica.Call("/all", "w_add", `{}`), heldBack)
	}
	if log := first.Log.String() + second.Log.String(); strings.Count(log, heldBack) != 1 {
		t.Errorf("the replicas logged:\n%s", log)
	}
	o := operatorOf(t, first)
	o.decide("accept", o.held("add")[0], false)
	wantText(t, second.Call("/all", "w_add", `{}`), "add {}")

	redis.Stop()
	hosttest.Eventually(t, "a refusal", func() bool { return strings.Contains(second.Call("/all", "w_add", `{}`).Text(), "cannot check") })
	redis.Start() // empty
	wantRefused(t, second.Call("/all", "w_add", `{}`), "cannot check")
}
