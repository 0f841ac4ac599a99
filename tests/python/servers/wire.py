"""Just enough of MCP on stdio for a test's own server."""

import json
import sys


def text(words):
    return {"type": "text", "text": words}


def serve(tools, call):
    def answer(method, params):
        if method == "initialize":
            about = {"name": "test", "version": "1"}
            return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        if method == "tools/list":
            return {"tools": [{"inputSchema": {"type": "object"}} | tool for tool in tools()]}
        return call(params["name"])

    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = answer(request["method"], request.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
