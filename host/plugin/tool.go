package plugin

import (
	"slices"
	"strings"
)

// Tool is the tool that a call is for.
type Tool struct {
	// Name is what the client calls it. Own is its name without server.prefix,
	// and for an MCP server's tool what that server calls it.
	Name, Own, Prefix string
	// Renamed is what the configuration calls an MCP server's tool, if anything, and
	// Shortened the name as it fits after the prefix. Neither has the prefix.
	Renamed, Shortened string
	// Route is the tool's own.
	Route *Route
}

// IsNamed reports whether a name in the configuration stands for the tool, with its prefix or without.
func (t *Tool) IsNamed(name string) bool {
	rest, prefixed := strings.CutPrefix(name, t.Prefix)
	return Resembles(t.Name, name) || t.hasName(name) || prefixed && t.hasName(rest)
}

func (t *Tool) hasName(name string) bool {
	return Resembles(t.Own, name) || name != "" && (Resembles(t.Renamed, name) || Resembles(t.Shortened, name))
}

// IsAmong reports whether any of the names stands for the tool, which may be nil.
func (t *Tool) IsAmong(names []string) bool { return t != nil && slices.ContainsFunc(names, t.IsNamed) }

// Resembles reports whether a lenient server might take a name for another.
func Resembles(name, other string) bool { return strings.EqualFold(strings.TrimSpace(name), other) }
