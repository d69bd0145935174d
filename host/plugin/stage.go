package plugin

import (
	"time"

	"github.com/valyala/fasthttp"
)

// MaxStages is the most stages that one call's Record keeps.
const MaxStages = 1000

// Phase says what a stage does.
type Phase uint8

// The phases, in the order in which a call passes them.
const (
	Admission Phase = iota
	RequestFilter
	Upstream
	ResponseFilter
)

func (p Phase) String() string { return [...]string{"access", "request", "upstream", "response"}[p] }

// Stage is one step of a call: a plugin's check, a filter, or a trip to an upstream.
type Stage struct {
	Phase Phase
	// Name is the plugin's or the filter's, or for a trip the HTTP method.
	Name    string
	Route   *Route
	Started time.Time
	Latency time.Duration
	// Before and After are the sizes of the body that a filter got and left.
	Before, After int
	// Status and SpanID are those of a trip.
	Status int
	SpanID uint64
	Err    error
}

// Outcome says how a filter stopped the call, "rejected" or "failed"; nothing if it did not.
func (s *Stage) Outcome() string {
	switch {
	case s.Err == nil:
		return ""
	case AsRefusal(s.Err).Status < fasthttp.StatusInternalServerError:
		return "rejected"
	}
	return "failed"
}

// Inspector sees inside the calls of one connection. Its methods run within Record.Update.
type Inspector interface {
	// Before sees an exchange ahead of a filter, or ahead of a trip and the
	// values that the gateway adds for it.
	Before(call *Call, phase Phase, ex *Exchange)
	// After sees what a stage has left. In Admission there is no exchange.
	After(call *Call, stage Stage, ex *Exchange)
}
