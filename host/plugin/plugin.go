// Package plugin is the contract between the gateway and its plugins, and the
// pipeline that runs them.
//
// At load, a [Kind] builds [Hooks] from its configuration with a [Setup]. A
// [Call] is one client request; an [Exchange] is one trip to an upstream:
//
//	Call.Admit      Access hooks of the matched route
//	Route.Endpoint  MCP, or else the plain proxy; either may call
//	Call.Forward    request filters → fixed values → Request hooks → upstream
//	                → secrets masked → response filters → Response hooks
//	Call.Finish     Log hooks
//
// It may import config, router, upstream, secret and mcp, and no plugin.
package plugin

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/host/config"
)

// Kind is one plugin, such as jq.
type Kind struct {
	Name string
	// Priority is Kong's: the higher runs first, on the way back too.
	Priority int
	Role     Role
	// NewConfig returns a pointer to an empty configuration, for config.Decode.
	NewConfig func() any
	// Build makes one instance from that configuration. It reports problems to
	// setup, and opens no connection or file: see Setup.OnStart.
	Build func(setup *Setup, config any) Hooks
}

// Role says what part a plugin has in guarding a route.
type Role uint8

// The roles.
const (
	Other         Role = iota
	Authenticates      // finds out who calls
	Authorizes         // turns some callers away
	Limits             // bounds how often one may call
)

// Define returns the Kind whose configuration is a C.
func Define[C any](name string, priority int, role Role, build func(*Setup, *C) Hooks) Kind {
	return Kind{
		Name: name, Priority: priority, Role: role,
		NewConfig: func() any { return new(C) },
		Build:     func(setup *Setup, config any) Hooks { return build(setup, config.(*C)) },
	}
}

// Hooks is what one configured plugin does. A nil hook does nothing. Hooks run
// concurrently, and must not keep the Call, the Exchange or their slices. An
// error stops the call; a *Refusal says with what answer.
type Hooks struct {
	// Access runs once a call, before the body is read.
	Access func(*Call) error
	// CredentialHeaders are those that Access checks. A listener withholds them from all of its upstreams.
	CredentialHeaders []string
	// Tool runs once it is known which tool is called, and that it exists. prefix
	// is the part of the name that a listener has put before an MCP server's own.
	Tool func(call *Call, name, prefix string) error

	// FilterRequest and FilterResponse work on content. They see no secret of
	// the gateway's. In front of an MCP server they get a tool's arguments and
	// result as the body, not the JSON-RPC around them.
	FilterRequest, FilterResponse func(*Call, *Exchange) error
	// FilteredTools are those that a filter is kept to, which plain HTTP would get past.
	FilteredTools []string
	// Chains says that they stand for several filters, and run each through Call.RunFilter.
	Chains bool
	// Request and Response work on the HTTP messages as the upstream has them.
	// Whoever adds a secret to the request adds it to Exchange.Secrets too.
	Request, Response func(*Call, *Exchange) error
	// ReadsRequestBody keeps a large upload from streaming past Request and Around.
	ReadsRequestBody bool
	// NeedsBody says, from a reply's header, whether FilterResponse, Response or
	// Around needs its whole body, which otherwise may stream past. Nil means
	// yes where there is a FilterResponse, and otherwise no.
	NeedsBody func(*Exchange) bool
	// Around stands in for the trip to the upstream, which next makes.
	Around func(call *Call, ex *Exchange, next func() error) error

	// Trace runs before each trip, after the filters, to hand on the trace, and
	// with no exchange as an MCP message begins. One instance of the call's routes
	// does it, and only if it has a Log hook too.
	Trace func(*Call, *Exchange)
	// Log runs when the call has been answered. It must not block.
	Log func(*Call)
	// AllowsOrigin lets a browser origin use an MCP endpoint.
	AllowsOrigin func(origin []byte) bool

	// PerRoute returns the hooks for one route, in place of these, for a plugin
	// that keeps its routes apart. It runs at load.
	PerRoute func(*Route) Hooks
	// Endpoint returns what answers a route in place of the plain proxy, or nil.
	// It runs at load, when every route has its hooks.
	Endpoint func(*Route) *Endpoint
	// Value is for other instances to look at: see Setup.Instances.
	Value any
}

// Instance is one configured plugin.
type Instance struct {
	Kind   *Kind
	Config *config.Plugin
	Hooks
}

// Endpoint answers a route's requests.
type Endpoint struct {
	Serve func(*Call)
	// Tools returns the tool objects that the endpoint offers, before any ACL.
	// It is nil where the endpoint does not speak MCP.
	Tools func(context.Context) ([][]byte, error)
	// Listed, if not nil, returns what clients are listed in place of those tools.
	Listed func(tools [][]byte) [][]byte
	// Remote says that Tools has to ask other servers.
	Remote bool
	// Federated says that a listener serves the same tools among others.
	Federated bool
}

// Refusal is an answer from the gateway itself, in place of the upstream's.
type Refusal struct {
	Status int
	// Message is sent as Kong does, {"message": ...}, unless Body is set.
	Message     string
	Body        []byte
	ContentType string
}

// Refuse returns the Refusal with that status and message.
func Refuse(status int, format string, args ...any) *Refusal {
	return &Refusal{Status: status, Message: fmt.Sprintf(format, args...)}
}

func (r *Refusal) Error() string {
	if r.Message == "" {
		return string(r.Body)
	}
	return r.Message
}
