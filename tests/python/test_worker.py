"""Workers, and what a gated function learns about its call."""

import asyncio
import queue
import subprocess
import sys
import threading
from contextlib import contextmanager
from decimal import Decimal

import httpx
import pytest

from countersign import AsyncClient, BatchCall, Client, CountersignError, FieldDiff, Preview, RecordChange, current_call

STAGE = """
import sys
from countersign import Client

refund = Client(*sys.argv[1:]).gated("billing.refund", write_gate="per-write")(lambda order: sys.exit(1))
print(refund.prepare({"order": "A"}, conversation_id="c", call_id="1", metadata={"run": 17}).pending_action.id)
"""


def preview_of(versions, after=100):
    diff = FieldDiff(field="amount", after=after)
    return Preview(records=[RecordChange(record_id=id, field_diff=[diff], record_version=it) for id, it in versions])


@pytest.fixture(params=[Client, AsyncClient])
def working(request, gate, worker_token):
    """`with working(function) as next_outcome` runs a worker beside the test."""

    @contextmanager
    def working(function, tool_name="billing.refund", token=worker_token, **checks):
        client, outcomes = request.param(gate.url, token), queue.Queue()
        tool = client.gated(tool_name, write_gate="per-write", **checks)(function)
        worker = client.worker([tool], on_outcome=outcomes.put)

        async def run():
            async with client:
                await worker.run()

        thread = threading.Thread(target=worker.run if request.param is Client else lambda: asyncio.run(run()))
        thread.start()
        try:
            yield lambda: outcomes.get(timeout=60)
        finally:
            worker.stop()
            thread.join()

    return working


def stage(agent, input, tool_name="billing.refund", **options):
    return agent.prepare(tool_name, input, write_gate="per-write", **options).pending_action.id


def test_it_runs_as_the_requester_after_the_process_that_asked_is_gone(gate, tenant, working):
    token = gate.token("agent", tenant=tenant, user="asker", agent="assistant")
    action_id = subprocess.check_output([sys.executable, "-c", STAGE, gate.url, token], text=True).strip()
    with Client(gate.url, gate.token("person", tenant=tenant, user="asker")) as person:
        assert person.confirm(action_id, wait_seconds=0).pending_action.awaits_runtime
    calls = []
    with working(lambda order: calls.append(current_call()) or order) as next_outcome:
        outcome = next_outcome()
    assert (outcome.written, outcome.output) == (True, "A")
    [call] = calls
    assert (call.tenant_id, call.user_id, call.action_id) == (tenant, "asker", action_id)
    assert (call.conversation_id, call.call_id, call.metadata) == ("c", "1", {"run": 17})


def test_two_workers_run_a_batch_once_and_in_order(agent, person, working):
    runs = []
    calls = [BatchCall(call_id=order, tool_name="billing.refund", input={"order": order}) for order in "ABCDE"]
    batch = agent.prepare_batch(calls, write_gate="per-write", conversation_id="c").batch
    with working(lambda order: runs.append(order)), working(lambda order: runs.append(order)):
        person.confirm_batch(batch.id, approved_call_ids=list("ABCDE"), wait_seconds=0)
        assert agent.wait_batch(batch.id, timeout=60).written
    assert runs == list("ABCDE")


@pytest.mark.parametrize(
    ("tool_name", "status", "expected_runs"),
    [("billing.refund_many", "confirmed", [["A"]]), ("billing.refund", "failed", [])],
)
def test_a_stale_record_is_skipped_only_if_the_tool_can(agent, person, working, tool_name, status, expected_runs):
    runs = []
    action_id = stage(agent, {"orders": ["A", "B"]}, tool_name, preview=preview_of([("A", "1"), ("B", "1")]))
    person.confirm(action_id, wait_seconds=0)

    def refund(orders):
        runs.append(list(current_call().record_ids))

    with working(refund, tool_name, preview=lambda orders: preview_of([("A", "1"), ("B", "2")])) as next_outcome:
        action = next_outcome().pending_action
    assert (action.status, runs) == (status, expected_runs)
    assert [(it.record_id, it.error.code) for it in action.failed_records] == [("B", "stale_version")]


