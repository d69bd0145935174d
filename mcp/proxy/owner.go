package proxy

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/internal/wire"
)

// relistPause keeps requests for unknown names from having every member list each time.
const relistPause = time.Second

// owner finds the member that has a name. Where prefixes decide, nobody is asked.
func (f *Federation) owner(ctx context.Context, req *mcp.Request, k *kind, name string) (*Member, *mcp.Error) {
	for _, m := range f.Members {
		if m.Has != nil && k == tools && m.Has(name) {
			return m, nil
		}
	}
	candidates := f.offering(k, func(m *Member) bool { return m.Has == nil && strings.HasPrefix(name, m.prefixFor(k)) })
	owners := candidates
	if len(candidates) > 1 {
		if owners = f.lookUp(ctx, req, k, name, candidates, stateIdle); len(owners) == 0 {
			owners = f.lookUp(ctx, req, k, name, candidates, relistPause)
		} else if len(owners) > 1 {
			owners = f.lookUp(ctx, req, k, name, owners, 0) // one may have been closed to the caller since
		}
	}
	switch {
	case len(owners) == 1:
		return owners[0], nil
	case len(owners) > 1:
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "%s", clash(k, name, owners))
	}
	for _, m := range candidates {
		if k == tools && m.Hides != nil && m.Hides(ctx, strings.TrimPrefix(name, m.Prefix)) {
			return m, nil
		}
	}
	return nil, notFound(req, k, name)
}

func notFound(req *mcp.Request, k *kind, name string) *mcp.Error {
	err := mcp.Errorf(mcp.CodeInvalidParams, "no server that answers has a %s %.200q", k.noun, name)
	if k == resources {
		if err.Data = []byte(`{"uri":` + wire.Quote(name) + `}`); !mcp.IsStateless(req.Version) {
			err.Code = codeNoResource
		}
	}
	return err
}

// lookUp returns the candidates that have a name, by catalogs no older than age.
func (f *Federation) lookUp(ctx context.Context, req *mcp.Request, k *kind, name string, candidates []*Member, age time.Duration) []*Member {
	listed := f.catalogs(ctx, req, k, candidates, age)
	owners := ownersOf(k, name, candidates, listed)
	if len(owners) > 0 || k != resources {
		return owners
	}
	// Not every resource is listed: it may fill a template, or be new.
	best := 0
	for i, found := range f.catalogs(ctx, req, templates, candidates, age) {
		switch fit := fitOf(name, found.catalog.names, listed[i].catalog.names); {
		case fit > best:
			owners, best = []*Member{candidates[i]}, fit
		case fit == best && fit > 0:
			owners = append(owners, candidates[i])
		}
	}
	return owners
}

// fitOf says how well a URI fits a server: by the longest fixed beginning of
// one of its templates, or least of all by a scheme that it uses.
func fitOf(uri string, templates, listed []string) (fit int) {
	scheme, _, _ := strings.Cut(uri, ":")
	if slices.ContainsFunc(listed, func(other string) bool { return strings.HasPrefix(other, scheme+":") }) {
		fit = 1
	}
	for _, template := range templates {
		if fixed, _, _ := strings.Cut(template, "{"); strings.HasPrefix(uri, fixed) {
			fit = max(fit, 1+len(fixed))
		}
	}
	return fit
}

func (f *Federation) catalogs(ctx context.Context, req *mcp.Request, k *kind, members []*Member, age time.Duration) []listing {
	listings := make([]listing, len(members))
	var stale []*Member
	for i, m := range members {
		if known, ok := f.Memory.catalogs.Get(catalogKey(req, m, k)); ok && time.Since(known.fetched) < age {
			listings[i].catalog = known
		} else {
			stale = append(stale, m)
		}
	}
	for i, fetched := range f.fetch(ctx, req, k, stale) {
		listings[slices.Index(members, stale[i])] = fetched
	}
	return listings
}
