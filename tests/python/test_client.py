"""The client's calls, and gate-hosted tools."""

import asyncio
import pickle
from decimal import Decimal

import httpx
import pytest

from countersign import AsyncClient, BatchCall, Binding, Client, CountersignError, RecordChange
from dev_gate import wait_for


def price_of(gate, product):
    return gate.sql("SELECT price FROM products WHERE id = %s", [product])[0][0]


def reprice(agent, product, price, **options):
    input = {"id": product, "patch": {"price": price}}
    return agent.prepare("catalog.update", input, write_gate="per-write", **options)


def test_a_row_changes_only_after_a_person_confirms(gate, agent, person, product):
    action = reprice(agent, product, Decimal("12.50")).pending_action
    assert [(diff.before, diff.after) for diff in action.records[0].field_diff] == [("10.00", "12.50")]
    with pytest.raises(CountersignError, match="forbidden"):
        agent.confirm(action.id)
    assert agent.wait(action.id, timeout=0).status == "pending"
    assert price_of(gate, product) == 10

    assert person.confirm(action.id).status == "confirmed"
    assert agent.get(action.id).resolved_by_user_id == "you"
    assert price_of(gate, product) == Decimal("12.50")


def test_wait_follows_a_revision(gate, agent, person, product):
    asked = reprice(agent, product, 100).pending_action
    person.confirm(person.revise(asked.id, {"id": product, "patch": {"price": 80}}).pending_action.id)
    assert "A person revised your request" in agent.wait(asked.id).model_message
    assert price_of(gate, product) == 80


def test_an_empty_selection_does_not_approve_every_record(gate, agent, person, product):
    action = reprice(agent, product, 1).pending_action
    with pytest.raises(CountersignError):
        person.confirm(action.id, record_ids=[])
    assert price_of(gate, product) == 10


def test_a_refusal_has_its_code_field_and_model_message(agent, product):
    with pytest.raises(CountersignError) as refusal:
        agent.prepare("catalog.update", {"id": product, "patch": {"name": "a\0"}}, write_gate="per-write")
    error = pickle.loads(pickle.dumps(refusal.value))
    assert (error.code, error.field) == ("invalid_input", "/patch/name")
    assert "Fix this and call again" in error.model_message


def test_the_write_gate_has_no_default(agent):
    for call in [
        lambda: agent.prepare("catalog.update", {}),
        lambda: agent.prepare_batch([], conversation_id="c"),
        lambda: agent.write_tool("catalog.update"),
        lambda: agent.gated("billing.refund"),
    ]:
        with pytest.raises(TypeError, match="write_gate"):
            call()


def test_a_misspelt_field_is_refused():
    with pytest.raises(ValueError, match="version"):
        RecordChange(record_id="A", version="1")


def test_big_integers_stay_exact(gate, tenant, agent, person):
    big = 9007199254740993
    gate.sql("INSERT INTO products (id, tenant_id, name) VALUES (%s, %s, 'Big')", [big, tenant])
    action = reprice(agent, big, 3).pending_action
    assert action.input["id"] == big
    assert person.confirm(action.id).pending_action.execution_result.record_id == str(big)
    assert price_of(gate, big) == 3


def test_a_batch_runs_the_approved_calls_only(gate, tenant, agent, person):
    calls = [BatchCall(call_id=name, tool_name="catalog.create", input={"values": {"name": name}}) for name in "ab"]
    batch = agent.prepare_batch(calls, write_gate="per-write", conversation_id="c").batch
    assert not agent.wait_batch(batch.id, timeout=0).batch.has_ended
    person.confirm_batch(batch.id, approved_call_ids=["b"])
    assert [action.status for action in agent.wait_batch(batch.id).batch.actions] == ["cancelled", "confirmed"]
    assert gate.sql("SELECT name FROM products WHERE tenant_id = %s", [tenant]) == [("b",)]

    again = agent.prepare_batch(calls, write_gate="per-write", conversation_id="d").batch
    person.cancel_batch(again.id, reason="No.")
    assert {action.cancel_reason for action in agent.get_batch(again.id).actions} == {"No."}


def test_a_plan_hands_a_result_to_a_gated_function(agent, person):
    @agent.gated("mail.send", write_gate="plan-reviewed")
    def announce(product: int):
        return product

    link = Binding(pointer="/product", from_call_id="a", result_pointer="/recordId")
    calls = [
        BatchCall(call_id="a", tool_name="catalog.create", input={"values": {"name": "Mug"}}),
        BatchCall(call_id="b", tool_name="mail.send", input={}, bindings=[link]),
    ]
    plan = agent.prepare_batch(calls, write_gate="plan-reviewed", conversation_id="c", title="Launch").batch
    created, announced = plan.actions

    async def approve_and_run():
        approval = asyncio.to_thread(person.confirm_batch, plan.id, approved_call_ids=[])
        return (await asyncio.gather(approval, asyncio.to_thread(announce.finish, announced.id)))[1]

    assert asyncio.run(approve_and_run()).output == int(agent.get(created.id).execution_result.record_id)


def test_hosted_tools_are_async_callables(gate, agent_token, person, product):
    async def run():
        async with AsyncClient(gate.url, lambda: agent_token) as agent:
            assert {tool.name: tool.tier for tool in await agent.tools()}["catalog.find"] == "read"
            update = agent.write_tool("catalog.update", write_gate="per-write")
            call = asyncio.create_task(update(id=product, patch={"name": "Jug 🫖"}))
            [action] = await asyncio.to_thread(wait_for, lambda: person.actions(status="pending").actions)
            person.confirm(action.id)
            assert (await call).status == "confirmed"
            return await agent.read_tool("catalog.find")()

    assert "Jug 🫖" in str(asyncio.run(run()))


def test_an_outage_fails_a_read_and_only_delays_a_wait(gate, agent_token, agent, person, product):
    action = reprice(agent, product, 1).pending_action
    person.cancel(action.id)
    faults = [httpx.ConnectError("down")] * 2

    def fail_at_first(request):
        if faults:
            raise faults.pop()

    with Client(gate.url, agent_token, http=httpx.Client(event_hooks={"request": [fail_at_first]})) as flaky:
        with pytest.raises(CountersignError, match="unavailable"):
            flaky.read("catalog.find", {})
        assert flaky.wait(action.id).status == "cancelled"
    assert not faults
