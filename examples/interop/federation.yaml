# One endpoint made of a REST API, an MCP server over HTTP and one on stdio.
_format_version: "3.0"
routes:
- name: all
  paths: [/mcp]
  plugins:
  - name: ai-mcp-proxy
    config: {mode: listener, server: {tag: all}}
- name: everything
  paths: [/everything]
  plugins:
  - name: ai-mcp-proxy
    tags: [all]
    config:
      mode: passthrough-listener
      server:
        prefix: local_
        command: [node, node_modules/@modelcontextprotocol/server-everything/dist/index.js, stdio]
services:
- name: remote
  url: ${{ env "DECK_MCP_URL" }}
  routes:
  - name: remote
    paths: [/remote]
    plugins:
    - name: ai-mcp-proxy
      tags: [all]
      config: {mode: passthrough-listener, server: {prefix: remote_}}
- name: weather
  url: ${{ env "DECK_WEATHER_URL" }}
  routes:
  - name: weather
    paths: [/weather]
    plugins:
    - name: ai-mcp-proxy
      tags: [all]
      config:
        mode: conversion-only
        tools:
        - name: weather
          description: Get the current weather at a latitude and longitude.
          query: {appid: ['${{ env "DECK_WEATHER_KEY" }}']}
          parameters:
          - {name: lat, in: query, required: true, schema: {type: number}}
          - {name: lon, in: query, required: true, schema: {type: number}}