@pytest.mark.parametrize(("cap", "code", "expected_runs"), [(50, "diff_mismatch", []), (90, None, [80])])
def test_a_revision_runs_unless_it_contradicts_its_card(agent, person, working, cap, code, expected_runs):
    runs = []
    asked = stage(agent, {"order": "A", "amount": "100"}, preview=preview_of([("A", "1")], after="100"))
    person.confirm(person.revise(asked, {"order": "A", "amount": 80}).pending_action.id, wait_seconds=0)

    def capped(order, amount):
        return preview_of([(order, "1")], after=min(amount, Decimal(cap)))

    def refund(order: str, amount: Decimal):
        runs.append(amount)

    with working(refund, preview=capped) as next_outcome:
        error = next_outcome().error
    assert (error and error.code, runs) == (code, expected_runs)


def test_it_outlives_a_function_that_raises_and_a_preview_that_fails_once(agent, person, working):
    faults = [OSError("down")]

    def preview(order):
        if faults:
            raise faults.pop()
        return preview_of([(order, "1")])

    with working(lambda order: 1 / len(order.strip("A")), preview=preview) as next_outcome:
        for order, status in [("A", "failed"), ("B", "confirmed")]:
            person.confirm(stage(agent, {"order": order}, preview=preview_of([(order, "1")])), wait_seconds=0)
            assert next_outcome().status == status


def test_it_leaves_other_tools_and_other_tenants_alone(gate, agent, person, working):
    with (
        Client(gate.url, gate.token("agent", tenant="elsewhere", agent="assistant")) as other_agent,
        Client(gate.url, gate.token("person", tenant="elsewhere")) as other_person,
    ):
        foreign = other_person.confirm(stage(other_agent, {"order": "A"}), wait_seconds=0).pending_action
        mail = person.confirm(stage(agent, {"order": "A"}, "mail.send"), wait_seconds=0).pending_action
        own = person.confirm(stage(agent, {"order": "A"}), wait_seconds=0).pending_action
        with working(lambda order: None) as next_outcome:
            assert next_outcome().pending_action.id == own.id
        assert (other_agent.get(foreign.id).claimable, agent.get(mail.id).claimable) == (True, True)


def test_its_token_can_neither_approve_nor_ask(gate, agent, worker_token):
    action_id = stage(agent, {"order": "A"})
    with Client(gate.url, worker_token) as worker:
        for attempt in [
            lambda: worker.confirm(action_id),
            lambda: worker.revise(action_id, {"order": "B"}),
            lambda: worker.cancel(action_id),
            lambda: worker.read("catalog.find", {}),
            lambda: stage(worker, {"order": "B"}),
        ]:
            with pytest.raises(CountersignError, match="forbidden"):
                attempt()
    assert agent.get(action_id).status == "pending"


def test_a_wrong_token_stops_it_at_once(gate, person):
    async def run():
        async with AsyncClient(gate.url, "wrong") as client:
            await client.worker([client.gated("mail.send", write_gate="per-write")(lambda: None)]).run()

    with pytest.raises(CountersignError, match="unauthenticated"):
        asyncio.run(run())
    with pytest.raises(CountersignError, match="forbidden"):
        person.worker([person.gated("mail.send", write_gate="per-write")(lambda: None)]).run()


def test_a_preview_learns_its_requester_with_one_request_for_each_token(gate, tenant):
    tokens = {user: gate.token("agent", tenant=tenant, user=user, agent="assistant") for user in ("one", "two")}
    user, asked, seen = "one", [], []

    def preview(order):
        seen.append((current_call().tenant_id, current_call().user_id))
        return Preview()

    http = httpx.Client(event_hooks={"request": [lambda request: asked.append(request.url.path)]})
    with Client(gate.url, lambda: tokens[user], http=http) as agent:
        agent.gated("mail.send", write_gate="per-write")(lambda: None).prepare({})
        assert "/api/ai/requester" not in asked
        refund = agent.gated("billing.refund", write_gate="per-write", preview=preview)(lambda order: None)
        for user in ("one", "two", "one"):
            refund.prepare({"order": user})
    assert seen == [(tenant, "one"), (tenant, "two"), (tenant, "one")]
    assert asked.count("/api/ai/requester") == 2
