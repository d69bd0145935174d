package mcpproxy_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/host/hosttest"
)

const (
	record = `{"name":"Ada","ssn":"` + ssn + `"}`
	clean  = `{"name":"Ada"}`
)

func texts(all ...string) string {
	var blocks []string
	for _, text := range all {
		blocks = append(blocks, `{"type":"text","text":`+asJSON(text)+`}`)
	}
	return `"content":[` + strings.Join(blocks, ",") + `]`
}

func jqPlugin(program string) string {
	return fmt.Sprintf("{name: jq, config: {response_jq_program: %q}}", program)
}

func TestNoCopyOfARemovedFieldLeavesAServer(t *testing.T) {
	t.Parallel()
	blob := func(text string) string {
		return `{"content":[{"type":"resource","resource":{"uri":"a:b","blob":"` + base64.StdEncoding.EncodeToString([]byte(text)) + `"}}]}`
	}
	question := func(text string) string {
		return `{"inputRequests":{"q":{"method":"sampling/createMessage","params":{"messages":[{"content":{"type":"text","text":` + asJSON(text) + `}}]}}}}`
	}
	both := `{` + texts(clean) + `,"structuredContent":` + clean + `}`
	results := map[string]string{
		// The Python SDK's str, list[User], User | None and None.
		`{` + texts(record) + `,"structuredContent":{"result":` + asJSON(record) + `}}`:                  `{` + texts(clean) + `}`,
		`{` + texts(record, record) + `,"structuredContent":{"result":[` + record + `,` + record + `]}}`: `{` + texts(clean, clean) + `}`,
		`{` + texts(record) + `,"structuredContent":{"result":` + record + `}}`:                          `{` + texts(clean) + `}`,
		`{"content":[],"structuredContent":{"result":null}}`:                                             `{"content":[]}`,
		// Two forms of other shapes.
		`{` + texts(`{"user":`+record+`}`) + `,"structuredContent":` + record + `}`: both,
		`{` + texts(record) + `,"structuredContent":{"user":` + record + `}}`:       `{` + texts(clean) + `}`,
		`{` + texts("Found her.") + `,"structuredContent":` + clean + `}`:           `{` + texts("Found her.") + `,"structuredContent":` + clean + `}`,
		// JSON that is not a whole text.
		`{` + texts(record+"\n"+record) + `}`:                                `{` + texts(clean+"\n"+clean) + `}`,
		`{` + texts("See [1] and {}: "+record+".") + `}`:                     `{` + texts("See [1] and {}: "+clean+".") + `}`,
		`{` + texts("```json\n"+record+"\n```") + `}`:                        `{` + texts("```json\n"+clean+"\n```") + `}`,
		`{` + texts("["+record+","+record[:30]) + `}`:                        `{` + texts("["+clean+",[The rest is withheld: it is broken JSON, which cannot be filtered.]") + `}`,
		`{` + texts("["+record+", …") + `}`:                                  `{` + texts("["+clean+", …") + `}`,
		`{` + texts("Failed: "+record) + `,"isError":true}`:                  `{` + texts("Failed: "+clean) + `,"isError":true}`,
		`{"content":[],"isError":true,"structuredContent":` + record + `}`:   `{` + texts(clean) + `,"isError":true,"structuredContent":` + clean + `}`,
		`{"content":[{"type":"text","text":"Her.","_meta":` + record + `}]}`: `{"content":[{"type":"text","text":"Her.","_meta":{}}]}`,
		blob(record):                 blob(clean),
		question("Sum up " + record): question("Sum up " + clean),
	}
	api := hosttest.NewAPI(t, func(w http.ResponseWriter, r *http.Request) {
		hosttest.JSON(`{"jsonrpc":"2.0","id":1,"result":`+r.Header.Get("X-Result")+`}`)(w, r)
	})
	for _, plugin := range []string{jqPlugin("del(.ssn)"), "{name: response-transformer, config: {remove: {json: [ssn]}}}"} {
		gateway := hosttest.Start(t, "%s", "services:\n"+passthrough("web", api.URL, "", plugin))
		for result, want := range results {
			if got := gateway.Call("/web", "t", `{}`, "X-Result: "+result).Get("result").Raw; got != want {
				t.Errorf("%s on %s\ngave %s\nwant %s", plugin, result, got, want)
			}
		}
	}
}

