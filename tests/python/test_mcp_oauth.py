"""A client that knows only the gate's URL finds the authorization server, signs in and calls a tool."""

import threading

import httpx
import httpx2
import mcp
import pytest
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client

from child_server import ChildServer
from countersign import Client
from dev_gate import free_port
from terminal import new_terminal

METADATA = "/.well-known/oauth-protected-resource"


@pytest.fixture(scope="module")
def issuer():
    return f"http://127.0.0.1:{free_port()}"


@pytest.fixture(scope="module")
def signing_gate(shop, issuer):
    """The shop, with the guide's issuer."""
    with new_terminal() as terminal:
        url = f"http://127.0.0.1:{terminal.port}"
        [entry] = terminal.blocks("mcp.md", "toml")
        entry = entry.replace("https://id.example.com", issuer).replace("https://gate.example.com", url)
        (terminal.folder / "countersign.toml").write_text(f"{shop['config']}\n{entry}")
        authorization = ChildServer("authorization.mjs", f"{url}/mcp", port=httpx.URL(issuer).port)
        with authorization, terminal.dev("countersign dev") as gate:
            gate.sql(shop["sql"])
            yield gate


async def browse(url):
    threading.Thread(target=lambda: httpx.get(url, follow_redirects=True, timeout=60).raise_for_status()).start()


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_official_client_signs_in_and_stages_a_write_for_its_user(signing_gate, mode):
    url = f"{signing_gate.url}/mcp?waitSeconds=0"
    async with (
        httpx2.AsyncClient(auth=BrowserAuth("Test", open_url=browse), timeout=60) as http,
        mcp.Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        staged = await client.call_tool("catalog_create", {"values": {"name": mode}})
    with Client(signing_gate.url, signing_gate.token("person", user="ann")) as ann:
        assert ann.confirm(staged.structured_content["pendingActionId"]).status == "confirmed"
    assert signing_gate.sql("SELECT tenant_id FROM products WHERE name = %s", [mode]) == [("acme",)]


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer stale"}])
def test_a_refusal_points_at_the_metadata(signing_gate, issuer, headers):
    url = signing_gate.url
    refusal = httpx.post(f"{url}/mcp", headers=headers, json={"jsonrpc": "2.0", "id": 1, "method": "ping"})
    assert refusal.status_code == 401
    assert f'resource_metadata="{url}{METADATA}/mcp"' in refusal.headers["www-authenticate"]
    for path in (METADATA, f"{METADATA}/mcp"):
        metadata = httpx.get(url + path).json()
        assert (metadata["resource"], metadata["authorization_servers"]) == (f"{url}/mcp", [issuer])
        assert metadata["scopes_supported"] == ["tools"]


def test_without_such_an_issuer_nothing_is_offered(gate):
    assert httpx.get(f"{gate.url}{METADATA}/mcp").status_code == 404
    refusal = httpx.post(f"{gate.url}/mcp", json={})
    assert (refusal.status_code, "resource_metadata" in refusal.headers.get("www-authenticate", "")) == (401, False)
