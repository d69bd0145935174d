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

// Inspector sees inside the calls of one connection. Their trips may run side by side.
type Inspector interface {
	// Before sees an exchange ahead of a filter, or ahead of a trip and the
	// values that the gateway adds for it.
	Before(call *Call, phase Phase, ex *Exchange)
	// After sees what a stage has left. In Admission there is no exchange.
	After(call *Call, stage Stage, ex *Exchange)
}

// RunFilter runs one filter as a stage of the call.
func (c *Call) RunFilter(name string, ex *Exchange, run func(*Call, *Exchange) error) error {
	if !c.Logged(ex.Route) {
		return run(c, ex)
	}
	if c.Inspector != nil {
		c.mu.Lock()
		c.Inspector.Before(c, ex.phase, ex)
		c.mu.Unlock()
	}
	stage := Stage{Phase: ex.phase, Name: name, Route: ex.Route, Before: len(ex.Body(ex.phase)), Started: time.Now()}
	stage.Err = run(c, ex)
	stage.Latency, stage.After = time.Since(stage.Started), len(ex.Body(ex.phase))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addStage(stage, ex)
	return stage.Err
}

// Body returns the body that the filters of a phase work on.
func (ex *Exchange) Body(phase Phase) []byte {
	switch {
	case phase == ResponseFilter:
		return ex.Response.Body()
	case ex.Request.HTTP.IsBodyStream():
		return nil
	}
	return ex.Request.HTTP.Body()
}

// BeginMessage notes an MCP message's _meta, before any goroutine works for it.
func (c *Call) BeginMessage(meta []byte) {
	if c.MCP.Meta = meta; c.Route.logs {
		c.trace(nil)
	}
}

func (c *Call) trace(ex *Exchange) {
	for instance := range c.instances {
		if instance.Trace != nil {
			instance.Trace(c, ex)
			return
		}
	}
}

// access runs an Access hook, which is a stage only for an Inspector.
func (c *Call) access(instance *Instance) error {
	if c.Inspector == nil {
		return instance.Access(c)
	}
	stage := Stage{Phase: Admission, Name: instance.Kind.Name, Route: c.Admitting, Started: time.Now()}
	stage.Err = instance.Access(c)
	stage.Latency = time.Since(stage.Started)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Inspector.After(c, stage, nil)
	return stage.Err
}

func (c *Call) addStage(stage Stage, ex *Exchange) {
	if len(c.Stages) < MaxStages {
		c.Stages = append(c.Stages, stage)
	}
	if c.Inspector != nil {
		c.Inspector.After(c, stage, ex)
	}
}
