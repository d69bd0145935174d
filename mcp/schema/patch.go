package schema

import "slices"

// patchKey names the form that a schema takes at one place in a PATCH body.
type patchKey struct {
	schema *Schema
	inList bool
}

// AsPatch returns a schema that this reader has read, as it applies to the body
// of a PATCH. Documents often give that the schema of the whole record, though
// a caller sends only what changes, and null for what is to be cleared.
//
// So any member may be null, and none is required. An array is replaced as a
// whole, so its items keep their required members.
func (r *Reader) AsPatch(s *Schema) *Schema {
	if r.patches == nil {
		r.patches = map[patchKey]*Schema{}
	}
	patch := r.patchOf(s, false)
	if s.plans != nil && patch.plans == nil {
		patch.plans = map[Profile]plan{}
	}
	return patch
}

func (r *Reader) patchOf(s *Schema, inList bool) *Schema {
	if s == nil || s.isLeaf() && (inList || s.required == nil) {
		return s
	}
	key := patchKey{s, inList}
	if known := r.patches[key]; known != nil {
		return known
	}
	patch := new(*s)
	r.patches[key] = patch // before its members, which may lead back to it
	patch.inPatch, patch.checker, patch.plans = true, new(checker), nil
	patch.exclusive = false // without their required members, alternatives overlap
	patch.shape = r.patchOf(s.shape, inList)
	patch.items, patch.unionItems = r.patchOf(s.items, true), r.patchOf(s.unionItems, true)
	patch.additional = r.patchOf(s.additional, inList)
	patch.union = r.patchesOf(s.union, inList)

	patch.rare = slices.Clone(s.rare)
	for i, a := range patch.rare {
		if a.keyword == "allOf" {
			patch.rare[i].schemas = r.patchesOf(a.schemas, inList)
		}
	}
	if !inList {
		patch.required, patch.defaulted = nil, nil
	}
	patch.properties = slices.Clone(s.properties)
	for i := range patch.properties {
		property := &patch.properties[i]
		property.Schema, property.Required = r.patchOf(property.Schema, inList), property.Required && inList
	}
	return patch
}

func (r *Reader) patchesOf(schemas []*Schema, inList bool) (patches []*Schema) {
	for _, s := range schemas {
		patches = append(patches, r.patchOf(s, inList))
	}
	return patches
}

// clears reports whether null may stand for a member of s, whatever the member's own schema says.
func (s *Schema) clears(member *Schema) bool { return s.inPatch && member.types != 0 }
