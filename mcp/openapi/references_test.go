package openapi_test

import (
	"strings"
	"testing"
)

func TestReferencesWhereBundlersTakeThem(t *testing.T) {
	l := load(t, `
openapi: 3.0.0
x-parts:
  parameters: [{name: scope, in: path, x-ms-skip-url-encoding: true}]
  colors: [red]
  alias: {$ref: '#/x-parts/real'}
  real: {count: {type: integer}}
  loop: {$ref: '#/x-parts/loop/on'}
  members:
    color: {enum: {$ref: '#/x-parts/colors'}}
    through: {$ref: '#/x-parts/alias/count'}
    round: {$ref: '#/x-parts/loop/on'}
    $ref: {type: string}
paths:
  /{scope}:
    post:
      operationId: add
      parameters: {$ref: '#/x-parts/parameters'}
      requestBody: {content: {application/json: {schema: {properties: {$ref: '#/x-parts/members'}}}}}`)
	same(t, l.get("add", "inputSchema.properties.body.properties"), `{"color":{"type":"string","enum":["red"]},"through":{"type":"integer"},"round":{},"$ref":{"type":"string"}}`)
	same(t, l.call("add", `{"path_scope":"/groups/1"}`), "POST /groups/1?")
	if strings.Count(l.warnings, "\n") != 1 || !strings.Contains(l.warnings, "loop/on") {
		t.Errorf("warnings:\n%s", l.warnings)
	}
}

func TestASubtypeListsOnlyItsOwnTag(t *testing.T) {
	l := load(t, `
openapi: 3.0.0
components:
  schemas:
    Action: {properties: {type: {type: string, enum: [assign, drop]}}}
    Assign: {allOf: [{$ref: '#/components/schemas/Action'}], required: [to]}
    Drop: {allOf: [{$ref: '#/components/schemas/Action'}]}
paths:
  /actions:
    post:
      operationId: act
      requestBody:
        content:
          application/json:
            schema: {discriminator: {propertyName: type, mapping: {assign: Assign, drop: Drop}}}`)
	same(t, l.get("act", "inputSchema.properties.body.anyOf.#.properties.type.enum"), `[["assign"],["drop"]]`)
}
