package plugin

import (
	"slices"

	"github.com/sluice/sluice/host/config"
)

// Slot holds the instances of one kind that may run on a route. Each of its
// lists has the best scope first.
type Slot struct {
	kind      *Kind
	instances []*Instance
	// general are those for any consumer. A consumer with some of its own has
	// both in byConsumer, so that a call does not pass those of all the others.
	general    []*Instance
	byConsumer map[*config.Consumer][]*Instance

	perRoute, logs, readsRequests, changesReplies bool
}

// NewSlot takes at least one instance, best scope first.
func NewSlot(instances []*Instance) *Slot {
	s := &Slot{kind: instances[0].Kind, instances: instances, byConsumer: map[*config.Consumer][]*Instance{}}
	for _, instance := range instances {
		s.perRoute = s.perRoute || instance.PerRoute != nil
		s.logs = s.logs || instance.Log != nil
		s.readsRequests = s.readsRequests || instance.FilterRequest != nil || instance.ReadsRequestBody
		s.changesReplies = s.changesReplies || instance.FilterResponse != nil || instance.Response != nil && instance.NeedsBody != nil
		s.index(instance)
	}
	return s
}

func (s *Slot) index(instance *Instance) {
	consumer := instance.Config.Consumer
	if consumer == nil {
		s.general = append(s.general, instance)
		for consumer, own := range s.byConsumer {
			s.byConsumer[consumer] = append(own, instance)
		}
		return
	}
	if s.byConsumer[consumer] == nil {
		s.byConsumer[consumer] = slices.Clone(s.general)
	}
	s.byConsumer[consumer] = append(s.byConsumer[consumer], instance)
}

// on returns the slot itself, unless a plugin in it keeps its routes apart.
func (s *Slot) on(route *Route) *Slot {
	if !s.perRoute {
		return s
	}
	own := slices.Clone(s.instances)
	for i, instance := range own {
		if instance.PerRoute != nil {
			own[i] = &Instance{Kind: instance.Kind, Config: instance.Config, Hooks: instance.PerRoute(route)}
		}
	}
	return NewSlot(own)
}

// pick returns the one instance that runs for this call, or nil.
func (s *Slot) pick(call *Call) *Instance {
	candidates := s.general
	if len(s.byConsumer) > 0 && s.byConsumer[call.Consumer] != nil {
		candidates = s.byConsumer[call.Consumer]
	}
	for _, instance := range candidates {
		if group := instance.Config.ConsumerGroup; group == nil || slices.Contains(call.ConsumerGroups(), group) {
			return instance
		}
	}
	return nil
}
