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
