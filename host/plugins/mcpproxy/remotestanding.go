package mcpproxy

import (
	"context"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp"
)

// A stream from an MCP server is admitted once and has no end of its own. This
// file ends it when that admission no longer holds; the client then asks anew.

// admission ends one client's stream. The call keeps it for the members of a
// federation, whose own guards may find out who calls.
type admission struct {
	consumers *mcp.Changes
	end       context.CancelFunc
}

type admissionKey struct{}

// watch ends the stream when the caller's token expires, or a reload changes
// or removes its consumer, until stop is called.
func (a admission) watch(call *plugin.Call) (stop func()) {
	stopTimer, stopNotice := func() bool { return false }, func() {}
	if expiry := gjson.GetBytes(call.Claims, "exp").Int(); expiry > 0 {
		stopTimer = time.AfterFunc(time.Until(time.Unix(expiry, 0)), a.end).Stop
	}
	if call.Consumer != nil {
		admitted := standingOf(call.Consumer)
		stopNotice = a.consumers.Notify(func(standings string) {
			if !strings.Contains(standings, admitted) {
				a.end()
			}
		})
	}
	return func() {
		stopTimer()
		stopNotice()
	}
}

// consumersKey without a configuration names what outlives them all.
type consumersKey struct{ *config.Config }

// consumerChanges returns what tells of every consumer's standing after a reload.
func (in *instance) consumerChanges() *mcp.Changes {
	load := in.setup.Load
	changes := plugin.Shared(load, consumersKey{}, func() (*mcp.Changes, func()) { return new(mcp.Changes), nil })
	return plugin.Shared(load, consumersKey{load.Config}, func() (*mcp.Changes, func()) {
		var standings strings.Builder
		for _, consumer := range load.Config.Consumers {
			standings.WriteString(standingOf(consumer))
		}
		load.OnLive(func() { changes.Publish(standings.String()) })
		return changes, nil
	})
}

// standingOf stands for all that guards look at in a consumer.
func standingOf(consumer *config.Consumer) string {
	facts := []string{consumer.ID, consumer.Username, consumer.CustomID}
	for _, key := range consumer.Keys {
		facts = append(facts, key.Key)
	}
	for _, group := range consumer.Groups {
		facts = append(facts, group.Name)
	}
	return shortKey(facts, consumer.ACLs)
}

// guardsOf stands for the settings that decide who may use a route.
func guardsOf(route *plugin.Route) string {
	var settings []byte
	route.Find(func(i *plugin.Instance) bool {
		if role := i.Kind.Role; role == plugin.Authenticates || role == plugin.Authorizes {
			settings = i.Config.Config.AppendJSON(append(settings, i.Kind.Name...))
		}
		return false
	})
	return shortKey(string(settings))
}
