// Command gosdk is a benchmark peer: a REST-to-MCP server as one would write it
// well on the official Go SDK, with net/http and gojq in process.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"strconv"

	"github.com/itchyny/gojq"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type arguments struct {
	Lat float64 `json:"query_lat" jsonschema:"Degrees north"`
	Lon float64 `json:"query_lon" jsonschema:"Degrees east"`
}

type api struct {
	url, key string
	client   http.Client
	program  *gojq.Code
}

func main() {
	var upstream api
	listen := flag.String("listen", "", "the address to listen on")
	program := flag.String("jq", "", "a jq program to run on each reply")
	tools := flag.Int("tools", 1, "how many tools to list")
	flag.StringVar(&upstream.url, "upstream", "", "the API's URL")
	flag.StringVar(&upstream.key, "key", "", "the API's key")
	flag.Parse()

	upstream.client.Transport = &http.Transport{MaxIdleConnsPerHost: 4096}
	if *program != "" {
		query, err := gojq.Parse(*program)
		if err == nil {
			upstream.program, err = gojq.Compile(query)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "gosdk", Version: "1"}, nil)
	for i := range *tools {
		mcp.AddTool(server, &mcp.Tool{Name: fmt.Sprintf("get%d", i), Description: "Get the data for a place."}, upstream.call)
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	log.Fatal(http.ListenAndServe(*listen, handler))
}

func (a *api) call(ctx context.Context, _ *mcp.CallToolRequest, args arguments) (*mcp.CallToolResult, any, error) {
	query := url.Values{
		"appid": {a.key}, "units": {"metric"},
		"lat": {strconv.FormatFloat(args.Lat, 'f', -1, 64)}, "lon": {strconv.FormatFloat(args.Lon, 'f', -1, 64)},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.url+"?"+query.Encode(), nil)
	if err != nil {
		return nil, nil, err
	}
	response, err := a.client.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && a.program != nil {
		body, err = a.shape(body)
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(body)}}, IsError: response.StatusCode >= 400}, nil, err
}

func (a *api) shape(body []byte) ([]byte, error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	var input any
	if err := decoder.Decode(&input); err != nil {
		return nil, err
	}
	output, _ := a.program.Run(input).Next()
	if err, failed := output.(error); failed {
		return nil, err
	}
	return gojq.Marshal(output)
}
