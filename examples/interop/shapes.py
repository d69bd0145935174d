"""A server on the official Python SDK that returns one record in every shape."""

from dataclasses import dataclass
from typing import Any, TypedDict

from mcp import types
from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel


class User(BaseModel):
    name: str = "Ada"
    ssn: str = "078-05-1120"


class UserFields(TypedDict):
    name: str
    ssn: str


@dataclass
class UserData:
    name: str
    ssn: str


server = MCPServer("shapes")
user = User()


@server.tool()
def model() -> User:
    return user


@server.tool()
def optional() -> User | None:
    return user


@server.tool()
def many() -> list[User]:
    return [user, user]


@server.tool()
def list_of_one() -> list[User]:
    return [user]


@server.tool()
def pair() -> tuple[User, int]:
    return user, 2


@server.tool()
def json_text() -> str:
    return user.model_dump_json()


@server.tool()
def json_texts() -> list[str]:
    return [user.model_dump_json()] * 2


@server.tool()
def prose() -> str:
    return f"Found:\n```json\n{user.model_dump_json(indent=2)}\n```"


@server.tool()
def mapping() -> dict[str, Any]:
    return user.model_dump()


@server.tool()
def typed_mapping() -> UserFields:
    return {"name": user.name, "ssn": user.ssn}


@server.tool()
def data() -> UserData:
    return UserData(user.name, user.ssn)


@server.tool(structured_output=False)
def unstructured() -> User:
    return user


@server.tool()
def failure() -> types.CallToolResult:
    text = types.TextContent(text=f"Already there: {user.model_dump_json()}")
    return types.CallToolResult(content=[text], is_error=True)


server.run()
