"""The same tools on an MCP server: over HTTP if it is given a port, and otherwise over stdio."""

import os
import sys
from contextvars import ContextVar

import marina
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("marina")
database = ContextVar("database")
marina.url = database.get


def use_database(context):
    over_http = len(sys.argv) > 1
    database.set(context.request_context.meta["redtape"]["database"] if over_http else os.environ["REDTAPE_DB"])


@server.tool()
def list_hires(customer: str, context: Context):
    use_database(context)
    return marina.list_hires(customer)


@server.tool()
def cancel(hire: int, context: Context):
    use_database(context)
    return marina.cancel(hire)


@server.tool()
def book(customer: str, context: Context):
    use_database(context)
    return marina.book(customer)


if len(sys.argv) > 1:
    server.run("streamable-http", port=int(sys.argv[1]))
else:
    server.run()
