openapi: 3.1.0
info: {title: Notes, version: "1"}
servers:
- url: https://notes.example.com/v1
security:
- token: []
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  schemas:
    Note:
      type: object
      required: [id, folder, text]
      properties:
        id: {type: integer, readOnly: true}
        folder: {type: string}
        text: {type: string, maxLength: 10000}
paths:
  /notes:
    get:
      operationId: listNotes
      summary: List notes, newest first
      tags: [notes]
      parameters:
      - {name: q, in: query, description: Words to look for, schema: {type: string}}
      - {name: "page[size]", in: query, schema: {type: integer, maximum: 100}}
      - {name: debug, in: query, schema: {type: boolean}}
      responses:
        "200": {description: The notes}
    post:
      operationId: createNote
      summary: Write a note
      tags: [notes]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Note"}
      responses:
        "201": {description: The new note}
  /notes/{id}:
    delete:
      operationId: deleteNote
      summary: Delete a note
      tags: [notes]
      parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
      responses:
        "204": {description: Deleted}
