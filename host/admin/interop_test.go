//go:build interop

package admin_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/admin"
	"github.com/sluice/sluice/host/hosttest"
)

func TestInteropReplicasShareASync(t *testing.T) {
	server := hosttest.NewRedis(t)
	control := func(state string) *admin.Control {
		shared, err := admin.NewRedis(server.URL, "config")
		if err != nil {
			t.Fatal(err)
		}
		return &admin.Control{Redis: shared, State: state}
	}
	state := filepath.Join(t.TempDir(), "state.json")
	a, b := start(t, control("")), start(t, control(state))
	follows := func(r *replica, want string) {
		t.Helper()
		hosttest.Eventually(t, "a replica to say "+want, func() bool { return r.says() == want })
	}

	if !a.sync(saying(`${{ env "DECK_TEXT" }}`), map[string]string{"DECK_TEXT": "one"}).Shared {
		t.Error("the sync was not said to be shared")
	}
	follows(b, "one")
	b.sync(saying("two"), nil)
	follows(a, "two")
	start(t, control("")).mustSay("two")

	server.Stop()
	_, err := b.trySync(saying("lost"), nil)
	wantError(t, err, "cannot use Redis")
	b.mustSay("two")
	start(t, control(state)).mustSay("two")
	stateless := control("")
	stateless.Gateway = host.New(host.Options{})
	_, err = stateless.Apply(host.Input{})
	wantError(t, err, "cannot use Redis")

	server.Start()
	hosttest.Eventually(t, "the configuration to be put back", func() bool {
		return strings.Contains(server.Eval("return redis.call('GET', 'config')"), "sources")
	})
	start(t, control("")).mustSay("two")
	a.sync(saying("three"), nil)
	follows(b, "three")
}
