//go:build interop

package proxycache_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
)

func TestInteropReplicasShareTheCache(t *testing.T) {
	redis, api := hosttest.NewRedis(t), counter(t)
	const host = "Host: localhost" // as a load balancer passes it on
	const yaml = `
plugins:
- {name: proxy-cache, config: {strategy: redis, redis: %s}}
- {name: request-transformer, config: {add: {headers: ['X-Api-Key:hunter2hunter2']}}}
services: [{name: api, url: '%s', routes: [{name: api, paths: [/api]}]}]`
	first, second := hosttest.Start(t, yaml, redis.Settings, api.URL), hosttest.Start(t, yaml, redis.Settings, api.URL)
	first.Do("GET", "/api", "", host).Want(t, 200, miss).WantBody(t, "1REDACTED")
	second.Do("GET", "/api", "", host).Want(t, 200, hit).WantBody(t, "1REDACTED")
	second.Do("GET", "/api", "", host, "Authorization: Bearer other").Want(t, 200, miss)

	stored := redis.Eval(`local all = '' for _, k in ipairs(redis.call('KEYS', '*')) do all = all .. redis.call('GET', k) end return all`)
	if !strings.Contains(stored, "1REDACTED") || strings.Contains(stored, "hunter2") {
		t.Errorf("Redis holds %q", stored)
	}

	second.Do("POST", "/api", "", host).Want(t, 200, bypass)
	first.Do("GET", "/api", "", host).Want(t, 200, "X-Cache-Status: Refresh")
	second.Do("GET", "/api", "", host).Want(t, 200, hit)

	redis.Stop()
	first.Do("GET", "/api", "", host).Want(t, 200, bypass)
}

func TestInteropEvictionRevivesNoStaleReply(t *testing.T) {
	redis := hosttest.NewRedis(t)
	g := hosttest.StartPlugin(t, "proxy-cache", "{strategy: redis, redis: "+redis.Settings+"}", counter(t))
	evict := func() {
		if n := redis.Eval(`return redis.call('DEL', unpack(redis.call('KEYS', 'sluice:cache:writes:*')))`); strings.TrimSpace(n) != "1" {
			t.Fatalf("evicted %q keys", n)
		}
	}
	g.Do("GET", "/api", "").Want(t, 200, miss)
	g.Do("POST", "/api", "")
	evict()
	g.Do("GET", "/api", "").Want(t, 200, miss)
	g.Do("GET", "/api", "").Want(t, 200, hit)

	// A count of writes would be back at the entry's own after this.
	g.Do("POST", "/api", "")
	g.Do("GET", "/api", "").Want(t, 200, "X-Cache-Status: Refresh")
	evict()
	g.Do("POST", "/api", "")
	g.Do("GET", "/api", "").Want(t, 200, "X-Cache-Status: Refresh")
}
