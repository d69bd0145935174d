package router

import (
	"bytes"
	"encoding/hex"
	"strings"
)

// bareInRoutes are the delimiters that a route spells as they are, as in
// /users/@me, and that a tool's argument has percent-encoded.
const bareInRoutes = "$&+:=@"

// matchFilled is matchPath for a path that holds a tool's arguments. An upstream
// reads %40me as @me, so a route for either spelling matches.
func (e *entry) matchFilled(path []byte, m *Match) bool {
	if bytes.IndexByte(path, '%') < 0 || e.regexp == nil && e.prefix == "" {
		return e.matchPath(path, m)
	}
	bare, offsets := withBareDelimiters(path)
	if !e.matchPath(bare, m) {
		return e.matchPath(path, m)
	}
	m.path, m.strip = path, offsets[m.strip]
	for i, at := range m.captures {
		if at >= 0 {
			m.captures[i] = offsets[at]
		}
	}
	return true
}

// withBareDelimiters decodes bareInRoutes. It also returns where each byte of
// the result, and its end, lies in path.
func withBareDelimiters(path []byte) (bare []byte, offsets []int) {
	for i := 0; i < len(path); i++ {
		bare, offsets = append(bare, path[i]), append(offsets, i)
		if path[i] != '%' {
			continue
		}
		var decoded [1]byte
		if n, _ := hex.Decode(decoded[:], path[i+1:min(i+3, len(path))]); n == 1 && strings.IndexByte(bareInRoutes, decoded[0]) >= 0 {
			bare[len(bare)-1], i = decoded[0], i+2
		}
	}
	return bare, append(offsets, len(path))
}
