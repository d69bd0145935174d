package requestsizelimiting_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
)

const name = "request-size-limiting"

// postChunked returns the status for a body that does not announce its size.
func postChunked(t *testing.T, url, body string) int {
	t.Helper()
	response, err := http.Post(url, "application/json", io.MultiReader(strings.NewReader(body)))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestJustUnderAndOver(t *testing.T) {
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"write"}}`
	g := hosttest.StartPlugin(t, name, `{allowed_payload_size: 1, size_unit: kilobytes}`, hosttest.NewAPI(t, hosttest.JSON("{}")))
	for size, status := range map[int]int{1024: 200, 1025: 413} {
		body := call + strings.Repeat(" ", size-len(call))
		for _, path := range []string{"/api", "/mcp"} {
			g.Post(path, body).Want(t, status)
			if got := postChunked(t, g.URL+path, body); got != status {
				t.Errorf("%d chunked bytes to %s give %d", size, path, got)
			}
		}
	}
	g.Do("POST", "/api", strings.Repeat(" ", 1025), "Expect: 100-continue").Want(t, 417).WantBody(t, `{"message":"Request size limit exceeded"}`)
}

func TestRequireContentLength(t *testing.T) {
	g := hosttest.StartPlugin(t, name, `{require_content_length: true}`, hosttest.NewAPI(t, hosttest.JSON("{}")))
	g.Do("GET", "/api", "").Want(t, 200)
	if got := postChunked(t, g.URL+"/api", "{}"); got != 411 {
		t.Errorf("the status is %d", got)
	}
}
