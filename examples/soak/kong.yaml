# The gateway of the soak test. Each reload changes GENERATION, which gives new
# connection pools and a new jq program.
_format_version: "3.0"
plugins:
- name: prometheus
- name: file-log
  config: {path: /dev/full}
routes:
- name: all
  paths: [/all]
  plugins:
  - name: rate-limiting
    config: {hour: 1000000000, policy: redis, redis: {<<: REDIS, keepalive_pool_size: 2}}
  - name: ai-mcp-proxy
    config: {mode: listener, server: {tag: team}}
services:
- name: api
  url: http://UPSTREAM/api
  read_timeout: 200GENERATION
  routes:
  - name: api
    paths: [/api]
    plugins:
    - name: ai-mcp-proxy
      config:
        mode: conversion-listener
        server: {timeout: 4000}
        tools:
        - name: read
          description: Reads.
          method: GET
          parameters: &marker
          - {name: marker, in: query, required: true, schema: {type: string}}
        - name: write
          description: Writes.
          method: POST
          parameters: *marker
        - name: filtered
          description: Reads through jq.
          method: GET
          parameters: *marker
          jq:
            memory_mb: 32
            response_jq_program: |
              if .marker | endswith("-spin.") then last(range(1e18))
              elif .marker | endswith("-hog.") then [limit(1000; repeat(.marker * 100000))]
              elif .marker | endswith("-raise.") then error("raised")
              else {marker, generation: GENERATION} end
- name: new
  url: http://UPSTREAM/new
  read_timeout: 200GENERATION
  routes:
  - name: new
    paths: [/new]
    plugins:
    - name: ai-mcp-proxy
      tags: [team]
      config: {mode: passthrough-listener, server: {prefix: new_, timeout: 4000, expose_rest: true}}
- name: old
  url: http://UPSTREAM/old
  read_timeout: 200GENERATION
  routes:
  - name: old
    paths: [/old]
    plugins:
    - name: ai-mcp-proxy
      tags: [team]
      config: {mode: passthrough-listener, server: {prefix: old_, timeout: 4000, expose_rest: true}}
