"""Calls tools in one session of the official Python client 1.x, as LangChain does.

Prints the tools and each result as JSON. CALLS is a JSON list of [name, arguments].
Usage: python client.py http|sse URL KEY CALLS
"""

import asyncio
import json
import sys
from typing import Any

import httpx
from mcp import ClientSession
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client


async def use(transport: str, url: str, key: str, calls: list[Any]) -> dict[str, Any]:
    headers = {"apikey": key}
    connection = (
        sse_client(url, headers=headers)
        if transport == "sse"
        else streamable_http_client(
            url, http_client=httpx.AsyncClient(headers=headers, timeout=60)
        )
    )
    async with connection as streams, ClientSession(streams[0], streams[1]) as session:
        await session.initialize()
        listing = await session.list_tools()
        results = [await session.call_tool(*call) for call in calls]
        return {
            "tools": [tool.name for tool in listing.tools],
            "results": [result.model_dump(mode="json") for result in results],
        }


if __name__ == "__main__":
    transport, url, key, calls = sys.argv[1:]
    print(json.dumps(asyncio.run(use(transport, url, key, json.loads(calls)))))
