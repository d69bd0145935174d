package host

import (
	"net/netip"
	"testing"

	"github.com/valyala/fasthttp"
)

// Whatever a client writes into the header, the address that a trusted proxy appends is the client's.
func FuzzForwardedFor(f *testing.F) {
	for _, seed := range []string{"", "10.0.0.2", ",,", "unknown, 10.0.0.2,", "[::1]:80", "fe80::1%a,"} {
		f.Add(seed)
	}
	c := &client{gateway: new(Gateway), peer: netip.MustParseAddr("10.0.0.1"), proxied: true}
	if err := c.gateway.options.TrustedProxies.Set("10.0.0.0/8"); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, sent string) {
		for suffix, want := range map[string]string{"": "", ", 192.0.2.1": "192.0.2.1", ",::ffff:192.0.2.1, 10.0.0.3": "192.0.2.1"} {
			var header fasthttp.RequestHeader
			header.Add(fasthttp.HeaderXForwardedFor, sent+suffix)
			if got, _ := c.origin(&header); !got.IsValid() || want != "" && got.String() != want {
				t.Errorf("%q gave %s", sent+suffix, got)
			}
		}
	})
}
