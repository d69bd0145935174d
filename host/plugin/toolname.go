package plugin

import (
	"slices"
	"strings"
)

// Resembles reports whether a lenient server might take a name for another.
func Resembles(name, other string) bool { return strings.EqualFold(strings.TrimSpace(name), other) }

// NamesTool reports whether a configured list has a tool, with its listener's prefix or without.
func NamesTool(names []string, tool, prefix string) bool {
	own := strings.TrimPrefix(tool, prefix)
	return slices.ContainsFunc(names, func(name string) bool { return Resembles(tool, name) || Resembles(own, name) })
}
