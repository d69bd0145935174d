// Package quote writes JSON strings. It imports nothing of the project.
package quote

import "github.com/go-json-experiment/json/jsontext"

// Append appends text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
// This is the main cost of a large REST reply, which reaches the client as one string.
func Append[Text ~string | ~[]byte](dst []byte, text Text) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // its only error reports that replacement
	return dst
}
