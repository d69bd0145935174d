package mcpproxy

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp"
)

// restTools is the REST tools of one endpoint. It answers tools/list and tools/call.
type restTools struct {
	byName map[string]*restTool
	sorted []*restTool
	// personal says that callers see different tools; private, that not everyone may see any.
	personal, private bool
	// lists has the result of tools/list for each protocol version, unless it is personal.
	lists map[string]func() []byte
}

// restTools returns the REST tools that the listener serves on route.
func (in *instance) restTools(route *plugin.Route, sources []*instance) *restTools {
	t := &restTools{byName: map[string]*restTool{}, lists: map[string]func() []byte{}}
	for _, source := range sources {
		if !source.converts() || source.home() == nil {
			continue
		}
		for i := range source.Tools {
			if tool := in.newRESTTool(route, source, i); tool != nil {
				t.add(tool)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.byName)) {
		t.sorted = append(t.sorted, t.byName[name])
	}
	t.private = t.personal || route.Find(func(i *plugin.Instance) bool { return i.Kind.Role != plugin.Other }) != nil
	for _, version := range mcp.Versions {
		t.lists[version] = sync.OnceValue(func() []byte { return mcp.AppendToolList(nil, t.listings(version, nil), version, t.private) })
	}
	return t
}

func (t *restTools) add(tool *restTool) {
	if first := t.byName[tool.name]; first != nil {
		tool.source.setup.Invalid(tool.pos, "the tool at %s is also named %q; give one of them another name, or its plugin a server.prefix", first.pos, tool.name)
		return
	}
	t.byName[tool.name] = tool
	t.personal = t.personal || tool.policy != nil
}

// ServeMCP implements mcp.Handler.
func (t *restTools) ServeMCP(ctx context.Context, req *mcp.Request) mcp.Response {
	call := plugin.From(ctx)
	if req.Method == mcp.MethodListTools {
		if t.personal {
			req.Buffer = mcp.AppendToolList(req.Buffer, t.listings(req.Version, call), req.Version, true)
			return mcp.Response{Result: req.Buffer}
		}
		return mcp.Response{Result: t.lists[req.Version]()}
	}
	tool := t.byName[req.Name]
	if tool == nil {
		return mcp.Fail(mcp.Errorf(mcp.CodeInvalidParams, "there is no tool named %.200q%s", req.Name, t.suggest(call, req.Name)))
	}
	return tool.call(ctx, call, req)
}

// listings returns the objects of the tools that the caller may see, or of all for a nil call.
func (t *restTools) listings(version string, call *plugin.Call) [][]byte {
	listings := make([][]byte, 0, len(t.sorted))
	for _, tool := range t.sorted {
		if call == nil || tool.policy.allows(call) {
			listings = append(listings, tool.Listing(version))
		}
	}
	return listings
}

// maxSuggestions keeps a misspelt name from costing more than a call.
const maxSuggestions = 200

func (t *restTools) suggest(call *plugin.Call, name string) string {
	if len(t.sorted) > maxSuggestions {
		return ""
	}
	var visible []string
	for _, tool := range t.sorted {
		if tool.policy.allows(call) {
			visible = append(visible, tool.name)
		}
	}
	return config.Suggest(name, visible)
}

// fingerprint changes when the listing may have changed for some caller.
func (t *restTools) fingerprint() string {
	hash := sha256.New()
	for _, tool := range t.sorted {
		hash.Write(tool.Listing(mcp.Version20260728))
		if tool.policy != nil {
			fmt.Fprint(hash, *tool.policy)
		}
	}
	return string(hash.Sum(nil))
}
