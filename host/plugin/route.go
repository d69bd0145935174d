package plugin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/internal/upstream"
)

// Route is a configured route with everything that runs on it.
type Route struct {
	*config.Route
	// Upstream is nil where the route has no service.
	Upstream *upstream.Client
	// Endpoint is nil on a plain HTTP route.
	Endpoint *Endpoint
	// Unavailable says that something on the route was skipped as unsupported.
	Unavailable bool

	slots                               []*Slot
	logs, readsRequests, changesReplies bool
}

// Attach puts the instances of one kind on the route.
func (r *Route) Attach(slot *Slot) {
	slot = slot.on(r)
	r.logs = r.logs || slot.logs
	r.readsRequests = r.readsRequests || slot.readsRequests
	r.changesReplies = r.changesReplies || slot.changesReplies
	r.slots = append(r.slots, slot)
	slices.SortFunc(r.slots, func(a, b *Slot) int {
		return cmp.Or(b.kind.Priority-a.kind.Priority, cmp.Compare(a.kind.Name, b.kind.Name))
	})
}

// Find returns the first instance on the route, for any caller, that is accepted.
func (r *Route) Find(accept func(*Instance) bool) *Instance {
	for _, slot := range r.slots {
		if i := slices.IndexFunc(slot.instances, accept); i >= 0 {
			return slot.instances[i]
		}
	}
	return nil
}

// ChangesReplies reports whether a plugin may change the body of a reply.
func (r *Route) ChangesReplies() bool { return r.changesReplies }

// Label names the route in metrics and traces. It is empty where no route matched.
func (r *Route) Label() string { return cmp.Or(r.Name, r.ID) }

// PublicHost returns a host at which clients reach the route, or nothing if any will do.
func (r *Route) PublicHost() string { return strings.Replace(cmp.Or(r.Hosts...), "*", "any", 1) }

// PublicPath returns a path at which clients reach the route, or else its pattern.
func (r *Route) PublicPath() string {
	if i := slices.IndexFunc(r.Paths, func(path string) bool { return path[0] != '~' }); i >= 0 {
		return r.Paths[i]
	}
	if len(r.Paths) == 0 {
		return "/"
	}
	return strings.Trim(r.Paths[0], "~^$")
}
