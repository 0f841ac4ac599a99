"""What real servers, clients and models do, against a server on the official TypeScript SDK."""

import json
from datetime import timezone

import pytest

from child_server import ChildServer
from countersign import CountersignError
from mcp_clients import official_client, raw_client

CONFIG = """
[providers.tickets]
kind = "mcp"
url_env = "TICKETS_URL"

[tools]
find = { provider = "tickets", tier = "read", tenant = "acme" }
edit = { provider = "tickets", tier = "write", tenant = "acme" }

[agents.assistant]
mutation_policy = "confirm-required"
tools = ["find", "edit"]
"""


class Tickets(ChildServer):
    def __init__(self, folder):
        super().__init__("tickets.mjs", folder)
        self.folder = folder

    def expect(self, *mishaps):
        (self.folder / "calls").write_text("")
        (self.folder / "mishaps").write_text(json.dumps(mishaps))

    @property
    def calls(self):
        return list(map(json.loads, (self.folder / "calls").read_text().splitlines()))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Tickets(tmp_path_factory.mktemp("tickets")) as server:
        yield server


@pytest.fixture(scope="module")
def gate(start_gate, server):
    return start_gate(CONFIG, env={"TICKETS_URL": f"http://127.0.0.1:{server.port}/mcp"})


@pytest.fixture
def tenant():
    return "acme"


@pytest.fixture(autouse=True)
def ticket(server, request):
    """Input that no other test sends."""
    server.expect()
    return {"id": request.node.name}


def stage(agent, input):
    return agent.prepare("edit", input, write_gate="per-write").pending_action


def test_the_server_gets_what_the_model_sent_and_the_card_has_its_defaults(server, agent, person, ticket):
    sent = ticket | {"fields": {"state": "closed"}}
    action = stage(agent, sent)
    assert action.server_defaults == {"/notify": True, "/fields/title": ""}
    assert person.confirm(action.id).status == "confirmed"
    agent.read("find", sent | {"note": None})
    assert server.calls == [sent, sent]


def test_a_server_that_restarted_is_reconnected(server, agent, person, ticket):
    assert person.confirm(stage(agent, ticket).id).status == "confirmed"
    action = stage(agent, ticket | {"note": "again"})
    server.stop()
    server.start()
    assert person.confirm(action.id).status == "confirmed"
    assert agent.read("find", {})["structuredContent"] == {"got": {}}
    assert server.calls == [ticket, ticket | {"note": "again"}, {}]


@pytest.mark.parametrize(
    ("mishaps", "code", "runs"),
    [
        (["forget"], None, 1),
        (["forget", "forget"], "provider_error", 0),
        (["forget", "hang up"], "outcome_unknown", 1),
        (["hang up"], "outcome_unknown", 1),
        ([502], "outcome_unknown", 1),
        ([424], "outcome_unknown", 1),
    ],
    ids=str,
)
def test_a_write_is_sent_again_only_if_it_was_turned_away(server, agent, person, ticket, mishaps, code, runs):
    action = stage(agent, ticket)
    server.expect(*mishaps)
    person.confirm(action.id)
    outcome = agent.wait(action.id)
    assert (outcome.error and outcome.error.code, server.calls) == (code, [ticket] * runs)


@pytest.mark.anyio
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_a_result_with_only_structured_content_gets_a_text(gate, agent_token, person, ticket, transport):
    async with official_client(transport, gate.url, agent_token, wait_seconds=0) as client:
        found = await client.call_tool("find", ticket)
        id = (await client.call_tool("edit", ticket)).structured_content["pendingActionId"]
        person.confirm(id)
        written = await client.call_tool("countersign_wait", {"pendingActionId": id})
    assert [json.loads(block.text) for block in (*found.content, *written.content[1:])] == [{"got": ticket}] * 2


def test_json_text_counts_as_an_object_only_where_it_cannot_be_text(gate, server, agent_token, person, ticket):
    meant = ticket | {"fields": {"state": "open"}, "labels": ["a"], "note": '{"stays": "text"}'}
    spelt = meant | {name: json.dumps(meant[name]) for name in ("fields", "labels")}
    with raw_client("http", "2025-11-25", gate.url, agent_token, wait_seconds=0) as client:
        whole = json.dumps(json.dumps(spelt))
        [id] = {client.call("edit", arguments)["pendingActionId"] for arguments in (spelt, meant, whole)}
        for wrong, field in [("{broken", "/fields"), ("[]", "/fields"), ('{"state": 1}', "/fields/state")]:
            assert client.call("edit", {"fields": wrong})["field"] == field
    person.confirm(id)
    assert server.calls == [meant]


def test_a_reused_call_id_is_told_whose_result_it_gets(server, agent, person, ticket):
    def call(call_id, input=ticket):
        return agent.prepare("edit", input, write_gate="per-write", conversation_id="chat", call_id=call_id)

    first = call("call_0").pending_action
    person.confirm(first.id)
    told = call("call_0").model_message
    assert told.startswith("This call wrote nothing")
    assert f"from {person.get(first.id).resolved_at.astimezone(timezone.utc):%Y-%m-%dT%H:%M:%SZ}" in told
    assert told.endswith("call again with a new callId.")
    with pytest.raises(CountersignError) as refusal:
        call("call_0", ticket | {"note": "other"})
    assert refusal.value.code == "call_id_reused"
    assert (call("call_1").pending_action.repeat_of, server.calls) == (first.id, [ticket])
