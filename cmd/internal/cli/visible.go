package cli

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// brailleBlank is a symbol to Unicode, and nothing to the eye.
const brailleBlank = '\u2800'

// visible returns another server's text with JSON's escapes for what a terminal
// would obey, or a reader would not see. Line breaks stay, so JSON stays JSON.
func visible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || unicode.IsPrint(r) && r != brailleBlank && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
