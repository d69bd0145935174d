package mcpproxy_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/mcptest"
)

const (
	weatherTool  = "current-weather-by-longitude-and-latitude"
	weatherKey   = "0123456789abcdef"
	weatherReply = "{\"main\": {\"temp\":13.250,\"humidity\":60},\n \"name\":\"Mit\\u0061 <é>\"}"
)

// kongWeather serves a real Kong file, with nothing changed but its upstream's address.
func kongWeather(t *testing.T) (*hosttest.Gateway, *hosttest.API) {
	text, err := os.ReadFile(mcptest.Corpus(t, "kong/*conversion-weather.yaml")[0])
	if err != nil {
		t.Fatal(err)
	}
	api := hosttest.NewAPI(t, hosttest.JSON(weatherReply))
	gateway := hosttest.New(t, host.Options{})
	gateway.Env["DECK_OPENWEATHER_API_KEY"] = weatherKey
	gateway.Load("%s", strings.Replace(string(text), "https://api.openweathermap.org", api.URL, 1))
	return gateway, api
}

func TestOfficialClientUsesKongFile(t *testing.T) {
	gateway, api := kongWeather(t)
	for _, version := range mcp.Versions {
		session := hosttest.Connect(t, gateway.URL+"/weather/mcp", version, nil)
		listing, err := session.ListTools(t.Context(), nil)
		if err != nil || len(listing.Tools) != 1 || listing.Tools[0].Name != weatherTool {
			t.Fatalf("%s: listed %+v, %v", version, listing, err)
		}
		if text, isError := hosttest.CallText(t, session, weatherTool, `{"query_lon":139.74,"query_lat":35.65}`); isError || text != weatherReply {
			t.Errorf("%s: got %q", version, text)
		}
		want := "/data/2.5/weather?appid=" + weatherKey + "&units=metric&lon=139.74&lat=35.65"
		if seen := api.Last(); seen.Method != http.MethodGet || seen.URI != want {
			t.Errorf("%s: the upstream got %s %s", version, seen.Method, seen.URI)
		}
	}
}

func TestKongFileListsAsKongDoes(t *testing.T) {
	gateway, _ := kongWeather(t)
	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	tool := gateway.Post("/weather/mcp", list).Get("result.tools.0")
	for path, want := range map[string]string{
		"description":                      `"Get current weather for a specifried Longitude (lon) and Latitude (lat)."`,
		"annotations.title":                `"Current weather by Longitude and Latitude"`,
		"inputSchema.properties.@keys":     `["query_lon","query_lat"]`,
		"inputSchema.properties.query_lon": `{"type":"number","description":"Longitude of the location"}`,
		"inputSchema.required":             `["query_lon","query_lat"]`,
		"inputSchema.additionalProperties": `false`,
	} {
		if got := tool.Get(path).Raw; got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
	if strings.Contains(tool.Raw, "appid") || strings.Contains(tool.Raw, "units") {
		t.Errorf("fixed values show in %s", tool.Raw)
	}
	other, _ := kongWeather(t)
	if id := tool.Get("id").Str; uuid.Validate(id) != nil || id != other.Post("/weather/mcp", list).Get("result.tools.0.id").Str {
		t.Errorf("id %q is not a stable UUID", id)
	}
}

// send writes a request as a client of that version does.
func send(gateway *hosttest.Gateway, path, version, method string, params map[string]any) hosttest.Reply {
	headers := []string{mcp.HeaderVersion + ": " + version}
	if mcp.IsStateless(version) {
		params["_meta"] = map[string]any{mcp.MetaVersion: version, mcp.MetaCapabilities: struct{}{}}
		headers = append(headers, "Mcp-Method: "+method)
		if name, ok := params["name"].(string); ok {
			headers = append(headers, "Mcp-Name: "+name)
		}
	}
	encoded, _ := json.Marshal(params)
	return gateway.Post(path, fmt.Sprintf(`{"jsonrpc":"2.0","id":"a","method":%q,"params":%s}`, method, encoded), headers...)
}

func TestRepliesFitTheProtocolSchemas(t *testing.T) {
	gateway, _ := kongWeather(t)
	type params = map[string]any
	for _, version := range mcp.Versions {
		if version == mcp.Version20241105 {
			continue // the corpus has no schema of it
		}
		check := func(result, method string, p params) {
			t.Helper()
			reply := send(gateway, "/weather/mcp", version, method, p)
			mcptest.Validate(t, version, "JSONRPCMessage", reply.Body)
			if result != "" {
				mcptest.Validate(t, version, result, reply.Get("result").Raw)
			}
		}
		if mcp.IsStateless(version) {
			check("DiscoverResult", "server/discover", params{})
		} else {
			check("InitializeResult", "initialize", params{"protocolVersion": version})
			check("EmptyResult", "ping", params{})
		}
		check("ListToolsResult", "tools/list", params{})
		check("CallToolResult", "tools/call", params{"name": weatherTool, "arguments": params{"query_lon": 1, "query_lat": 2}})
		check("CallToolResult", "tools/call", params{"name": weatherTool})
		check("", "tools/call", params{"name": "absent"})
		check("", "absent/method", params{})
	}
}

func TestLogHasKongsRecordAndNoSecret(t *testing.T) {
	gateway, _ := kongWeather(t)
	gateway.Call("/weather/mcp?apikey=caller-query-secret&a=1&a=2", weatherTool, `{"query_lon":1,"query_lat":2}`,
		"Authorization: Bearer caller-header-secret", "Mcp-Session-Id: s1")
	line := hosttest.Reply{Body: gateway.Stdout.WaitForLine(t, weatherTool)}
	if !json.Valid([]byte(line.Body)) {
		t.Fatalf("not JSON: %s", line.Body)
	}
	for path, want := range map[string]string{
		"request.method": "POST", "request.uri": "/weather/mcp?apikey=REDACTED&a=1&a=2", "request.querystring.a": `["1","2"]`,
		"request.headers.authorization": "REDACTED", "response.status": "200", "client_ip": "127.0.0.1",
		"route.name": "weather-route", "service.name": "weather-service", "tries.0.ip": "127.0.0.1",
		"upstream_uri": "/data/2.5/weather?lon=1&lat=2", "upstream_status": "200", "source": "upstream",
		"ai.mcp.mcp_session_id": "s1", "ai.mcp.rpc.0.id": "1", "ai.mcp.rpc.0.method": "tools/call", "ai.mcp.rpc.0.tool_name": weatherTool,
		"ai.mcp.rpc.0.payload.request|@fromstr|params.arguments.query_lat": "2",
		"ai.mcp.rpc.0.payload.response|@fromstr|result.content.0.text":     weatherReply,
	} {
		if got := line.Get(path).String(); got != want {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}
	for _, hidden := range []string{weatherKey, "metric", "caller-query-secret", "caller-header-secret"} {
		if strings.Contains(line.Body, hidden) {
			t.Errorf("%q shows in %s", hidden, line.Body)
		}
	}
}
