package schema

import (
	"maps"

	"github.com/tidwall/gjson"
)

// Outline returns the part of a reply's schema that can be promised: the types
// and descriptions of its members, none of them required or excluded.
func (s *Schema) Outline() *Schema {
	outline := s.outline(map[*Schema]*Schema{})
	outline.plans = maps.Clone(s.plans)
	return outline
}

func (s *Schema) outline(known map[*Schema]*Schema) *Schema {
	if known[s] != nil {
		return known[s]
	}
	outline := New(s.accepts)
	known[s] = outline
	if description := s.Keyword("description"); description != nil {
		outline.set("description", description)
	}
	var properties []Property
	for _, property := range s.properties {
		properties = append(properties, Property{Name: property.Name, Schema: property.Schema.outline(known)})
	}
	outline.setProperties(properties)
	if s.items != nil && s.rare == nil {
		outline.items = s.items.outline(known)
	}
	return outline
}

// Open returns an object schema with one optional property.
func Open(name string, member *Schema) *Schema {
	s := New(Object)
	s.setProperties([]Property{{Name: name, Schema: member}})
	return s
}

// OrObject returns an outline that allows an object as well.
func (s *Schema) OrObject() *Schema {
	wider := *s
	wider.shape = &wider
	wider.types |= Object
	wider.accepts |= Object
	return &wider
}

// Fits reports whether a value has the types of an outline.
func (s *Schema) Fits(value gjson.Result) bool { return s.fits(value, 0) }

func (s *Schema) fits(value gjson.Result, depth int) bool {
	kind := kindOf(value)
	if value.Type == gjson.Number && !s.accepts.Has(Number) {
		if _, whole := wholeDigits(value.Raw); !whole {
			return false
		}
	}
	fits := s.accepts.Has(kind) && depth <= MaxDepth
	if fits && value.Type == gjson.JSON && !s.isLeaf() {
		value.ForEach(func(key, member gjson.Result) bool {
			if kind == Array {
				fits = s.items == nil || s.items.fits(member, depth+1)
			} else if property := s.property(key.Str); property != nil {
				fits = property.Schema.fits(member, depth+1)
			}
			return fits
		})
	}
	return fits
}
