"""A benchmark peer: FastMCP's server for an OpenAPI document."""

import sys
from typing import Any

import httpx2
from fastmcp import FastMCP


def number(name: str) -> dict[str, Any]:
    return {"name": name, "in": "query", "required": True, "schema": {"type": "number"}}


def main(port: str, origin: str, path: str, key: str) -> None:
    operation = {
        "operationId": "get0",
        "description": "Get the data for a place.",
        "parameters": [number("lat"), number("lon")],
        "responses": {"200": {"description": "The data."}},
    }
    document = {
        "openapi": "3.0.3",
        "info": {"title": "bench", "version": "1"},
        "paths": {path: {"get": operation}},
    }
    client = httpx2.AsyncClient(
        base_url=origin, params={"appid": key, "units": "metric"}, timeout=60
    )
    server = FastMCP.from_openapi(openapi_spec=document, client=client)
    server.run(
        transport="http",
        host="127.0.0.1",
        port=int(port),
        stateless_http=True,
        json_response=True,
        show_banner=False,
        log_level="error",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
