package plugin

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/internal/router"
	"github.com/sluice/sluice/host/internal/secret"
	"github.com/sluice/sluice/host/internal/upstream"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/budget"
)

// Call is one client request. It is also the context of the work done for it,
// and ends when the client leaves. Asking for Done starts watching the socket,
// which costs more than a quick call does.
type Call struct {
	context.Context
	Conn
	// HTTP has the client's request, which nobody changes, and the reply, to
	// whose header plugins may add from Access on.
	HTTP *fasthttp.RequestCtx
	// Scheme is "http" or "https".
	Scheme   string
	ClientIP netip.Addr
	// Path is the request's path: normalised, still percent-encoded.
	Path  []byte
	Match router.Match
	// Route is the route that the request matched. Where none did, it has no ID.
	Route *Route
	// Admitting is the route whose Access or Tool hooks are running: Route, or a tool's.
	Admitting *Route
	// Private may be nil.
	Private *PrivateNames
	Identity
	Record
	// Watcher, which runs like a Log hook, and Inspector are the console's, and mostly nil.
	Watcher   func(*Call)
	Inspector Inspector

	mu              sync.Mutex // guards Record while upstreams are asked side by side
	admitted        []*Instance
	withheldHeaders []string
	withheldQuery   []string
	upstreamHeaders []Header
	upstreamQuery   []byte
	upstreamSecrets secret.Set
	missingClaim    string
	values          []keyedValue
	body            *[]byte
	bodyErr         error
	bodyClaim       budget.Claim
	download        *download
	finished        bool
	// owedLogs are the Log hooks of the routes that earlier messages of a batch went to.
	owedLogs []*Instance
	// forks are to be gathered, and reports says that this is one of them.
	forks   []*Call
	reports bool
}

// Conn is the client's connection.
type Conn interface {
	// Release lets go of the configuration that the call began with.
	Release()
	// EndOnShutdown makes a shutdown end the call rather than wait for it.
	EndOnShutdown()
}

type keyedValue struct{ key, value any }

type callKey struct{}

// From returns the Call that ctx is, or is derived from.
func From(ctx context.Context) *Call { return ctx.Value(callKey{}).(*Call) }

