"""The gate as an MCP server, in raw JSON-RPC: every revision on both transports, and who may connect."""

import subprocess
from functools import partial

import httpx
import pytest

from countersign import Client
from dev_gate import free_port
from mcp_clients import TRANSPORTS, raw_client, stdio_server

REVISIONS = ["2025-06-18", "2025-11-25", "2026-07-28"]


@pytest.fixture(params=[(transport, revision) for transport in TRANSPORTS for revision in REVISIONS], ids="-".join)
def connect(request, gate, agent_token):
    return partial(raw_client, *request.param, gate.url, agent_token)


def test_a_write_goes_from_pending_to_confirmed_once(connect, gate, person, product):
    change = {"id": product, "patch": {"price": 12}}
    with connect(wait_seconds=0) as client:
        assert "catalog_update" in [tool["name"] for tool in client.request("tools/list")["result"]["tools"]]
        assert "Kettle" in str(client.call("catalog_find", {}))
        pending = client.call("catalog_update", change)
        assert pending["status"] == "pending"
    id = pending["pendingActionId"]
    assert gate.sql("SELECT price FROM products WHERE id = %s", [product]) == [(10,)]

    with connect(wait_seconds=55) as client:
        waited = client.call("countersign_wait", {"pendingActionId": id}, on_progress=lambda _: person.confirm(id))
        assert waited["status"] == "confirmed"
        assert client.call("catalog_update", change)["pendingActionId"] == id
    assert gate.sql("SELECT price FROM products WHERE id = %s", [product]) == [(12,)]
    assert len(person.actions().actions) == 1


def test_arguments_arrive_exactly_or_are_refused(connect, gate, tenant, person, product):
    # A double can't tell these two apart.
    even = 2**60 + 2 * product
    for id in [even, even + 1]:
        gate.sql("INSERT INTO products (id, tenant_id, name) VALUES (%s, %s, 'Pot')", [id, tenant])

    with connect(wait_seconds=0) as client:
        for patch in ['{"price": 12.000000000000000000001}', '{"price": 1, "price": 2}']:
            refused = client.call("catalog_update", f'{{"id": {even}, "patch": {patch}}}')
            assert (refused["status"], refused["field"]) == ("refused", "/patch/price")
        assert person.actions().actions == []
        person.confirm(client.call("catalog_update", {"id": even + 1, "patch": {"price": 12}})["pendingActionId"])
    assert gate.sql("SELECT id FROM products WHERE tenant_id = %s AND price = 12", [tenant]) == [(even + 1,)]


def test_another_tenants_action_cant_be_waited_for(connect, gate):
    with Client(gate.url, gate.token("agent", tenant="elsewhere", agent="assistant")) as stranger:
        theirs = stranger.prepare("catalog.create", {"values": {"name": "Pot"}}, write_gate="per-write").pending_action
    with connect(wait_seconds=0) as client:
        assert client.call("countersign_wait", {"pendingActionId": theirs.id})["code"] == "pending_action_not_found"


def ping(gate, **headers):
    headers["Accept"] = "application/json, text/event-stream"
    return httpx.post(f"{gate.url}/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "ping"}, headers=headers)


def test_http_takes_an_agents_token_only(gate, agent_token):
    assert ping(gate, Authorization=f"Bearer {agent_token}").status_code == 200
    assert ping(gate).status_code == 401
    assert ping(gate, Authorization=f"Bearer {agent_token}x").status_code == 401
    for features in ["*", "nothing"]:
        refused = ping(gate, Authorization=f"Bearer {gate.token('person', features=features)}")
        assert refused.status_code == 403, features


def test_http_refuses_a_foreign_origin(gate, agent_token):
    for origin, status in [(gate.url, 200), ("https://other.example", 403), ("null", 403)]:
        assert ping(gate, Authorization=f"Bearer {agent_token}", Origin=origin).status_code == status


def test_stdio_wont_start_with_a_persons_token(gate):
    server = stdio_server(gate.url, gate.token("person"), 0)
    done = subprocess.run([server.command, *server.args], env=server.env, input="", capture_output=True, text=True)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert "person's token" in done.stderr


def test_stdio_starts_before_the_gate_does(agent_token):
    nowhere = f"http://127.0.0.1:{free_port()}"
    with raw_client("stdio", "2025-11-25", nowhere, agent_token, wait_seconds=0) as client:
        assert "unavailable" in client.request("tools/list")["error"]["message"]
