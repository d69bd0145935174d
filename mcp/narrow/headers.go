package narrow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/mcp/internal/wire"
)

const (
	// metaHeaders marks the block that shows headers, which is neither filtered nor shortened.
	metaHeaders = "sluice/headers"
	// maxHeaders is how many bytes of headers one result shows.
	maxHeaders = 8 << 10
)

// WithHeaders returns a result with one more text: the chosen headers of the
// reply that it was made of, if that has any.
func WithHeaders(result []byte, header *fasthttp.ResponseHeader, chosen func(name string) bool) []byte {
	var lines []string
	for name, value := range header.All() {
		if chosen(string(name)) {
			lines = append(lines, fmt.Sprintf("%s: %s", name, value))
		}
	}
	if lines == nil {
		return result
	}
	slices.Sort(lines)
	text := "Response headers:\n" + strings.Join(lines, "\n")
	if len(text) > maxHeaders {
		text = shortenText(text, maxHeaders, "The last header is not whole.")
	}
	return wire.Set(result, "content.-1", wire.Set([]byte(wire.TextBlock(text)), wire.ResultMeta(metaHeaders), "true"))
}

func showsHeaders(block gjson.Result, text string) bool {
	return len(text) <= maxHeaders && block.Get(wire.ResultMeta(metaHeaders)).Bool()
}
