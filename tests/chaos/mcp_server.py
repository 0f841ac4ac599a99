"""An MCP server on streamable HTTP, with a read and an update of items for each tenant. Argument: its address."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import psycopg

import items
from callers import TENANTS

Json = dict[str, Any]
METHOD_NOT_FOUND, INTERNAL_ERROR = -32601, -32603
ARGUMENTS = {"id": {"type": "integer"}, "mark": {"type": "string"}, "quantity": {"type": "integer"}}
TOOLS = [
    {"name": f"{verb}_{tenant}", "inputSchema": {"type": "object", "properties": ARGUMENTS}}
    for verb in ("revision", "update")
    for tenant in TENANTS
]


def call(name: str, arguments: Json) -> Json:
    verb, tenant = name.split("_")
    with items.connected() as connection:
        if verb == "revision":
            row = connection.execute(items.READ, [[arguments["id"]], tenant]).fetchone()
            text = str(row["revision"]) if row else None
        else:
            text = "written" if items.write(connection, tenant, arguments["id"], arguments) else None
    return {"content": [{"type": "text", "text": text or "refused"}], "isError": text is None}


def answer(method: str, params: Json) -> Json:
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "items", "version": "1"}}
        return {"result": {"protocolVersion": "2025-06-18", **about}}
    if method == "tools/list":
        return {"result": {"tools": TOOLS}}
    if method != "tools/call":
        return {"error": {"code": METHOD_NOT_FOUND, "message": method}}
    try:
        return {"result": call(params["name"], params["arguments"])}
    except (psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout) as error:
        # Not isError, which would say that nothing was written.
        return {"error": {"code": INTERNAL_ERROR, "message": str(error)}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "id" in request:
            outcome = answer(request["method"], request.get("params", {}))
            self._reply(200, json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}))
        else:
            self._reply(202)

    def do_GET(self) -> None:
        self._reply(405)

    def _reply(self, status: int, body: str = "") -> None:
        head = f"HTTP/1.1 {status} \r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        self.wfile.write(f"{head}\r\n\r\n{body}".encode())


class Server(ThreadingHTTPServer):
    request_queue_size = 128


if __name__ == "__main__":
    host, port = sys.argv[1].split(":")
    Server((host, int(port)), Handler).serve_forever()
