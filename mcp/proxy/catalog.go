package proxy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/client"
	"github.com/sluice/sluice/mcp/safe"
)

// MetaProblems is the key in a listing's _meta that says what is missing from it, and why.
const MetaProblems = "sluice/problems"

// kind is one of the things that servers list.
type kind struct {
	noun, method string
	// member is the result's array, and field names an item in it.
	member, field string
}

var (
	tools     = &kind{"tool", mcp.MethodListTools, "tools", "name"}
	prompts   = &kind{"prompt", methodListPrompts, "prompts", "name"}
	resources = &kind{"resource", methodListResources, "resources", "uri"}
	templates = &kind{"resource template", methodListTemplates, "resourceTemplates", "uriTemplate"}
	kinds     = []*kind{tools, prompts, resources, templates}
)

func (m *Member) prefixFor(k *kind) string {
	if k.field == "name" {
		return m.Prefix
	}
	return "" // results link to URIs, so those stay as they are
}

// catalog is the names that a member last listed to a caller. It is only for
// finding the member that has a name; listings are always fetched anew.
type catalog struct {
	names   []string // sorted, with the prefix
	fetched time.Time
}

func (c *catalog) has(name string) bool {
	_, found := slices.BinarySearch(c.names, name)
	return found
}

func catalogKey(req *mcp.Request, m *Member, k *kind) string {
	return string(digest(m.Key, m.Prefix, k.method, req.Caller.Key(), SessionID(req)))
}

type listing struct {
	items   []gjson.Result
	catalog *catalog
	problem string
}

// fetch lists what some members have. One that does not answer keeps the names
// that it had, so that they do not pass to another meanwhile.
func (f *Federation) fetch(ctx context.Context, req *mcp.Request, k *kind, members []*Member) []listing {
	listings := make([]listing, len(members))
	f.each(ctx, members, func(ctx context.Context, i int) {
		m, found := members[i], &listings[i]
		defer safe.Recover(func(err error) { *found = listing{catalog: new(catalog), problem: err.Error()} })
		items, err := client.List(ctx, mcp.HandlerFunc(m.serve), req, k.method, k.member)
		found.items, found.catalog = items, &catalog{fetched: time.Now()}
		for _, item := range items {
			found.catalog.names = append(found.catalog.names, strings.Clone(m.prefixFor(k)+item.Get(k.field).Str))
		}
		slices.Sort(found.catalog.names)
		if m.Has != nil {
			return
		}
		key := catalogKey(req, m, k)
		last, known := f.Memory.catalogs.Take(key)
		if err == ErrClosed {
			f.Memory.catalogs.Add(key, found.catalog) // an empty one
			return
		}
		if err != nil && err.Code != mcp.CodeMethodNotFound {
			if found.problem = err.Message; ctx.Err() != nil {
				found.problem = context.Cause(ctx).Error()
			}
			if known {
				found.catalog.names = last.names
			}
		}
		f.Memory.catalogs.Add(key, found.catalog)
		f.report(fmt.Sprintf("the %ss of %s are left out", k.noun, m.Name), found.problem)
	})
	return listings
}

// offering returns the members that may have a thing of the given kind and name.
func (f *Federation) offering(k *kind, accept func(*Member) bool) []*Member {
	var members []*Member
	for _, m := range f.Members {
		if (m.Has == nil || k == tools) && accept(m) {
			members = append(members, m)
		}
	}
	return members
}

// list answers with every page of every member's listing.
func (f *Federation) list(ctx context.Context, req *mcp.Request, k *kind) mcp.Response {
	if gjson.GetBytes(req.Params, "cursor").Str != "" {
		return mcp.Fail(mcp.Errorf(mcp.CodeInvalidParams, "this listing has one page, and so no cursor"))
	}
	members := f.offering(k, func(*Member) bool { return true })
	listings := f.fetch(ctx, req, k, members)
	var items, problems, clashes []string
	for i, m := range members {
		if listings[i].problem != "" {
			problems = append(problems, fmt.Sprintf("the %ss of %s are left out: %s", k.noun, m.Name, listings[i].problem))
		}
		seen := map[string]bool{}
		for _, item := range listings[i].items {
			name := m.prefixFor(k) + item.Get(k.field).Str
			owners := ownersOf(k, name, members, listings)
			switch {
			case seen[name]: // a server that repeats a page
			case len(owners) > 1 && m.Has == nil:
				clashes = append(clashes, clash(k, name, owners))
			default:
				items = append(items, string(WithPrefix(item, m.prefixFor(k))))
			}
			seen[name] = true
		}
	}
	slices.Sort(clashes)
	clashes = slices.Compact(clashes)
	f.report(k.noun+" names clash", strings.Join(clashes, "; "))

	result := `{"` + k.member + `":[` + strings.Join(items, ",") + `]`
	if problems = append(problems, clashes...); problems != nil {
		result += `,"_meta":{"` + MetaProblems + `":` + quoteAll(problems) + `}`
	}
	response := mcp.Response{Result: []byte(result + "}")}
	if mcp.IsStateless(req.Version) {
		return forStateless(req, response, "")
	}
	return response
}

func ownersOf(k *kind, name string, members []*Member, listings []listing) []*Member {
	var owners []*Member
	for i, m := range members {
		if m.Has != nil && k == tools && m.Has(name) || listings[i].catalog.has(name) {
			owners = append(owners, m)
		}
	}
	return owners
}

func clash(k *kind, name string, owners []*Member) string {
	var names []string
	outcome := "none of them is served"
	for _, m := range owners {
		if names = append(names, m.Name); m.Has != nil {
			outcome = "only that of " + m.Name + " is served"
		}
	}
	fix := "give each server its own server.prefix"
	if k.field != "name" {
		fix = "use each server's own endpoint"
	}
	return fmt.Sprintf("%s each have a %s %.200q, so %s: %s", strings.Join(names, " and "), k.noun, name, outcome, fix)
}
