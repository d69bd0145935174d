"""A server that speaks only the HTTP+SSE transport. Usage: python sse_server.py PORT"""

import sys

from mcp.server.fastmcp import FastMCP

server = FastMCP("old", host="127.0.0.1", port=int(sys.argv[1]))


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


if __name__ == "__main__":
    server.run("sse")
