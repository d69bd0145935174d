# Two REST APIs behind one MCP endpoint, /library/mcp:
#   go run ./examples/library/mock &
#   sluice serve -c examples/library/library.yaml
_format_version: "3.0"

routes:
- name: library-mcp
  paths: [/library/mcp]
  plugins:
  - name: ai-mcp-proxy
    config:
      mode: listener
      server: {tag: library}
  - name: rate-limiting
    config: {minute: 120, per_tool: true}

services:
- name: catalogue
  url: http://127.0.0.1:8091/books
  routes:
  - name: books
    paths: [/books]
    plugins:
    - name: proxy-cache
      config: {strategy: memory, cache_ttl: 60}
    - name: ai-mcp-proxy
      tags: [library]
      config:
        mode: conversion-only
        tools:
        - name: find-books
          description: Find books by a part of their title.
          method: GET
          parameters:
          - {name: title, in: query, schema: {type: string}}

- name: lending
  url: http://127.0.0.1:8092
  routes:
  - name: loans
    paths: ['~/loans/(?<book>\d+)$']
    plugins:
    # The API has its loans under each book, and wants to know the desk.
    - name: request-transformer-advanced
      config:
        replace:
          uri: /books/$(uri_captures['book'])/loans
        add:
          headers: ['X-Desk:online']
    - name: response-transformer
      config:
        remove:
          json: [staff_note]
    - name: ai-mcp-proxy
      tags: [library]
      config:
        mode: conversion-only
        tools:
        - name: lend-book
          description: Lend a book to a library card.
          method: POST
          path: /loans/{book}
          parameters:
          - &book {name: book, in: path, required: true, description: The book's id, schema: {type: integer}}
          request_body:
            content:
              application/json:
                schema:
                  type: object
                  required: [card]
                  properties:
                    card: {type: string, description: The library card's number}
        - name: show-loan
          description: Show who has a book.
          method: GET
          path: /loans/{book}
          parameters: [*book]