// Value implements context.Context.
func (c *Call) Value(key any) any {
	if key == (callKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// Keep stores a plugin's own value until the end of the call.
func (c *Call) Keep(key, value any) { c.values = append(c.values, keyedValue{key, value}) }

// Kept returns what Keep last stored under key, or nil.
func (c *Call) Kept(key any) any {
	for _, entry := range slices.Backward(c.values) {
		if entry.key == key {
			return entry.value
		}
	}
	return nil
}

// Begin readies the Call for its connection's next request.
func (c *Call) Begin(http *fasthttp.RequestCtx) {
	c.HTTP, c.Path, c.finished = http, c.Path[:0], false
	c.Started = time.Now()
}

// ErrUnavailable is the answer where something was skipped as unsupported.
var ErrUnavailable = Refuse(fasthttp.StatusServiceUnavailable, "this route uses something that the gateway does not support")

// Admit runs a route's Access hooks, but for those that have let this call pass.
func (c *Call) Admit(route *Route) error {
	if route.Unavailable {
		return ErrUnavailable
	}
	c.Admitting = route
	for _, slot := range route.slots {
		instance := slot.pick(c)
		if instance == nil || instance.Access == nil || slices.ContainsFunc(c.admitted, instance.sameAs) {
			continue
		}
		if err := c.access(instance); err != nil {
			return err
		}
		c.admitted = append(c.admitted, instance)
	}
	return nil
}

// Readmit admits the call afresh, for a further message in the same request.
func (c *Call) Readmit() error {
	for instance := range c.instances {
		if instance.Log != nil && !slices.ContainsFunc(c.owedLogs, instance.sameAs) {
			c.owedLogs = append(c.owedLogs, instance)
		}
	}
	c.admitted, c.Identity, c.ToolRoute = c.admitted[:0], Identity{}, nil
	c.clearUpstreamValues()
	return c.Admit(c.Route)
}

// AdmitTool runs the Tool hooks of the call's route and of the tool's, which Admit has admitted.
// byListener says that the refusal is that of the call's own route.
func (c *Call) AdmitTool(route *Route, name, prefix string) (byListener bool, err error) {
	c.ToolRoute = route
	for instance := range c.instances {
		if instance.Tool != nil {
			if err := instance.Tool(c, name, prefix); err != nil {
				return instance.sameAs(c.instanceOn(c.Route, instance.Kind)), err
			}
		}
	}
	return false, nil
}

func (i *Instance) sameAs(other *Instance) bool { return other != nil && i.Config == other.Config }

// instances yields those that run for this caller on the call's route and its tool's, each once.
func (c *Call) instances(yield func(*Instance) bool) {
	for _, slot := range c.Route.slots {
		if instance := slot.pick(c); instance != nil && !yield(instance) {
			return
		}
	}
	if c.ToolRoute == nil || c.ToolRoute == c.Route {
		return
	}
	for _, slot := range c.ToolRoute.slots {
		instance := slot.pick(c)
		if instance != nil && !instance.sameAs(c.instanceOn(c.Route, instance.Kind)) && !yield(instance) {
			return
		}
	}
}

func (c *Call) instanceOn(route *Route, kind *Kind) *Instance {
	for _, slot := range route.slots {
		if slot.kind == kind {
			return slot.pick(c)
		}
	}
	return nil
}

// Refuse answers the client with err, as Kong would.
func (c *Call) Refuse(err error) {
	refusal := AsRefusal(err)
	c.HTTP.SetStatusCode(refusal.Status)
	switch {
	case refusal.Body != nil:
		c.HTTP.SetContentType(refusal.ContentType)
		c.HTTP.SetBody(refusal.Body)
	case refusal.Message != "":
		c.HTTP.SetContentType("application/json; charset=utf-8")
		c.HTTP.SetBody(append(mcp.AppendString([]byte(`{"message":`), refusal.Message), '}'))
	}
}

// AsRefusal returns the answer that an error of a hook or an upstream calls for.
func AsRefusal(err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	status := fasthttp.StatusInternalServerError
	if failure, ok := errors.AsType[*upstream.Error](err); ok {
		status = failure.Status()
	}
	return &Refusal{Status: status, Message: err.Error()}
}

// Detach is for a stream with no end of its own. It logs the call now, and lets
// a reload or a shutdown go ahead without waiting for it.
func (c *Call) Detach() {
	c.EndOnShutdown()
	c.finish()
}

// Finish runs the Log hooks and clears the Call.
func (c *Call) Finish() {
	c.finish()
	c.releaseBody()
	c.Route, c.Admitting, c.Match.Route, c.Identity = nil, nil, nil, Identity{}
	c.reset()
	c.forks = emptied(c.forks)
	c.admitted, c.values, c.Private = emptied(c.admitted), emptied(c.values), nil
	c.clearUpstreamValues()
	c.withheldHeaders, c.withheldQuery = c.withheldHeaders[:0], c.withheldQuery[:0]
}

func (c *Call) finish() {
	if c.finished {
		return
	}
	c.finished = true
	defer c.Release()
	if !c.Logged(c.ToolRoute) {
		return
	}
	c.gatherForks()
	for instance := range c.instances {
		if instance.Log != nil && !slices.ContainsFunc(c.owedLogs, instance.sameAs) {
			instance.Log(c)
		}
	}
	for _, instance := range c.owedLogs {
		instance.Log(c)
	}
	c.owedLogs = nil
	if c.Watcher != nil {
		c.Watcher(c)
	}
}

// emptied keeps a slice's room, but not what it pointed to: an idle connection
// must not hold on to an old configuration.
func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}
