"""The gate as an MCP server, with the official client: after a handshake (2025-11-25), and without (2026-07-28)."""

import re
from functools import partial
from uuid import uuid4

import anyio
import pytest
from mcp import MCPError
from mcp.types import ElicitResult

from mcp_clients import TRANSPORTS, official_client

pytestmark = pytest.mark.anyio


@pytest.fixture(params=[(transport, mode) for transport in TRANSPORTS for mode in ["legacy", "auto"]], ids="-".join)
def connect(request, gate, agent_token):
    transport, mode = request.param
    return partial(official_client, transport, gate.url, agent_token, mode=mode)


def kettles(gate, tenant):
    return gate.sql("SELECT count(*) FROM products WHERE tenant_id = %s AND name = 'Kettle'", [tenant])[0][0]


KETTLE = {"values": {"name": "Kettle"}}


async def test_tools_are_listed_and_a_read_runs_at_once(connect, product):
    async with connect(wait_seconds=0) as client:
        assert client.protocol_version == {"legacy": "2025-11-25", "auto": "2026-07-28"}[connect.keywords["mode"]]
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        reads = {name: tool.annotations.read_only_hint for name, tool in tools.items()}
        assert reads == {
            "catalog_find": True,
            "catalog_update": False,
            "catalog_create": False,
            "countersign_wait": True,
        }
        assert "countersignAskAgain" in tools["catalog_update"].input_schema["properties"]

        found = await client.call_tool("catalog_find", {})
        assert not found.is_error
        assert "Kettle" in found.content[0].text

        refused = await client.call_tool("catalog_update", {"id": product, "patch": {"tenant_id": "other"}})
        assert (refused.is_error, refused.structured_content["code"]) == (True, "invalid_input")
        with pytest.raises(MCPError, match="no tool named"):
            await client.call_tool("billing_refund", {})


async def test_a_write_is_pending_until_a_person_confirms_and_a_retry_adds_nothing(connect, gate, tenant, person):
    async with connect(wait_seconds=0) as client:
        pending = await client.call_tool("catalog_create", KETTLE)
        id = pending.structured_content["pendingActionId"]
        assert (pending.is_error, pending.structured_content["status"]) == (False, "pending")
        assert person.get(id).approval_url in pending.content[0].text
        for again in [("catalog_create", KETTLE), ("countersign_wait", {"pendingActionId": id})]:
            result = (await client.call_tool(*again)).structured_content
            assert (result["status"], result["pendingActionId"]) == ("pending", id)
        assert kettles(gate, tenant) == 0
        person.confirm(id)

    # As after a client's restart.
    async with connect(wait_seconds=0) as client:
        for again in [("countersign_wait", {"pendingActionId": id}), ("catalog_create", KETTLE)]:
            result = (await client.call_tool(*again)).structured_content
            assert (result["status"], result["pendingActionId"]) == ("confirmed", id)
    assert (kettles(gate, tenant), len(person.actions().actions)) == (1, 1)


async def test_asking_anew_writes_once_more_however_often_it_is_retried(connect, gate, tenant, person):
    async with connect(wait_seconds=0) as client:

        async def create(**more):
            return (await client.call_tool("catalog_create", KETTLE | more)).structured_content

        first = (await create())["pendingActionId"]
        person.confirm(first)

        told = re.search(r'"(countersignAskAgain)": "(.+?)"', (await create())["modelMessage"])
        anew = {told[1]: told[2]}
        second = (await create(**anew))["pendingActionId"]
        assert person.get(second).repeat_of == first
        assert (await create(**anew))["pendingActionId"] == second
        person.confirm(second)
        retried = await create(**anew)
        assert (retried["status"], retried["pendingActionId"]) == ("confirmed", second)
    assert (kettles(gate, tenant), len(person.actions().actions)) == (2, 2)


async def test_asking_anew_before_the_end_is_refused_and_spoils_nothing(gate, agent_token, person):
    async with official_client("http", gate.url, agent_token, wait_seconds=0) as client:

        async def create(**more):
            return (await client.call_tool("catalog_create", KETTLE | more)).structured_content

        first = (await create())["pendingActionId"]
        for wrong in [first, "yes", str(uuid4())]:
            assert (await create(countersignAskAgain=wrong)).get("field") == "/countersignAskAgain"
        person.confirm(first)
        assert (await create(countersignAskAgain=first))["status"] == "pending"


async def test_a_call_reports_progress_and_ends_with_the_decision(connect, gate, tenant, person):
    async def decide(decision, _progress, _total, message):
        for action in person.actions(status="pending").actions:
            assert action.approval_url in message
            decision(action.id)

    async with connect(wait_seconds=55) as client:
        approved = await client.call_tool("catalog_create", KETTLE, progress_callback=partial(decide, person.confirm))
        assert (approved.is_error, approved.structured_content["status"]) == (False, "confirmed")
        assert kettles(gate, tenant) == 1

        decline = partial(decide, partial(person.cancel, reason="We have enough"))
        declined = await client.call_tool("catalog_create", {"values": {"name": "Pot"}}, progress_callback=decline)
        assert (declined.is_error, declined.structured_content["status"]) == (True, "cancelled")
        assert "We have enough" in declined.content[0].text


async def test_accepting_the_offered_link_approves_nothing(connect, gate, tenant, person):
    offers, offered = [], anyio.Event()

    async def accept(_context, offer):
        offers.append(offer)
        offered.set()
        return ElicitResult(action="accept")

    async with connect(wait_seconds=1, elicitation_callback=accept) as client:
        result = (await client.call_tool("catalog_create", KETTLE)).structured_content
        with anyio.fail_after(60):
            await offered.wait()
        [action] = person.actions().actions
        assert [(offer.mode, offer.url) for offer in offers] == [("url", action.approval_url)]
        assert (result["status"], action.status, kettles(gate, tenant)) == ("pending", "pending", 0)


async def test_a_decision_at_the_offered_link_ends_the_call(connect, gate, tenant, person):
    async def open_and_confirm(_context, _offer):
        person.confirm(person.actions().actions[0].id)
        return ElicitResult(action="accept")

    async with connect(wait_seconds=55, elicitation_callback=open_and_confirm) as client:
        assert (await client.call_tool("catalog_create", KETTLE)).structured_content["status"] == "confirmed"
    assert kettles(gate, tenant) == 1
