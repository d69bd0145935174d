package rest

import (
	"net/url"
	"strconv"
	"strings"
)

// escaper makes text safe for one part of a request.
type escaper func(string) string

func verbatim(text string) string { return text }

// escapeAll leaves only RFC 3986's unreserved characters bare. It writes a space
// as %20, which every server reads, unlike +.
func escapeAll(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// The reserved characters that stay bare in a value with allowReserved. The
// others would end the value or split it; many servers cut a path's segment at ;.
const (
	bareInQuery = "/:?@!$'()*,"
	bareInPath  = "/:@!$'()*,&+="
)

func escapeReservedQuery(text string) string { return escapeReserved(text, bareInQuery) }
func escapeReservedPath(text string) string  { return escapeReserved(text, bareInPath) }

// escapeSegments leaves the slashes of a value that spans several segments.
func escapeSegments(text string) string { return strings.ReplaceAll(escapeAll(text), "%2F", "/") }

// escapeCookie is for the style cookie, whose values go as they are. Only what
// RFC 6265 does not allow in a cookie is escaped.
func escapeCookie(text string) string { return escapeReserved(text, "!#$%&'()*+/:<=>?@[]^`{|}") }

// escapeReserved is RFC 6570's reserved expansion, which does not encode an escape
// again. Escapes get their normal spelling, in which routes are matched.
func escapeReserved(text, bare string) string {
	var escaped strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+2 < len(text) {
			if decoded, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				escaped.WriteString(escapeAll(string([]byte{byte(decoded)})))
				i += 2
				continue
			}
		}
		if strings.IndexByte(bare, text[i]) >= 0 {
			escaped.WriteByte(text[i])
		} else {
			escaped.WriteString(escapeAll(text[i : i+1]))
		}
	}
	return escaped.String()
}
