package rest

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"
)

// maxArgumentName is the longest property name that Claude's API accepts.
const maxArgumentName = 64

var (
	illegalInArgument = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)
	comparisons       = strings.NewReplacer("<=", "_lte", ">=", "_gte", "<", "_lt", ">", "_gt")
)

func isLegalArgument(name string) bool {
	return name != "" && len(name) <= maxArgumentName && !illegalInArgument.MatchString(name)
}

// alias gives each argument a name that clients accept. Names that are legal
// already come first, so an alias never displaces one.
func alias(arguments []*argument) {
	taken := map[string]bool{}
	for _, a := range arguments {
		taken[a.name] = true
	}
	for _, a := range arguments {
		if isLegalArgument(a.name) {
			continue
		}
		name := strings.TrimRight(illegalInArgument.ReplaceAllString(comparisons.Replace(a.name), "_"), "_")
		for seed := a.name; taken[name] || len(name) > maxArgumentName || name == string(a.in); seed += "+" {
			name = Distinguish(name, seed, maxArgumentName)
		}
		a.name, taken[name] = name, true
	}
}

// Distinguish ends an ASCII name with a short hash of identity, dropping its
// middle if the result would be longer than limit. Generated names tend to
// differ at both ends.
func Distinguish(name, identity string, limit int) string {
	suffix := fmt.Sprintf("_%06x", crc32.ChecksumIEEE([]byte(identity))>>8)
	if room := limit - len(suffix); len(name) > room {
		head := room / 2
		name = name[:head] + "_" + name[len(name)-(room-head-1):]
	}
	return name + suffix
}
