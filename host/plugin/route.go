package plugin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/upstream"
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

	slots                               []slot
	logs, readsRequests, changesReplies bool
}

// slot holds the instances of one kind that may run on a route, best scope first.
type slot []*Instance

// Attach puts the instances of one kind on the route, best scope first.
func (r *Route) Attach(instances []*Instance) {
	var own slot
	for _, instance := range instances {
		if instance.PerRoute != nil {
			instance = &Instance{Kind: instance.Kind, Config: instance.Config, Hooks: instance.PerRoute(r)}
		}
		own = append(own, instance)
		r.logs = r.logs || instance.Log != nil
		r.readsRequests = r.readsRequests || instance.FilterRequest != nil || instance.ReadsRequestBody
		r.changesReplies = r.changesReplies || instance.FilterResponse != nil || instance.Response != nil && instance.NeedsBody != nil
	}
	r.slots = append(r.slots, own)
	slices.SortFunc(r.slots, func(a, b slot) int {
		return cmp.Or(b[0].Kind.Priority-a[0].Kind.Priority, cmp.Compare(a[0].Kind.Name, b[0].Kind.Name))
	})
}

// Find returns the first instance on the route, for any caller, that is accepted.
func (r *Route) Find(accept func(*Instance) bool) *Instance {
	for _, slot := range r.slots {
		if i := slices.IndexFunc(slot, accept); i >= 0 {
			return slot[i]
		}
	}
	return nil
}

// ChangesReplies reports whether a plugin may change the body of a reply.
func (r *Route) ChangesReplies() bool { return r.changesReplies }

// pick returns the one instance that runs for this call, or nil.
func (s slot) pick(call *Call) *Instance {
	for _, instance := range s {
		scope := instance.Config
		if (scope.Consumer == nil || scope.Consumer == call.Consumer) &&
			(scope.ConsumerGroup == nil || slices.Contains(call.ConsumerGroups(), scope.ConsumerGroup)) &&
			slices.Contains(scope.Protocols, call.Scheme) {
			return instance
		}
	}
	return nil
}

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
