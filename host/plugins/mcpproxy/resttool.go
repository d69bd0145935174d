package mcpproxy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"
	"github.com/valyala/fasthttp"
	"golang.org/x/text/runes"
	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/internal/router"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/host/plugins/jq"
	"github.com/sluice/sluice/mcp/document"
	"github.com/sluice/sluice/mcp/rest"
	"github.com/sluice/sluice/mcp/schema"
)

// restTool is one HTTP operation as a tool, bound to its route.
type restTool struct {
	*rest.Tool
	name    string
	pos     document.Pos
	source  *instance
	binding *router.Binding
	route   *plugin.Route
	fixed   *plugin.Fixed
	filter  *plugin.Hooks // its own, or nil
	policy  *policy
	timeout time.Duration
	writes  bool
	// forwardHeaders is server.forward_client_headers.
	forwardHeaders *bool
	// strays reports whether a filled path is that of a closed operation, or is nil.
	strays func(path []byte) bool
	// shownHeaders chooses among the reply's headers, or is nil.
	shownHeaders func(name string) bool
}

var toolMethods = []string{
	fasthttp.MethodGet, fasthttp.MethodPost, fasthttp.MethodPut, fasthttp.MethodPatch, fasthttp.MethodDelete,
	fasthttp.MethodHead, fasthttp.MethodOptions, fasthttp.MethodTrace,
	"QUERY", "SEARCH", "REPORT", "COPY", "MOVE", "LINK", "UNLINK", "LOCK", "UNLOCK", "PURGE", "MKCOL", "PROPFIND", "PROPPATCH",
}

// newRESTTool returns a source's tool as the listener serves it on route, or nil after a mistake.
func (in *instance) newRESTTool(listening *plugin.Route, source *instance, index int) *restTool {
	cfg, home, setup := &source.Tools[index], source.home(), source.setup
	tool := &restTool{
		name: source.Server.Prefix + toolName(cfg, home, index), pos: cfg.Pos, source: source,
		fixed:          plugin.NewFixed(setup, cfg.Query, cfg.Headers),
		policy:         in.policyFor(source, cfg.ACL),
		timeout:        in.timeoutFor(source),
		forwardHeaders: cmp.Or(source.Server.ForwardClientHeaders, in.Server.ForwardClientHeaders),
		shownHeaders:   in.shownHeaders(source),
	}
	if cfg.Description == "" {
		setup.Invalid(cfg.Pos, "tool %q needs a description: it is what the model reads", tool.name)
	}
	method := toolMethod(cfg, home)
	tool.writes = method != fasthttp.MethodGet && method != fasthttp.MethodHead && method != fasthttp.MethodOptions
	if !source.bind(tool, cfg, method) {
		return nil
	}

	tool.binding.KeepRivals(func(rival *config.Route) bool { return guardsPart(setup.Routes[rival.Index], tool.route, listening) })
	tool.filter = jq.ForTool(setup, cfg.JQ, listening)
	var problems []rest.Problem
	tool.Tool, problems = rest.Compile(tool.definition(cfg), rest.Options{
		Profile: in.profileFor(source),
		Filtered: tool.route.ChangesReplies() || listening.ChangesReplies() || tool.filter != nil && tool.filter.FilterResponse != nil ||
			in.Server.narrows() || tool.shownHeaders != nil, // some clients show structuredContent in place of every text
	})
	for _, problem := range problems {
		report := setup.Invalid
		if problem.Warning {
			report = setup.Warn
		}
		report(cmp.Or(problem.Pos, cfg.Pos), "tool %q: %s", tool.name, problem.Message)
	}
	if tool.Tool == nil {
		return nil
	}
	return tool
}

// bind finds the tool's route, and reports whether it has one.
func (in *instance) bind(tool *restTool, cfg *ToolConfig, method string) bool {
	if cfg.operation != nil {
		err := in.bindOperation(tool, cfg.operation)
		if err != nil {
			in.setup.Invalid(in.OpenAPI.Pos, "%v", err)
		}
		return err == nil
	}
	if !slices.Contains(toolMethods, method) {
		in.setup.Invalid(cfg.Pos, "tool %q: method %q is not one of %s", tool.name, method, strings.Join(toolMethods, ", "))
		return false
	}
	var err error
	if tool.binding, err = in.setup.Router.Bind(in.home().Route, method, cfg.Host, cfg.Path); err != nil {
		in.setup.Invalid(cfg.Pos, "tool %q: %v", tool.name, err)
		return false
	}
	tool.route = in.setup.Routes[tool.binding.Route.Index]
	if tool.route.Upstream == nil && tool.route.Find(func(i *plugin.Instance) bool { return i.Around != nil }) == nil {
		in.setup.Invalid(cfg.Pos, "tool %q leads to a route without a service; give the route one, or the tool the path of another", tool.name)
	}
	return true
}

func (t *restTool) definition(cfg *ToolConfig) rest.Definition {
	home := t.source.home()
	def := rest.Definition{
		Name:        t.name,
		ID:          uuid.NewSHA1(uuid.NameSpaceURL, []byte(home.ID+"/"+t.name)).String(),
		Description: cfg.Description,
		Method:      toolMethod(cfg, home),
		Path:        t.binding.Template,
		Annotations: rest.Annotations(cfg.Annotations),
		Parameters:  cfg.Parameters, RequestBody: cfg.RequestBody, Responses: cfg.Responses,
		FixedQuery: t.fixed.QueryNames, FixedHeaders: t.fixed.HeaderNames,
		Overrides: map[string]rest.Override{},
	}
	if cfg.operation != nil {
		def.Schemas = cfg.operation.Schemas
	}
	for name, change := range cfg.Arguments {
		if change.Value != nil && change.Value.Secret {
			t.source.setup.Invalid(change.Pos, "tool %q: a pinned value shows in logs; put a secret in query or headers", t.name)
		}
		def.Overrides[name] = rest.Override(change)
	}
	return def
}

// profileFor returns the listener's schema profile, which knows its clients, or else the source's.
func (in *instance) profileFor(source *instance) schema.Profile {
	return schema.Profiles[cmp.Or(in.Server.SchemaProfile, source.Server.SchemaProfile)]
}

// toolName follows Kong: the name, or else the title, or else the route's name and a number.
func toolName(cfg *ToolConfig, home *plugin.Route, index int) string {
	if name := cmp.Or(cfg.Rename, cfg.Name); name != "" {
		return name
	}
	if name := slug(strings.ToLower(cfg.Annotations.Title)); name != "" {
		return name
	}
	return fmt.Sprintf("%s-%d", cmp.Or(slug(home.Name), "tool"), index+1)
}

// slug keeps what every client accepts in a name, with a dash for the rest.
// Letters lose their accents, however an editor has saved those.
func slug(text string) string {
	text = runes.Remove(runes.In(unicode.Mn)).String(norm.NFD.String(text))
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
	}), "-")
}

func toolMethod(cfg *ToolConfig, home *plugin.Route) string {
	switch {
	case cfg.Method != "":
		return strings.ToUpper(cfg.Method)
	case len(home.Methods) > 0:
		return home.Methods[0]
	}
	return fasthttp.MethodGet
}

// defaultTimeout is that of server.timeout, in milliseconds.
const defaultTimeout = 10_000

// timeoutFor returns the source's timeout, or the listener's where it sets none.
func (in *instance) timeoutFor(source *instance) time.Duration {
	return time.Duration(cmp.Or(source.Server.Timeout, in.Server.Timeout, defaultTimeout)) * time.Millisecond
}
