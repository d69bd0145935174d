package transform

import (
	"bytes"
	"encoding/json"
	"net/url"
	"reflect"
	"testing"
)

func decodeObject(text []byte) (object map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&object)
	return object
}

// FuzzEditJSON compares removing a field with doing so on encoding/json's reading.
func FuzzEditJSON(f *testing.F) {
	for _, seed := range []string{`{"a":1,"\u0061":[2],"b":{"a":3}}`, ` [1, {"a":2}] `, `"a"`, `{"a":`, `{"\ud800":1e400}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		edited, err := editJSON(body, []rule{{verb: verbRemove, name: "a"}}, []string{""}, nil)
		if !json.Valid(body) {
			return
		}
		want := decodeObject(body)
		delete(want, "a")
		if err != nil || !json.Valid(edited) || !reflect.DeepEqual(decodeObject(edited), want) {
			t.Errorf("%q became %q, %v", body, edited, err)
		}
	})
}

// FuzzForm compares removing a parameter with doing so on net/url's reading.
func FuzzForm(f *testing.F) {
	for _, seed := range []string{"a=1&%61=2&b=+&&c", "=&%zz=1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		form, err := parseForm([]byte(query))
		if err != nil {
			return
		}
		form.remove("a")
		want, _ := url.ParseQuery(query)
		want.Del("a")
		if got, _ := url.ParseQuery(string(form.form())); !reflect.DeepEqual(got, want) {
			t.Errorf("%q became %q", query, form.form())
		}
	})
}

// FuzzTemplate checks that no template can put a query, a fragment or a space in a path.
func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{`/a b/$(uri_captures['x'] or "y?")`, `$(headers.a`, `$('$(')%zz#`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, _ := parseTemplate(text)
		for _, piece := range parsed {
			path := asPath(piece[0].table, piece[0].text)
			if _, err := url.PathUnescape(path); err != nil || bytes.ContainsAny([]byte(path), "?# \r\n") {
				t.Errorf("%q gives the path %q", text, path)
			}
		}
	})
}
