"""An MCP server on streamable HTTP, made with the official SDK. It wants a bearer token."""

import socket
import sys

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from starlette.responses import Response

port, token = sys.argv[1:]
server, notes = MCPServer("notes", log_level="ERROR"), []


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def list_notes() -> list[str]:
    return notes


@server.tool(annotations=ToolAnnotations(destructive_hint=False))
def add_note(body: str) -> int:
    notes.append(body)
    return len(notes)


app = server.streamable_http_app()


async def guarded(scope, receive, send):
    is_refused = scope["type"] == "http" and (b"authorization", f"Bearer {token}".encode()) not in scope["headers"]
    await (Response(status_code=401) if is_refused else app)(scope, receive, send)


listener = socket.create_server(("127.0.0.1", int(port)))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(guarded, log_level="error")).run([listener])
