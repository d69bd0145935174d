package sandbox

import (
	"errors"
	"strings"
	"testing"

	"github.com/sluice/sluice/guest-sdk/abi"
	"github.com/sluice/sluice/mcp/budget"
)

func TestConformance(t *testing.T) {
	t.Run("wat", func(t *testing.T) { testConformance(t, "conformance.wasm") })
	t.Run("go", func(t *testing.T) { testConformance(t, "conformance") })
}

// testConformance holds a guest to the ABI. The guest answers with all that it
// can read, each field followed by a bar, and changes all that it can write.
func testConformance(t *testing.T, guest string) {
	var logged []string
	pool := newPool(t, guest, Options{Config: []byte(`{"a":1}`), Log: func(lines string) { logged = append(logged, lines) }})
	full := fields{
		abi.Route: "route", abi.Tool: "tool", abi.Consumer: "観測", abi.Groups: "a b\nc\n",
		abi.Claims: `{"sub":"s"}`, abi.Arguments: `{"n":1}`,
		abi.Method: "POST", abi.Path: "/a%20b", abi.Query: "q=1",
		abi.RequestHeaders: "Accept: a: b\nAccept: \n", abi.RequestBody: "\x00\xff\n",
		abi.Status: "200", abi.ResponseHeaders: "Accept: \xe9\n", abi.ResponseBody: "reply",
	}
	large := full
	large[abi.RequestBody], large[abi.ResponseBody] = strings.Repeat("q", 300_000), strings.Repeat("r", 300_000)

	// The empty message comes last: nothing of the earlier ones may show in it.
	for _, message := range []fields{full, large, {abi.Status: "204"}} {
		got, want := message, message
		want[abi.RequestBody] = `{"a":1}|` + strings.Join(message[abi.Route:abi.Status], "|") + "|"
		want[abi.Method], want[abi.Path], want[abi.Query], want[abi.RequestHeaders] = "PUT", "/new", "q=2", "X-Filter: yes\n"
		if err := pool.Run(budget.Owner{}, OnRequest, &got); err != nil || got != want {
			t.Fatalf("request: %v\n got %.80q\nwant %.80q", err, got, want)
		}

		got, want = message, message
		want[abi.ResponseBody] = strings.Join(message[abi.Method:], "|") + "|"
		want[abi.Status], want[abi.ResponseHeaders] = "429", "X-Filter: yes\n"
		if err := pool.Run(budget.Owner{}, OnResponse, &got); err != nil || got != want {
			t.Fatalf("response: %v\n got %.80q\nwant %.80q", err, got, want)
		}
	}
	if got := strings.Join(logged, ","); got != "hello,hello,hello" {
		t.Errorf("logged %q", got)
	}

	refused := fields{abi.Tool: "reject"}
	rejection, _ := errors.AsType[*Rejection](pool.Run(budget.Owner{}, OnRequest, &refused))
	if rejection == nil || rejection.Reason != "no" || refused[abi.Status] != "429" {
		t.Errorf("rejection %v with status %q", rejection, refused[abi.Status])
	}
	if detail := wantFailure(t, pool.Run(budget.Owner{}, OnRequest, &fields{abi.Tool: "fail"}), "the filter failed"); detail != "no" {
		t.Errorf("detail %q", detail)
	}
	_, err := NewPool(compiled(t, guest), Options{Config: []byte("0")})
	wantError(t, err, "the filter refused its configuration: no")
}

func TestExampleOfTheSpecification(t *testing.T) {
	pool := newPool(t, "example.wasm", Options{})
	if pool.Handles(OnRequest) || !pool.Handles(OnResponse) {
		t.Error("it exports on_response only")
	}
	for _, body := range []string{"1", strings.Repeat("1", 1<<16-9), strings.Repeat("1", 1<<20)} {
		wantResponse(t, pool, body, `{"data":`+body+`}`)
	}
}
