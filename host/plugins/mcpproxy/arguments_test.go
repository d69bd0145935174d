package mcpproxy_test

import (
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/hosttest"
	"github.com/sluice/sluice/mcp/mcptest"
)

// rowsDocument has the shapes that PostgREST publishes: one schema for a row, whatever the method.
const rowsDocument = `
swagger: "2.0"
definitions:
  person:
    required: [id, name, created]
    properties:
      id: {type: integer}
      name: {type: string}
      created: {type: string, default: "now()"}
      mood: {type: string, enum: [happy, sad]}
parameters:
  row: {name: person, in: body, required: true, schema: {$ref: "#/definitions/person"}}
paths:
  /people:
    get:
      operationId: list
      parameters:
      - {name: version, in: query, required: true, type: string, default: "2024-01"}
      - {name: limit, in: query, type: integer, default: 20}
      - {name: zip, in: query, type: string}
    post: {operationId: add, parameters: [{$ref: "#/parameters/row"}]}
    patch: {operationId: change, parameters: [{$ref: "#/parameters/row"}]}
  /login:
    post:
      operationId: login
      parameters:
      - {name: grant, in: formData, required: true, type: string, default: password}
      - {name: user, in: formData, required: true, type: string}
`

const filesDocument = `
openapi: 3.2.0
paths:
  /files:
    get:
      operationId: find
      parameters: [{name: filter, in: querystring, content: {application/x-www-form-urlencoded: {schema: {properties: {tag: {type: string}}}}}}]
    post:
      operationId: upload
      requestBody:
        content:
          multipart/form-data:
            encoding: {file_link_data: {style: deepObject, explode: true}, expand: {style: deepObject}, options: {style: form}}
            schema:
              properties:
                file: {type: string, format: binary}
                file_link_data: {properties: {create: {type: boolean}, icon: {type: string, format: binary}}}
  /files/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      operationId: get
      parameters: [{name: ref, in: query, allowReserved: true, schema: {type: string}}]
    additionalOperations:
      COPY: {operationId: copy, requestBody: {content: {application/json: {schema: {type: object}}}}}
  /notes:
    post:
      operationId: note
      requestBody:
        content:
          application/json:
            schema:
              properties:
                priority: {type: string, enum: [high, ""]}
                due: {type: string, anyOf: [{format: date}, {format: date-time}]}
                size: {description: A size., anyOf: [{type: integer}, {type: string, enum: [auto]}]}
                value: {}
                labels: {type: object, additionalProperties: {}}
`

func serveAPIDocument(t *testing.T, document, settings string) (*hosttest.Gateway, *hosttest.API) {
	api := hosttest.NewAPI(t, hosttest.JSON(`{}`))
	g := hosttest.New(t, host.Options{})
	hosttest.WriteFile(t, g.Dir, "api.yaml", document)
	g.Load(openAPIConfig, api.URL, "file: api.yaml", settings)
	return g, api
}

type sentCase struct{ tool, arguments, want string }

// wantSent makes each call with the official client, and compares the request that the API got, or the tool's error.
func wantSent(t *testing.T, g *hosttest.Gateway, api *hosttest.API, cases []sentCase) {
	t.Helper()
	for _, version := range hosttest.Eras {
		session := hosttest.Connect(t, g.URL+"/mcp", version, nil)
		for _, c := range cases {
			got, failed := hosttest.CallText(t, session, c.tool, c.arguments)
			if !failed {
				seen := api.Last()
				got = strings.TrimSpace(seen.Method + " " + seen.URI + " " + seen.Body)
			}
			if got != c.want {
				t.Errorf("%s %s:\n got %s\nwant %s", c.tool, c.arguments, got, c.want)
			}
		}
	}
}

func TestDefaultsAndPartialUpdates(t *testing.T) {
	t.Parallel()
	fromDocument, api := serveAPIDocument(t, rowsDocument, "")
	for _, g := range []*hosttest.Gateway{fromDocument, spelledOut(t, fromDocument)} {
		wantSent(t, g, api, []sentCase{
			{"list", `{"query_limit":5,"query_zip":12345678901234567890}`, "GET /people?version=2024-01&limit=5&zip=12345678901234567890"},
			{"add", `{"body":{"id":1,"name":true,"mood":null}}`, `POST /people {"id":1,"name":"true"}`},
			{"add", `{"body":{"id":1}}`, "body: missing property 'name'"},
			{"change", `{"body":{"name":"Ada"}}`, `PATCH /people {"name":"Ada"}`},
			{"change", `{"body":{"mood":null}}`, `PATCH /people {"mood":null}`},
			{"change", `{"body":{"mood":null,"id":"x"}}`, "body.id: got string, want integer"},
			{"login", `{"body":{"user":"ada"}}`, "POST /login grant=password&user=ada"},
		})
		for tool, want := range map[string]string{"list": `[]`, "add": `[["body"],["id","name"]]`, "change": `[["body"]]`} {
			listed := g.Post("/mcp", listTools).Get(`result.tools.#(name=="` + tool + `").inputSchema`)
			if got := listed.Get("[required,properties.body.required]").Raw; !listed.Exists() || got != want {
				t.Errorf("%s requires %s, want %s", tool, got, want)
			}
		}
	}
	wantSent(t, fromDocument, api, []sentCase{{"list", `{}`, "GET /people?version=2024-01"}})
}

