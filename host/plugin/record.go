package plugin

import (
	"encoding/hex"
	"net/netip"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/internal/secret"
	"github.com/sluice/sluice/mcp"
)

// Record is what happened in a call, for Log hooks. It holds no secret of the gateway's.
type Record struct {
	Started time.Time
	// Correlation is the id that correlation-id gave the call, if any.
	Correlation Header
	// ToolRoute is the route of the tool that was called, or nil.
	ToolRoute *Route
	// Trip is the last trip to an upstream. Its Status is 0 if none was answered.
	Trip Trip
	// Stages are the filters and trips, in the order in which they ended.
	Stages []Stage
	// StreamedBytes counts the body of a reply that was not buffered.
	StreamedBytes int
	MCP           MCPRecord
	// Secrets are what an entry must not show: the credentials of this call.
	Secrets secret.Set

	requestID string
}

// RequestID returns what names the call in every log.
func (r *Record) RequestID() string {
	if r.requestID == "" {
		id := uuid.New()
		r.requestID = hex.EncodeToString(id[:])
	}
	return r.requestID
}

// Trip is one exchange with an upstream.
type Trip struct {
	Route *Route
	// URI is the path and query before the gateway added its own values.
	URI     []byte
	Address netip.AddrPort
	Status  int
	Started time.Time
	Latency time.Duration
}

// Service returns the service that the call went to, or else its route's, or nil.
func (c *Call) Service() *config.Service {
	if c.Trip.Route != nil {
		return c.Trip.Route.Service
	}
	return c.Route.Service
}

// RequestSize returns the bytes of the client's headers and body.
func (c *Call) RequestSize() int {
	header := &c.HTTP.Request.Header
	return len(header.RawHeaders()) + max(header.ContentLength(), 0)
}

// ResponseSize returns the bytes of the reply's headers and body.
func (c *Call) ResponseSize() int {
	response := &c.HTTP.Response
	header := len(response.Header.Header())
	if response.IsBodyStream() {
		return header + max(c.StreamedBytes, response.Header.ContentLength())
	}
	return header + len(response.Body())
}

// MCPRecord is the MCP side of a call.
type MCPRecord struct {
	Session string
	// Meta is the _meta of the message that is being answered, or was last.
	Meta []byte
	// Statistics and Payloads say how much of RPCs the operator wants in logs.
	Statistics, Payloads bool
	RPCs                 []RPC
	Audits               []Audit
}

// RPC is one JSON-RPC request and its answer.
type RPC struct {
	ID     string
	Method string
	// Tool is what the client asked for; KnownTool says that it exists.
	Tool      string
	KnownTool bool
	Latency   time.Duration
	// Error is empty for a success.
	Error string
	// Code is that of a JSON-RPC error, and 0 where it is the tool that failed.
	Code         int
	ResponseSize int
	// Request and Response are the messages, if Payloads is set.
	Request, Response []byte
}

// ErrorType returns one of a few words for the kind of a failure, or nothing.
func (r *RPC) ErrorType() string {
	switch {
	case r.Code == mcp.CodeMethodNotFound:
		return "method_not_found"
	case r.Code == mcp.CodeInvalidParams:
		return "invalid_params"
	case r.Code != 0:
		return "request_error"
	case r.Error != "":
		return "tool_error"
	}
	return ""
}

// KnownMethod returns the method, or "other" for one that the caller may have made up.
func (r *RPC) KnownMethod() string {
	if slices.Contains(clientMethods, r.Method) {
		return r.Method
	}
	return "other"
}

var clientMethods = []string{
	mcp.MethodCallTool, mcp.MethodListTools, mcp.MethodInitialize, mcp.MethodInitialized, mcp.MethodPing, mcp.MethodDiscover,
	mcp.MethodListen, mcp.MethodGetPrompt, mcp.MethodReadResource, mcp.MethodCancelled, mcp.MethodProgress,
	"prompts/list", "resources/list", "resources/templates/list", "resources/subscribe", "resources/unsubscribe",
	"completion/complete", "logging/setLevel", "notifications/roots/list_changed",
	"tasks/get", "tasks/result", "tasks/list", "tasks/cancel",
}

// Audit is one decision of a tool's ACL.
type Audit struct {
	Tool    string
	Allowed bool
	// Identifier names the attribute of the caller that was compared.
	Identifier string
}

func (r *Record) reset() {
	*r = Record{
		Trip:    Trip{URI: r.Trip.URI[:0]},
		MCP:     MCPRecord{RPCs: emptied(r.MCP.RPCs), Audits: r.MCP.Audits[:0]},
		Stages:  emptied(r.Stages),
		Secrets: emptied(r.Secrets),
	}
}
