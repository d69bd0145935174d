package hosttest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// API is a mock upstream that remembers its requests.
type API struct {
	*httptest.Server

	t    testing.TB
	mu   sync.Mutex
	seen []Seen
}

// Seen is a request as the upstream got it.
type Seen struct {
	Method, URI, Host string
	Header            http.Header
	Body              string
}

// NewAPI starts a mock upstream.
func NewAPI(t testing.TB, handler http.HandlerFunc) *API {
	api := &API{t: t}
	api.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		api.mu.Lock()
		api.seen = append(api.seen, Seen{r.Method, r.RequestURI, r.Host, r.Header.Clone(), string(body)})
		api.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(func() {
		api.CloseClientConnections()
		api.Close()
	})
	return api
}

// JSON returns a handler that always answers with body.
func JSON(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body)
	}
}

// Requests returns every request so far.
func (a *API) Requests() []Seen {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.seen)
}

// Last returns the latest request, and fails the test if there is none.
func (a *API) Last() Seen {
	a.t.Helper()
	seen := a.Requests()
	if len(seen) == 0 {
		a.t.Fatal("the upstream got no request")
	}
	return seen[len(seen)-1]
}
