package tools

import (
	"slices"
	"strings"

	"github.com/tidwall/match"

	"github.com/sluice/sluice/host/plugin"
)

// Selection is server.include and server.exclude: patterns in which * stands for any text.
type Selection struct{ Include, Exclude []string }

func (s Selection) isSet() bool { return len(s.Include)+len(s.Exclude) > 0 }

func (s Selection) takes(tool *plugin.Tool) bool {
	return (len(s.Include) == 0 || slices.ContainsFunc(s.Include, func(pattern string) bool { return Includes(tool, pattern) })) &&
		!slices.ContainsFunc(s.Exclude, func(pattern string) bool { return Excludes(tool, pattern) })
}

// Includes reports whether a pattern of include picks a tool. The prefix does
// not count: with the prefix git_, the pattern git_* would let in every tool.
func Includes(tool *plugin.Tool, pattern string) bool { return matchesAfter("", tool, pattern) }

// Excludes reports whether a pattern of exclude picks a tool, by any of its names.
func Excludes(tool *plugin.Tool, pattern string) bool {
	return matchesAfter("", tool, pattern) || tool.Prefix != "" && matchesAfter(tool.Prefix, tool, pattern)
}

func matchesAfter(prefix string, tool *plugin.Tool, pattern string) bool {
	return slices.ContainsFunc([]string{tool.Own, tool.Renamed, tool.Shortened}, func(name string) bool {
		return name != "" && match.Match(strings.ToLower(prefix+strings.TrimSpace(name)), strings.ToLower(pattern))
	})
}
