"""A stdio MCP server whose writes last until the file `go` appears in the folder that it is given."""

import sys
from pathlib import Path

import anyio
from mcp.server.mcpserver import MCPServer

folder, server = Path(sys.argv[1]), MCPServer("slow", log_level="ERROR")


@server.tool()
def read(page: int) -> str:
    return f"Page {page}"


@server.tool()
async def write(page: int) -> str:
    (folder / f"page-{page}").touch()
    while not (folder / "go").exists():  # noqa: ASYNC110 (the test is another process)
        await anyio.sleep(0.02)
    return "Done"


server.run()
