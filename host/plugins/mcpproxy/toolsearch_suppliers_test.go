package mcpproxy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/host/hosttest"
)

func suppliesOf(reply hosttest.Reply, tool string) string {
	return gjson.Get(reply.Text(), `tools.#(name=="`+tool+`").supplies`).Str
}

func TestSearchOffersOnlySuppliersThatTheCallerMaySee(t *testing.T) {
	t.Parallel()
	gateway := hosttest.Start(t, consumers+converted(unused, `server: {tool_search: true}, tools: [
  {name: refund, description: Refund a payment., method: POST, path: "/mcp/charges/{id}/refund"},
  {name: ledger, description: Everything billed., path: /mcp/charges, acl: {allow: [alice]}}]`, keyAuth))
	for _, who := range []string{"alice", "bob", "alice"} {
		reply := gateway.Call("/mcp", "search_tools", `{"query":"refund a payment"}`, "apikey: "+who+"-key")
		if who == "alice" && suppliesOf(reply, "ledger") != "path_id for refund" || who == "bob" && strings.Contains(reply.Body, "ledger") {
			t.Errorf("%s got %s", who, reply.Body)
		}
	}
}

func TestSearchReadsTheRepliesInADocumentAndListsNoneOfThem(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "api.yaml")
	if err := os.WriteFile(file, []byte(`openapi: 3.1.0
paths:
  /parcels/{id}/hold: {post: {operationId: hold, summary: Hold a delivery.}}
  /broken: {get: {operationId: broken, responses: {"200": {$ref: "#/nowhere"}}}}
  /inbound:
    get:
      operationId: inbound
      responses: {"200": {content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Parcel"}}}}}}
components: {schemas: {Parcel: {allOf: [{$ref: "#/components/schemas/Parcel/$defs/own"}], $defs: {own: {properties: {id: {}}}}}}}
`), 0o600); err != nil {
		t.Fatal(err)
	}
	gateway := hosttest.Start(t, converted(unused, fmt.Sprintf("server: {tool_search: true}, openapi: {file: %q}", file)))
	if reply := gateway.Call("/mcp", "search_tools", `{"query":"hold a delivery"}`); suppliesOf(reply, "inbound") != "path_id for hold" {
		t.Errorf("got %s", reply.Body)
	}
	if reply := gateway.Call("/mcp", "describe_tool", `{"name":"inbound"}`); reply.IsError() || strings.Contains(reply.Body, "outputSchema") {
		t.Errorf("got %s", reply.Body)
	}
}
