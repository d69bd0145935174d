# The weather demo at http://localhost:8000/weather/mcp, and its console at http://localhost:8001:
#   SLUICE_ADMIN_TOKEN=choose-one docker compose -f examples/deploy/compose.yaml up
services:
  sluice:
    build: {context: ../.., dockerfile: examples/deploy/Dockerfile}
    command: [demo, "--admin-listen=0.0.0.0:8001"]
    environment: [SLUICE_ADMIN_TOKEN]
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:8001:8001"]
    read_only: true
    cap_drop: [ALL]
