package cli

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp"
)

const notes = `
openapi: 3.1.0
servers: [{url: /v1}]
paths:
  /notes/{id}:
    get: {operationId: getNote, summary: Read a note}
    delete: {operationId: deleteNote}
`

func TestServeAnOpenAPIDocument(t *testing.T) {
	dir, api := t.TempDir(), hosttest.NewAPI(t, hosttest.JSON(`{"key":"${{secret}}"}`))
	hosttest.WriteFile(t, dir, "api.yaml", notes)
	gateway := hosttest.Sluice(t, dir, "serve", "--listen", "127.0.0.1:0", "--admin-listen", "off", "--openapi", "api.yaml",
		"--upstream", api.URL, "--header", "X-Key: ${{secret}}", "--query", "v=a,b", "--exclude", "method=delete")
	result := hosttest.Sluice(t, dir, "call", gateway.URL()+"/mcp", "getNote", `{"path_id":"7"}`).Output()
	if seen := api.Last(); !strings.Contains(result, "REDACTED") || seen.URI != "/v1/notes/7?v=a%2Cb" || seen.Header.Get("X-Key") != "${{secret}}" {
		t.Errorf("got %s for %+v", result, seen)
	}
	gateway.Stderr.WaitForLine(t, "/mcp  1 tool")
	hosttest.WriteFile(t, dir, "api.yaml", notes+"    put: {}\n")
	gateway.Stderr.WaitForLine(t, "/mcp  2 tools")
}

func TestToolsOfAnOpenAPIDocument(t *testing.T) {
	dir := t.TempDir()
	hosttest.WriteFile(t, dir, "api.yaml", notes)
	tools := func(args ...string) string {
		return hosttest.Sluice(t, dir, append([]string{"tools"}, args...)...).Output()
	}
	listed := tools("--openapi", "api.yaml", "--json")
	sizes := gjson.Get(listed, "@ugly").Array()
	first, second := mcp.EstimateTokens([]byte(sizes[0].Raw)), mcp.EstimateTokens([]byte(sizes[1].Raw))
	table := fmt.Sprintf(`^/mcp: 2 tools, about %d tokens\n  deleteNote +%d tokens .*\n  getNote +%d tokens  Read a note\n$`, first+second, first, second)
	if got := tools("--openapi", "api.yaml"); !regexp.MustCompile(table).MatchString(got) {
		t.Errorf("got:\n%s", got)
	}
	hosttest.WriteFile(t, dir, "kong.yaml", tools("--openapi", "api.yaml", "--yaml"))
	if again := tools("-c", "kong.yaml", "--json"); again != listed {
		t.Errorf("from the printed file:\n%s\nfrom the document:\n%s", again, listed)
	}
}

func TestFlagsThatSaveContext(t *testing.T) {
	dir, api := t.TempDir(), hosttest.NewAPI(t, hosttest.JSON(`["`+strings.Repeat("x", 2000)+`"]`))
	hosttest.WriteFile(t, dir, "api.yaml", notes)
	flags := " --openapi api.yaml --upstream " + api.URL + " --tool-search --result-filter --max-result-size 1024 --result-header Content-Type"
	wantOutput(t, hosttest.Sluice(t, dir, strings.Fields("tools --json"+flags)...).Output(), "search_tools", "_jq")
	wantOutput(t, hosttest.Sluice(t, dir, strings.Fields("tools --yaml"+flags)...).Output(), "tool_search: true", "max_result_size: 1024")
	gateway := hosttest.Sluice(t, dir, strings.Fields("serve --listen 127.0.0.1:0 --admin-listen off"+flags)...)
	result := hosttest.Sluice(t, dir, "call", gateway.URL()+"/mcp", "call_tool", `{"name":"getNote","arguments":{"path_id":"7"}}`).Output()
	wantOutput(t, result, `"truncated":true`, "Content-Type: application/json")
}

func TestMistakesInTheOpenAPIFlags(t *testing.T) {
	dir := t.TempDir()
	hosttest.WriteFile(t, dir, "api.yaml", notes)
	for flags, want := range map[string]string{
		"--openapi api.yaml --header hunter2":     "'Name: value'",
		"--openapi api.yaml --include pets":       "must read tag=",
		"--openapi api.yaml --upstream localhost": "full address",
		"--openapi api.yaml --schema-profile x":   "portable",
		"--openapi api.yaml --max-result-size 5k": "number of bytes",
		"--tool-search":                   "go with --openapi",
		"--openapi gone.yaml":             "gone.yaml",
		"--openapi api.yaml -c kong.yaml": "either",
		"--upstream http://localhost":     "go with --openapi",
	} {
		tools := hosttest.Sluice(t, dir, strings.Fields("tools "+flags)...)
		if code, told := tools.ExitCode(), tools.Stderr.String(); code != 1 || !strings.Contains(told, want) || strings.Contains(told, "hunter2") {
			t.Errorf("%s: exit code %d, %s", flags, code, told)
		}
	}
}