func TestBlobIsFilteredInEverySpellingOfBase64OrRefused(t *testing.T) {
	t.Parallel()
	api := hosttest.NewAPI(t, func(w http.ResponseWriter, r *http.Request) {
		hosttest.JSON(`{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"resource","resource":{"uri":"a:b","blob":`+r.Header.Get("X-Blob")+`}}]}}`)(w, r)
	})
	gateway := hosttest.Start(t, "%s", "services:\n"+passthrough("web", api.URL, "", jqPlugin("del(.ssn)")))
	text := []byte(`{"ssn":"1","a":"???>>>ab"}`) // its base64 has +, / and padding
	standard, want := base64.StdEncoding.EncodeToString(text), base64.StdEncoding.EncodeToString([]byte(`{"a":"???>>>ab"}`))
	for _, blob := range []string{standard, base64.RawStdEncoding.EncodeToString(text), base64.URLEncoding.EncodeToString(text), standard[:8] + " \n" + standard[8:]} {
		if reply := gateway.Call("/web", "t", `{}`, "X-Blob: "+asJSON(blob)); reply.Get("result.content.0.resource.blob").Str != want {
			t.Errorf("%q gave %s", blob, reply.Body)
		}
	}
	if reply := gateway.Call("/web", "t", `{}`, "X-Blob: "+asJSON("!"+standard)); !reply.IsError() || !strings.Contains(reply.Text(), "not base64") {
		t.Errorf("what is not base64 gave %s", reply.Body)
	}
}

func TestProgramMayBeWrittenForTheWrapperOrForTheTexts(t *testing.T) {
	t.Parallel()
	api := hosttest.NewAPI(t, hosttest.JSON(`{"jsonrpc":"2.0","id":1,"result":{`+texts(record)+`,"structuredContent":{"result":`+record+`}}}`))
	for program, want := range map[string]string{
		"del(.result.ssn)": `{` + texts(`{"result":`+clean+`}`) + `,"structuredContent":{"result":` + clean + `}}`,
		"{name, ssn}":      `{` + texts(record) + `}`,
		"del(.other)":      `{` + texts(record) + `}`,
	} {
		gateway := hosttest.Start(t, "%s", "services:\n"+passthrough("web", api.URL, "", jqPlugin(program)))
		if got := gateway.Call("/web", "t", `{}`).Get("result").Raw; got != want {
			t.Errorf("%s gave %s, want %s", program, got, want)
		}
	}
}

func TestServersLongHTTPErrorIsFiltered(t *testing.T) {
	t.Parallel()
	api := hosttest.NewAPI(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.Header.Get("X-Body"), http.StatusConflict)
	})
	gateway := hosttest.Start(t, "%s", "services:\n"+passthrough("web", api.URL, "", jqPlugin("del(.ssn)")))
	long := `{"name":"Ada","ssn":"` + ssn + `","bio":"` + strings.Repeat("x", 600) + `"}`
	for body, explanation := range map[string]string{record: "Ada", long: "Ada", "Taken by " + long: "Taken by"} {
		if got := gateway.Call("/web", "t", `{}`, "X-Body: "+body).Body; strings.Contains(got, ssn) || !strings.Contains(got, explanation) {
			t.Errorf("%.40s gave %s", body, got)
		}
	}
}

func TestServersQuestionOnAStreamIsFiltered(t *testing.T) {
	t.Parallel()
	gateway := hosttest.Start(t, "%s", "services:\n"+passthrough("web", startPeer(t, "web", oldEra).URL, "", jqPlugin(`{seen: (.seen + 1)}`)))
	for _, version := range hosttest.Eras {
		// The result repeats the question, so the filter sees that twice.
		connect(t, gateway.URL+"/web", version).want("ask", `{"text":"{\"seen\":0}"}`, `Ada to {"seen":2}, a model, file:///home`)
	}
}

// reply answers with the status, type and body in the request's query.
func reply(w http.ResponseWriter, r *http.Request) {
	query, status := r.URL.Query(), 0
	_, _ = fmt.Sscan(query.Get("status"), &status)
	w.Header().Set("Content-Type", query.Get("type"))
	w.WriteHeader(status)
	_, _ = io.WriteString(w, query.Get("body"))
}

const replyTools = `tools: [
  {name: read, description: d, parameters: &p [{name: status, in: query}, {name: type, in: query}, {name: body, in: query}]},
  {name: write, description: d, method: POST, parameters: *p}]`

