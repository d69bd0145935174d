package mcpproxy

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"sync"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/client"
	"github.com/sluice/sluice/mcp/proxy"
)

// remotes is the other MCP servers of one endpoint: a passthrough's one, or a listener's many.
type remotes struct {
	servers []*remoteServer
	memory  *proxy.Memory
	// handler answers with sessions in place.
	handler mcp.Handler
	changes *mcp.Changes
	// keys changes when the endpoint's streams no longer lead to the right servers, past the right guards.
	keys      string
	consumers *mcp.Changes
}

const uuidLength = 36

type memoryKey struct{}

func (in *instance) memory() *proxy.Memory {
	return plugin.Shared(in.setup.Load, memoryKey{}, func() (*proxy.Memory, func()) {
		memory := proxy.NewMemory(in.setup.ClusterSecret, func(ctx context.Context) context.Context { return plugin.From(ctx).Fork() })
		return memory, memory.Close
	})
}

// remotes returns nil where the endpoint on route has only REST tools.
func (in *instance) remotes(route *plugin.Route, sources []*instance, tools *restTools, changes *mcp.Changes) *remotes {
	r := &remotes{changes: changes}
	for _, source := range sources {
		if source.Mode != modePassthrough {
			continue
		}
		if server := in.newRemoteServer(route, source); server != nil {
			r.servers, r.keys = append(r.servers, server), r.keys+server.proxy.Key+guardsOf(server.route)
		}
	}
	if r.servers == nil {
		return nil
	}
	r.memory, r.handler, r.keys = in.memory(), r.servers[0], r.keys+guardsOf(route)+"\n"
	r.consumers = in.consumerChanges()
	if in.Mode == modeListener {
		r.handler = in.federate(r, tools)
	}
	return r
}

func (in *instance) federate(r *remotes, tools *restTools) *proxy.Federation {
	f := &proxy.Federation{Memory: r.memory, Deadline: in.timeoutFor(in), Log: in.setup.Log}
	if len(tools.sorted) > 0 {
		has := func(name string) bool { return tools.byName[name] != nil }
		f.Members = append(f.Members, &proxy.Member{Name: "the REST APIs", Key: "rest", Handler: tools, Has: has})
	}
	for _, server := range r.servers {
		f.Members = append(f.Members, &proxy.Member{Name: server.name(), Key: server.proxy.Key, Prefix: server.prefix, Handler: server, Hides: server.hides})
	}
	return f
}

// fingerprint changes when a reload may have changed a listing for some caller.
func (r *remotes) fingerprint() string {
	fingerprint := r.keys
	for _, server := range r.servers {
		fingerprint += server.fingerprint()
	}
	return fingerprint
}

// admit is the endpoint's outermost handler: it says who calls, and finds the session.
func (r *remotes) admit(route *plugin.Route, next mcp.Handler) mcp.Handler {
	next = r.memory.Sessions(route.ID, next)
	_, federated := r.handler.(*proxy.Federation)
	return mcp.HandlerFunc(func(ctx context.Context, req *mcp.Request) mcp.Response {
		req.Caller = r.servers[0].source.callerOf(plugin.From(ctx))
		if federated && len(req.Session) == uuidLength && uuid.Validate(req.Session) == nil {
			req.Session = "" // the listener had only REST tools when this client came
		}
		return next.ServeMCP(ctx, req)
	})
}

func (in *instance) callerOf(call *plugin.Call) mcp.Caller {
	if in.setup.OneClient {
		return mcp.Caller{ID: "the one client"}
	}
	return mcp.Caller{ID: call.Credential, Address: call.ClientIP}
}

// ServeMCP implements mcp.Handler.
func (r *remotes) ServeMCP(ctx context.Context, req *mcp.Request) mcp.Response {
	if !req.Listens() {
		return r.handler.ServeMCP(ctx, req)
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	call, admitted := plugin.From(ctx), admission{r.consumers, end}
	call.Keep(admissionKey{}, admitted)
	defer admitted.watch(call)()
	stream := &reloadStream{Stream: req.Stream, req: req}
	req.Stream = stream
	defer stream.close()
	defer r.changes.Notify(func(fingerprint string) {
		if stream.notify(); !strings.HasPrefix(fingerprint, r.keys) {
			end()
		}
	})()
	response := r.handler.ServeMCP(ctx, req)
	if response.Error != nil && stream.close() {
		return proxy.EndOfListening(req) // the client opens another
	}
	return response
}

// reloadStream is a listening client's stream, which also hears of reloads.
type reloadStream struct {
	mcp.Stream
	req *mcp.Request

	mu             sync.Mutex
	opened, closed bool
}

func (s *reloadStream) Open() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opened = s.opened || s.req.Action == mcp.OpenStream // any other begins with an acknowledgement
	return s.Stream.Open()
}

func (s *reloadStream) Send(message []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opened = true
	return s.Stream.Send(message)
}

func (s *reloadStream) notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opened && !s.closed {
		proxy.NotifyChanges(s.req, s.Stream)
	}
}

// close reports whether the stream had begun.
func (s *reloadStream) close() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return s.opened
}

// operator marks a call that the gateway makes for its operator, whom no guard concerns.
type operator struct{}

// tools asks the servers for their tools.
func (r *remotes) tools(ctx context.Context, route *plugin.Route, rest *restTools) ([][]byte, error) {
	call := &plugin.Call{Context: ctx, HTTP: new(fasthttp.RequestCtx), Scheme: route.Protocols[0], ClientIP: netip.IPv6Loopback(), Route: route}
	call.Keep(operator{}, true)
	listings := rest.listings(mcp.Version20260728, nil)
	for _, server := range r.servers {
		session, err := client.Connect(call, r.memory.Sessions(route.ID, server), "")
		var tools []gjson.Result
		if err == nil {
			tools, err = session.Tools(call)
			session.Close(call)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", server.name(), err)
		}
		for _, tool := range tools {
			listings = append(listings, proxy.WithPrefix(tool, server.prefix))
		}
	}
	return listings, nil
}
