"""Uses the endpoint of federation.yaml with the official Python client.

Prints what came back as JSON. Usage: python client.py URL VERSION
"""

import asyncio
import json
import sys
from pathlib import Path
from typing import Any

from mcp import Client, types
from pydantic import BaseModel, FileUrl


async def elicit(context: object, params: object) -> types.ElicitResult:
    return types.ElicitResult(action="accept", content={"name": "Ada"})


async def sample(context: object, params: object) -> types.CreateMessageResult:
    content = types.TextContent(text="Good day")
    return types.CreateMessageResult(model="a-model", role="assistant", content=content)


async def list_roots(context: object) -> types.ListRootsResult:
    return types.ListRootsResult(roots=[types.Root(uri=FileUrl("file:///project"))])


def plain(result: BaseModel) -> dict[str, Any]:
    return result.model_dump(mode="json", by_alias=True, exclude_none=True)


async def use(url: str, version: str, calls: dict[str, Any]) -> dict[str, Any]:
    steps: list[float] = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        steps.append(progress)

    async with Client(
        url,
        mode="legacy" if version < "2026" else "auto",
        elicitation_callback=elicit,
        sampling_callback=sample,
        list_roots_callback=list_roots,
    ) as client:
        listing = await client.list_tools()
        results = {
            name: plain(await client.call_tool(name, arguments, progress_callback=note))
            for name, arguments in calls.items()
        }
        resource = await client.read_resource("demo://resource/dynamic/text/1")
        return {
            "version": client.protocol_version,
            "tools": [tool.name for tool in listing.tools],
            "results": results,
            "progress": len(steps),
            "prompt": plain(await client.get_prompt("local_simple-prompt")),
            "resource": plain(resource),
        }


if __name__ == "__main__":
    calls = json.loads(Path(__file__).with_name("calls.json").read_bytes())
    print(json.dumps(asyncio.run(use(sys.argv[1], sys.argv[2], calls))))