func callForReply(g *hosttest.Gateway, tool string, status int, contentType, body string) hosttest.Reply {
	return g.Call("/mcp", tool, asJSON(map[string]string{"query_status": fmt.Sprint(status), "query_type": contentType, "query_body": body}))
}

func TestJQRunsOnJSONWhateverItsLabel(t *testing.T) {
	t.Parallel()
	gateway := hosttest.Start(t, "%s", converted(hosttest.NewAPI(t, reply).URL, replyTools, jqPlugin("del(.ssn)")))
	for _, label := range []string{"text/plain", "text/html", "application/octet-stream", "application/x-amz-json-1.1"} {
		for body, want := range map[string]string{record: clean, "\ufeff " + record: clean, record + "\n" + record: clean + "\n" + clean, "[note] 42": "[note] 42", "42": "42"} {
			if got := callForReply(gateway, "read", 200, label, body).Text(); got != want {
				t.Errorf("%s as %s gave %q", body, label, got)
			}
		}
	}
}

func TestErrorShowsNoMoreThanItsFilterWould(t *testing.T) {
	t.Parallel()
	api := hosttest.NewAPI(t, reply)
	for _, c := range []struct{ program, body, want string }{
		{"del(.ssn)", record, ": " + clean},
		{"del(.items[].ssn)", `{"message":"taken","ssn":"` + ssn + `"}`, `: {"message":"taken"}`},
		{"{name}", record, ""},
		{"{name}", `{"title":"Conflict","detail":"taken","existing":` + record + `}`, `: {"title":"Conflict","detail":"taken"}`},
		{"{name}", `{"title":"Her diagnosis","ssn":"` + ssn + `"}`, ""},
		{"{name}", `{"error":{"code":7,"message":"taken","record":` + record + `}}`, `: {"error":{"code":7,"message":"taken"}}`},
		{"{name}", `{"errors":{"email":["is taken"],"ssn":"` + ssn + `"}}`, `: {"errors":{"email":["is taken"]}}`},
		{"{name}", `[{"message":"taken","errorCode":"DUPLICATE"}]`, `: [{"message":"taken","errorCode":"DUPLICATE"}]`},
		{"{name}", "already taken", ": already taken"},
	} {
		gateway := hosttest.Start(t, "%s", converted(api.URL, replyTools, jqPlugin(c.program)))
		for _, status := range []int{409, 500} {
			want := fmt.Sprint("HTTP call failed with status ", status, c.want)
			if got := callForReply(gateway, "read", status, "application/json", c.body); got.Text() != want || !got.IsError() {
				t.Errorf("%s on %s gave %s, want %s", c.program, c.body, got.Body, want)
			}
		}
	}
}

func TestFailureAfterAWriteSaysThatItSucceeded(t *testing.T) {
	t.Parallel()
	api := hosttest.NewAPI(t, reply)
	gateway := hosttest.Start(t, "%s", converted(api.URL, replyTools, jqPlugin(".name + 1")))
	written := callForReply(gateway, "write", 201, "application/json", record).WantToolError(t, "the write succeeded with status 201")
	read := callForReply(gateway, "read", 200, "application/json", record).WantToolError(t, "jq: ")
	if both := written.Text() + read.Text(); strings.Contains(both, "HTTP call failed") || strings.Contains(both, ssn) || strings.Contains(read.Text(), "succeeded") {
		t.Errorf("got %s", both)
	}

	for what, handler := range map[string]http.HandlerFunc{
		"cut short": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			w.WriteHeader(http.StatusCreated)
		},
		"badly compressed": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			w.WriteHeader(http.StatusCreated)
			_, _ = io.WriteString(w, "not gzip")
		},
	} {
		gateway.Load("%s", converted(hosttest.NewAPI(t, handler).URL, replyTools))
		if got := gateway.Call("/mcp", "write", "{}").Text(); !strings.Contains(got, "the write succeeded with status 201") {
			t.Errorf("%s: got %s", what, got)
		}
	}

	gateway.Load("%s", converted(hosttest.NewAPI(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			http.Redirect(w, r, "/made", http.StatusSeeOther)
		} else {
			http.NotFound(w, r)
		}
	}).URL, replyTools))
	gateway.Call("/mcp", "write", "{}").WantToolError(t, "the write succeeded with status 303")

	gateway.Load("%s", "services:\n"+passthrough("web", startPeer(t, "web", newEra).URL, "", jqPlugin(".name + 1")))
	callStateless(gateway, "/web", "user", "").WantToolError(t, "the call succeeded")
}
