package router_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/config"
	"github.com/sluice/sluice/host/internal/router"
)

// load takes routes in flow style, all of one service with the given path.
func load(t testing.TB, servicePath string, routes ...string) (*router.Router, []*config.Route) {
	t.Helper()
	text := `{"_format_version": "3.0", services: [{url: "http://up` + servicePath + `", routes: [{` + strings.Join(routes, "},\n{") + `}]}]}`
	cfg, problems := config.Parse([]config.Source{{Name: "f", Data: []byte(text)}}, config.Options{})
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return router.New(cfg.Routes), cfg.Routes
}

// request reads "METHOD host/path Name:value...".
func request(t testing.TB, line string) (*fasthttp.RequestHeader, []byte) {
	t.Helper()
	words := strings.Fields(line)
	host, rawPath, _ := strings.Cut(words[1], "/")
	header := &fasthttp.RequestHeader{}
	header.SetMethod(words[0])
	header.SetHost(host)
	for _, word := range words[2:] {
		name, value, _ := strings.Cut(word, ":")
		header.Add(name, value)
	}
	path, err := router.Normalize(nil, []byte("/"+rawPath))
	if err != nil {
		t.Fatal(err)
	}
	return header, path
}

func TestConditions(t *testing.T) {
	for route, requests := range map[string]map[string]bool{
		`paths: [/a, /b/]`:                  {"GET h/abc": true, "GET h/b/c": true, "GET h/b": false, "GET h/x/../%61": true, "GET h/A": false},
		`paths: [/天気]`:                      {"GET h/%e5%a4%a9%E6%B0%97": true, "GET h/天気": true, "GET h/天": false},
		`paths: ['~/天+/\d']`:                {"GET h/天天/1": true, "GET h/天/x": false},
		`paths: ['~/a/\d+|/b$']`:            {"GET h/a/1x": true, "GET h/b": true, "GET h/x/a/1": false, "GET h/x/b": false},
		`paths: ['~(?i)^/Case']`:            {"GET h/cASE": true},
		`methods: [get, Put]`:               {"GET h/": true, "PUT h/": true, "POST h/": false},
		`hosts: [API.test]`:                 {"GET api.TEST:81/": true, "GET api.test./": true, "GET xapi.test/": false},
		`hosts: ['a.test:81', 'b.test:80']`: {"GET a.test:81/": true, "GET a.test/": false, "GET b.test/": true},
		`hosts: ['*.test', 'api.*']`:        {"GET a.b.test/": true, "GET .test/": false, "GET api.org:1/": true, "GET apix.org/": false},
		`hosts: ['[::1]', bücher.test]`:     {"GET [::1]:80/": true, "GET [::2]/": false, "GET xn--bcher-kva.test/": true},
		`headers: {a: [X, y], b: '~*^v\d'}`: {"GET h/ A:x B:V1": true, "GET h/ A:z A:Y B:v2": true, "GET h/ A:x": false, "GET h/ A:x B:w": false},
	} {
		r, _ := load(t, "", route)
		for line, want := range requests {
			header, path := request(t, line)
			if got := r.Match(header, path, &router.Match{}); got != want {
				t.Errorf("%s on %s: got %v", line, route, got)
			}
		}
	}
}

func TestRank(t *testing.T) {
	ranked := []string{
		`paths: [/], hosts: ['*.test'], methods: [GET]`,
		`paths: [/], hosts: [a.test]`,
		`paths: [/], headers: {a: x, b: x}`,
		`paths: [/], headers: {a: x}`,
		`paths: [/], hosts: ['*.test']`,
		`hosts: [a.test]`,
		`paths: ['~/.'], regex_priority: 2`,
		`paths: ['~/a/b/.']`,
		`paths: [/a/b, /x]`,
		`paths: [/a, /a/much/longer], regex_priority: 9`,
		`methods: [GET]`,
	}
	header, path := request(t, "GET a.test/a/b/c A:x B:x")
	for i := range ranked {
		for _, worse := range ranked[i+1:] {
			r, routes := load(t, "", worse, ranked[i], ranked[i])
			if m := new(router.Match); !r.Match(header, path, m) || m.Route != routes[1] {
				t.Errorf("%s should beat %s and its own later copy", ranked[i], worse)
			}
		}
	}
}