func TestRequestsAreSpelledAsOpenAPISays(t *testing.T) {
	t.Parallel()
	fromDocument, api := serveAPIDocument(t, filesDocument, "")
	for _, g := range []*hosttest.Gateway{fromDocument, spelledOut(t, fromDocument)} {
		wantSent(t, g, api, []sentCase{
			{"get", `{"path_id":"a+b:c@d&e=f","query_ref":"x/y%2Fz 5%"}`, "GET /files/a%2Bb%3Ac%40d%26e%3Df?ref=x/y%2Fz%205%25"},
			{"copy", `{"path_id":"7","body":{"to":"8"}}`, `COPY /files/7 {"to":"8"}`},
			{"find", `{"query_filter":{"tag":"a+b"}}`, "GET /files?tag=a%2Bb"},
		})
		reply := g.Call("/mcp", "upload", `{"body":{"file":"aGk=","file_link_data":{"create":true,"icon":"aGk=","metadata":{"a":"b c"}},"expand":["x"],"options":{"fast":1}}}`)
		want := []string{"file file.txt hi", "file_link_data[create]  true", "file_link_data[icon] file_link_data[icon].txt hi", "file_link_data[metadata][a]  b c", "expand[0]  x", "fast  1"}
		if got := partsOf(t, api.Last()); reply.IsError() || !slices.Equal(got, want) {
			t.Errorf("%s: the parts are %q", reply.Body, got)
		}
	}
}

// partsOf returns the name, file name and content of each part.
func partsOf(t *testing.T, seen hosttest.Seen) (parts []string) {
	_, params, _ := mime.ParseMediaType(seen.Header.Get("Content-Type"))
	reader := multipart.NewReader(strings.NewReader(seen.Body), params["boundary"])
	for {
		part, err := reader.NextPart()
		if err == io.EOF {
			return parts
		} else if err != nil {
			t.Fatal(err)
		}
		content, _ := io.ReadAll(part)
		parts = append(parts, fmt.Sprintf("%s %s %s", part.FormName(), part.FileName(), content))
	}
}

func TestGeminiIsListedOnlyShapesThatItTakes(t *testing.T) {
	t.Parallel()
	g, api := serveAPIDocument(t, filesDocument, "server: {schema_profile: gemini}")
	tools := g.Post("/mcp", listTools).Get("result.tools.#.inputSchema").Array()
	if len(tools) != 5 {
		t.Fatalf("%d tools are listed", len(tools))
	}
	for _, input := range tools {
		if err := mcptest.CheckGemini([]byte(input.Raw)); err != nil {
			t.Error(err)
		}
	}
	wantSent(t, g, api, []sentCase{
		{"note", `{"body":{"value":"{\"a\":\"1\"}","labels":"{\"b\":\"2\"}","priority":""}}`, `POST /notes {"value":{"a":"1"},"labels":{"b":"2"},"priority":""}`},
		{"note", `{"body":{"value":"plain words","labels":{"b":"2"}}}`, `POST /notes {"value":"plain words","labels":{"b":"2"}}`},
	})
	portable, api := serveAPIDocument(t, filesDocument, "")
	wantSent(t, portable, api, []sentCase{{"note", `{"body":{"value":"{}"}}`, `POST /notes {"value":"{}"}`}})
}

func TestRoutesMatchAnArgumentsEncodedDelimiters(t *testing.T) {
	t.Parallel()
	api := hosttest.NewAPI(t, hosttest.JSON(`{}`))
	g := hosttest.Start(t, `
services:
- url: %s
  routes:
  - {paths: ['~/users/[\w@.]+$'], strip_path: false}
  - {paths: ['~/users/@admin$'], regex_priority: 1, strip_path: false, plugins: [{name: key-auth}]}
  - {paths: ['~/teams/[\w@]+'], strip_path: true}
  - paths: [/mcp]
    plugins:
    - name: ai-mcp-proxy
      config:
        mode: conversion-listener
        tools: [{name: user, description: d, path: '/users/{id}'}, {name: team, description: d, path: '/teams/{id}/members'}]
`, api.URL)
	wantSent(t, g, api, []sentCase{
		{"user", `{"path_id":"ada@example.com"}`, "GET /users/ada%40example.com"},
		{"user", `{"path_id":"@admin"}`, "the path arguments lead to a part of the API that is closed to this tool"},
		{"team", `{"path_id":"a@b"}`, "GET /members"},
	})
}
