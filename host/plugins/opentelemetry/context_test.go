package opentelemetry

import "testing"

const example = "00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01"

var traceparents = map[string]bool{
	example:                      true,
	"cc" + example[2:] + "-more": true,
	example + "-more":            false,
	"ff" + example[2:]:           false,
	example[:54]:                 false,
	"":                           false,
	"00-0AF7651916CD43DD8448EB211C80319C-00f067aa0ba902b7-01": false,
	"00-00000000000000000000000000000000-00f067aa0ba902b7-01": false,
	"00-0af7651916cd43dd8448eb211c80319c-0000000000000000-01": false,
	"00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902bx-01": false,
}

func TestTraceparent(t *testing.T) {
	for text, want := range traceparents {
		if _, ok := parseTraceparent(text); ok != want {
			t.Errorf("%q: got %v", text, ok)
		}
	}
}

func FuzzTraceparent(f *testing.F) {
	for text := range traceparents {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, ok := parseTraceparent(text); ok && string(parsed.appendTraceparent(nil, parsed.parent)[2:53]) != text[2:53] {
			t.Errorf("%q was read as %+v", text, parsed)
		}
	})
}
