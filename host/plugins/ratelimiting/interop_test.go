//go:build interop

package ratelimiting_test

import (
	"testing"

	"github.com/sluice/sluice/host/hosttest"
)

func TestInteropReplicasAdmitExactlyTheLimit(t *testing.T) {
	redis := hosttest.NewRedis(t)
	for plugin, settings := range map[string]string{
		name:               `{year: 500, policy: redis, redis: ` + redis.Settings + `}`,
		name + "-advanced": `{limit: [500], window_size: [31536000], strategy: redis, sync_rate: 0, redis: ` + redis.Settings + `}`,
	} {
		api := hosttest.NewAPI(t, hosttest.JSON("{}"))
		var replicas []*hosttest.Gateway
		for range 3 {
			replicas = append(replicas, hosttest.StartPlugin(t, plugin, settings, api))
		}
		if got := admitted(t, 1500, replicas...); got != 500 || len(api.Requests()) != 500 {
			t.Errorf("%s admitted %d calls, and the upstream got %d", plugin, got, len(api.Requests()))
		}
	}
}

func TestInteropRedisRestarts(t *testing.T) {
	redis := hosttest.NewRedis(t)
	g, _ := start(t, `{year: 100, policy: redis, fault_tolerant: false, redis: `+redis.Settings+`}`)
	admitted(t, 60, g)

	// Every pooled connection is stale now, and no call notices.
	redis.Stop()
	redis.Start()
	if got := admitted(t, 200, g); got != 100 {
		t.Errorf("%d calls were admitted", got)
	}

	redis.Stop()
	g.Do("GET", "/api", "").Want(t, 500)
	redis.Start()
	hosttest.Eventually(t, "the gateway to use Redis again", func() bool { return g.Do("GET", "/api", "").Status == 200 })
	g.Log.WaitForLine(t, "Redis is available again")
}