func TestUpstreamPath(t *testing.T) {
	for _, c := range []struct{ service, route, path, want string }{
		{"", `paths: [/r]`, "/r", "/"},
		{"", `paths: [/r]`, "/r/x", "/x"},
		{"/s", `paths: [/r]`, "/r", "/s"},
		{"/s/", `paths: [/r]`, "/r", "/s"},
		{"/s", `paths: [/r]`, "/r/", "/s/"},
		{"/s", `paths: [/r/]`, "/r/", "/s/"},
		{"/s", `paths: [/r]`, "/rx", "/s/x"},
		{"/s/", `paths: [/r/]`, "/r/a%2fb", "/s/a%2Fb"},
		{"/s", `paths: [/r], strip_path: false`, "/r/x", "/s/r/x"},
		{"/s", `paths: ['~/r/\d+']`, "/r/12/x", "/s/x"},
		{"/s", `methods: [GET]`, "/x", "/s/x"},
		{"/s", `paths: [/r]`, "/r../secret", "/s/secret"},
		{"/s", `paths: [/r]`, "/r..", "/s"},
		{"/s", `paths: [/r]`, "/r..%2Fsecret", "/s/%2Fsecret"},
		{"/観 測", `paths: [/r]`, "/r", "/%E8%A6%B3%20%E6%B8%AC"},
	} {
		r, _ := load(t, c.service, c.route)
		header, path := request(t, "GET h"+c.path)
		var m router.Match
		if !r.Match(header, path, &m) {
			t.Fatalf("%+v: no match", c)
		}
		if got := string(m.AppendUpstreamPath(nil, path)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestCaptures(t *testing.T) {
	r, _ := load(t, "", `paths: ['~/u/(?<id>[^/]+)(/x)?']`)
	header, path := request(t, "GET h/u/a%20b")
	var m router.Match
	r.Match(header, path, &m)
	for group, want := range map[string]string{"id": "a%20b", "1": "a%20b", "0": "/u/a%20b", "2": "", "3": "", "-1": "", "other": ""} {
		if got := string(m.Capture(group)); got != want {
			t.Errorf("%s: got %q", group, got)
		}
	}
}

var normalForms = map[string]string{
	"/": "/", "/a/b/": "/a/b/", "//a///b": "/a/b", "/a/./b/../c": "/a/c", "/../..": "/", "/a/b/..": "/a/", "/a/%2e%2E/b": "/b",
	"/%41%7e%2f%3a": "/A~%2F%3A", "/.well-known/a..b": "/.well-known/a..b", "/é \\#\x00": "/%C3%A9%20%5C%23%00", "/%252e": "/%252e",
	"": "", "*": "", "/%": "", "/%4": "", "/%zz": "", "/..%2fa": "", "/a%2F%2e%2e": "", "/a/..;/b": "", "/a\\..\\b": "",
}

func TestNormalize(t *testing.T) {
	for raw, want := range normalForms {
		got, err := router.Normalize([]byte("x"), []byte(raw))
		if (err != nil) != (want == "") || err == nil && string(got) != "x"+want {
			t.Errorf("%q: got %q, %v; want %q", raw, got, err, want)
		}
	}
}

func FuzzNormalize(f *testing.F) {
	for raw := range normalForms {
		f.Add([]byte(raw))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		once, err := router.Normalize(nil, raw)
		if err != nil {
			return
		}
		twice, err := router.Normalize(nil, once)
		if err != nil || string(once) != string(twice) || strings.Contains(string(once)+"/", "/../") {
			t.Fatalf("%q gave %q, then %q, %v", raw, once, twice, err)
		}
	})
}

func TestBind(t *testing.T) {
	r, routes := load(t, "/s",
		`name: home, paths: [/mcp], methods: [POST], hosts: ['*.test']`,
		`name: users, paths: [/users]`,
		`name: admin, paths: [/users/admin, '~/users/root$']`,
		`name: orders, paths: ['~/orders/ORD-\d{2}/items$'], strip_path: false`,
		`name: other-host, paths: [/users], hosts: [b.org]`,
		`name: header, paths: [/users], headers: {a: b}`,
		`name: regex, paths: ['~/v\d/mcp']`,
	)
	for _, c := range []struct {
		home                            int
		method, host, template, x, want string
	}{
		{0, "GET", "", "", "", "home /mcp /s"},
		{0, "POST", "", "a/{x}", "1", "home /mcp/a/{x} /s/a/1"},
		{0, "GET", "", "/users/{x}", "admin", "users /users/{x} /s/admin"},
		{0, "GET", "", "/users/admin/{x}", "1", "admin /users/admin/{x} /s/1"},
		{0, "GET", "B.org", "/users", "", "other-host /users /s"},
		{0, "GET", "", "/orders/{x}/items", "ORD-12", "orders /orders/{x}/items /s/orders/ORD-12/items"},
		{0, "GET", "", "/orders/{x}/items", "12", "orders /orders/{x}/items no match"},
		{0, "GET", "", "/orders/{x}", "1", "home /orders/{x} /s/orders/1"},
		{0, "GET", "", "/天/{x}", "1", "home /%E5%A4%A9/{x} /s/%E5%A4%A9/1"},
		{6, "GET", "", "", "", "regex  /s"},
	} {
		b, err := r.Bind(routes[c.home], c.method, c.host, c.template)
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		path, upstream := []byte(strings.ReplaceAll(b.Template, "{x}", c.x)), "no match"
		if m := new(router.Match); b.Match(path, m) {
			upstream = string(m.AppendUpstreamPath(nil, path))
		}
		if got := b.Route.Name + " " + b.Template + " " + upstream; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	for _, template := range []string{"relative", "http://up/x", "/%"} {
		if _, err := r.Bind(routes[6], "GET", "", template); err == nil {
			t.Errorf("%s was bound", template)
		}
	}
}

var shapes = map[string]string{
	"prefix":   `paths: [/r%d/mcp]`,
	"regex":    `paths: ['~^/r%d/(?<x>\w+)$']`,
	"host":     `paths: [/r], hosts: [a.h%d.test]`,
	"wildcard": `paths: [/r], hosts: ['*.h%d.test']`,
}

func manyRoutes(t testing.TB, shape string, n int) (match func() bool) {
	routes := make([]string, n)
	for i := range routes {
		routes[i] = fmt.Sprintf(shapes[shape], 1000+i)
	}
	r, loaded := load(t, "", routes...)
	header, path := request(t, fmt.Sprintf("POST a.h%d.test/r%[1]d/mcp", 999+n))
	var m router.Match
	return func() bool { return r.Match(header, path, &m) && m.Route == loaded[n-1] }
}

func TestMatchAllocatesNothing(t *testing.T) {
	for _, shape := range []string{"prefix", "host", "wildcard"} {
		match := manyRoutes(t, shape, 300)
		if allocations := testing.AllocsPerRun(10, func() { match() }); !match() || allocations > 0 {
			t.Errorf("%s: matched %v with %v allocations", shape, match(), allocations)
		}
	}
}

func BenchmarkMatch(b *testing.B) {
	for shape := range shapes {
		for _, n := range []int{1, 1000} {
			b.Run(fmt.Sprint(shape, "/", n), func(b *testing.B) {
				match := manyRoutes(b, shape, n)
				for b.Loop() {
					if !match() {
						b.Fatal("no match")
					}
				}
			})
		}
	}
}
