"""Two MCP clients: the official one, and a raw one for the revisions and messages that the official one can't send."""

import json
import subprocess
from contextlib import asynccontextmanager, contextmanager
from itertools import count

import httpx
import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client

from dev_gate import BINARY

TRANSPORTS = ["stdio", "http"]
SESSIONLESS = "2026-07-28"


def stdio_server(url, token, wait_seconds):
    arguments = ["mcp", "--wait-seconds", str(wait_seconds)]
    variables = {"COUNTERSIGN_URL": url, "COUNTERSIGN_TOKEN": token}
    return mcp.StdioServerParameters(command=str(BINARY), args=arguments, env=variables)


@asynccontextmanager
async def official_client(transport, url, token, *, wait_seconds, **options):
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=120) as http:
        if transport == "stdio":
            server = stdio_server(url, token, wait_seconds)
        else:
            server = streamable_http_client(f"{url}/mcp?waitSeconds={wait_seconds}", http_client=http)
        async with mcp.Client(server, **options) as client:
            yield client


class RawClient:
    """`exchange(text, headers)` sends one message and yields what comes back."""

    def __init__(self, exchange, revision):
        self.exchange, self.revision, self.ids = exchange, revision, count(1)
        hello = {"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}
        if revision == SESSIONLESS:
            known_as = {"protocolVersion": revision, "clientCapabilities": {}, "clientInfo": hello["clientInfo"]}
            self.meta = {f"io.modelcontextprotocol/{name}": value for name, value in known_as.items()}
            assert revision in self.request("server/discover")["result"]["supportedVersions"]
        else:
            self.meta = {}
            assert self.request("initialize", hello)["result"]["protocolVersion"] == revision
            exchange('{"jsonrpc": "2.0", "method": "notifications/initialized"}', {"MCP-Protocol-Version": revision})

    def request(self, method, params=None, *, arguments="{}", on_progress=None):
        id, params = next(self.ids), params or {}
        meta = self.meta | ({"progressToken": id} if on_progress else {})
        message = {"jsonrpc": "2.0", "id": id, "method": method, "params": params | {"_meta": meta}}
        headers = {"MCP-Protocol-Version": self.revision, "Mcp-Method": method}
        headers |= {"Mcp-Name": params["name"]} if "name" in params else {}
        for answer in self.exchange(json.dumps(message).replace('"ARGUMENTS"', arguments), headers):
            if answer.get("method") == "notifications/progress":
                on_progress(answer["params"])
            elif answer.get("id") == id:
                return answer
        raise AssertionError(f"{method} got no answer")

    def call(self, name, arguments, **options):
        """A result's structured content. Arguments that are a string are sent as they are."""
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        answer = self.request("tools/call", {"name": name, "arguments": "ARGUMENTS"}, arguments=text, **options)
        assert "result" in answer, answer
        return answer["result"]["structuredContent"]


@contextmanager
def over_stdio(url, token, wait_seconds):
    server = stdio_server(url, token, wait_seconds)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([server.command, *server.args], env=server.env, **pipes) as process:

        def exchange(text, _headers):
            print(text, file=process.stdin, flush=True)
            return map(json.loads, process.stdout)

        yield exchange
        process.stdin.close()
        assert process.wait(60) == 0


@contextmanager
def over_http(url, token, wait_seconds):
    always = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    with httpx.Client(headers=always | {"Authorization": f"Bearer {token}"}, timeout=120) as http:

        def exchange(text, headers):
            request = http.build_request("POST", f"{url}/mcp?waitSeconds={wait_seconds}", content=text, headers=headers)
            response = http.send(request, stream=True)
            assert response.is_success, response.read()
            lines = (line.removeprefix("data:").strip() for line in response.iter_lines())
            return (json.loads(line) for line in lines if line.startswith("{"))

        yield exchange


@contextmanager
def raw_client(transport, revision, url, token, *, wait_seconds):
    with {"stdio": over_stdio, "http": over_http}[transport](url, token, wait_seconds) as exchange:
        yield RawClient(exchange, revision)
