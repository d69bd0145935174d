package mcp_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/mcp"
)

func TestCookiesKeepWhatABrowserWouldSend(t *testing.T) {
	half := strings.Repeat("x", mcp.MaxCookies/2)
	for name, test := range map[string]struct{ set, want []string }{
		"attributes":    {[]string{`a="1 2"; Path=/; Secure`, "b=x=="}, []string{`a="1 2"`, "b=x=="}},
		"replaced":      {[]string{"a=1", "ab=2", "a=3"}, []string{"ab=2", "a=3"}},
		"deleted":       {[]string{"a=1", "b=2", "a=; Max-Age=0", "b=; Expires=Thu, 01 Jan 1970 00:00:01 GMT"}, nil},
		"max-age wins":  {[]string{"a=1; Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:01 GMT"}, []string{"a=1"}},
		"malformed":     {[]string{"", "a", "=1", "a b=1", "a=1\r\nX: y"}, nil},
		"over the size": {[]string{"a=" + half, "b=1", "c=" + half, "d=" + half + half}, []string{"b=1", "c=" + half}},
	} {
		var cookies, restored mcp.Cookies
		for _, header := range test.set {
			cookies.Set(header)
		}
		text, _ := cookies.MarshalText()
		_ = restored.UnmarshalText(text)
		if want := strings.Join(test.want, ";"); cookies.String() != want || restored.String() != want {
			t.Errorf("%s: got %.40q, restored as %.40q; want %.40q", name, &cookies, &restored, want)
		}
	}
}
