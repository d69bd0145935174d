_format_version: "3.0"
services:
- name: weather
  url: ${{ env "DECK_WEATHER_URL" }}
  routes:
  - name: weather
    paths: [/weather/mcp]
    plugins:
    - name: ai-mcp-proxy
      config:
        mode: conversion-listener
        tools:
        - name: current-weather
          description: Get the current weather at a latitude and longitude.
          method: GET
          annotations: {title: Current weather, read_only_hint: true}
          query:
            appid: ['${{ env "DECK_WEATHER_KEY" }}']
            units: [metric]
          parameters:
          - {name: lat, in: query, required: true, description: Degrees north, schema: {type: number}}
          - {name: lon, in: query, required: true, description: Degrees east, schema: {type: number}}
    - name: jq
      config:
        response_jq_program: '{place: .name, temperature: "\(.main.temp) °C", humidity: "\(.main.humidity)%", sky: .weather[0].description}'
