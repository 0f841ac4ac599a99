"""What both clients can find, redo and undo, and the policies that they can set."""

import asyncio
from datetime import datetime, timedelta, timezone

import pytest

from countersign import AsyncClient, BatchCall, Client, CountersignError, FieldDiff, Preview, RecordChange


class Blocking:
    """An `AsyncClient` whose methods return their results."""

    def __init__(self, url, token):
        self._client, self._loop = AsyncClient(url, token), asyncio.new_event_loop()

    def __getattr__(self, name):
        return lambda *args, **kwargs: self._loop.run_until_complete(getattr(self._client, name)(*args, **kwargs))

    def close(self):
        self.aclose()
        self._loop.close()


@pytest.fixture(params=[Client, Blocking], ids=["blocking", "asyncio"])
def connect(request, gate, tenant):
    clients = []

    def connect(kind, gate=gate, **identity):
        clients.append(request.param(gate.url, gate.token(kind, tenant=tenant, **identity)))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@pytest.fixture
def agent(connect):
    return connect("agent", agent="assistant")


@pytest.fixture
def person(connect):
    return connect("person")


@pytest.fixture(scope="module")
def hasty_gate(start_gate, shop):
    return start_gate(shop["config"].replace('"mail.send"]\nprovider', '"mail.send"]\nttl_seconds = 1\nprovider'))


def reprice(agent, product, price, **options):
    input = {"id": product, "patch": {"price": price}}
    return agent.prepare("catalog.update", input, write_gate="per-write", **options).pending_action


def test_only_a_confirmed_action_is_written(agent, person, product):
    first, second = reprice(agent, product, 1), reprice(agent, product, 2)
    pending = agent.wait(first.id, timeout=0)
    assert (pending.ok, pending.written) == (True, False)
    assert person.confirm(first.id).written
    assert not person.cancel(second.id).written
    cancelled = agent.wait(second.id)
    assert (cancelled.ok, cancelled.written) == (False, False)


def test_an_approved_function_is_not_written_until_it_has_run(agent, person):
    action = agent.prepare("mail.send", {"to": "sales"}, write_gate="per-write").pending_action
    outcome = person.confirm(action.id)
    assert (outcome.ok, outcome.written, outcome.pending_action.awaits_runtime) == (True, False, True)


@pytest.mark.parametrize(("approved", "written"), [("ab", True), ("a", False)])
def test_a_batch_is_written_if_every_call_is(agent, person, approved, written):
    calls = [
        BatchCall(call_id=name, tool_name="catalog.create", input={"values": {"name": name}}, metadata={"n": name})
        for name in "ab"
    ]
    batch = agent.prepare_batch(calls, write_gate="per-write", conversation_id="c").batch
    assert [action.metadata for action in batch.actions] == [{"n": "a"}, {"n": "b"}]
    assert person.confirm_batch(batch.id, approved_call_ids=list(approved)).written is written


def test_a_call_is_found_by_its_id_with_its_metadata_after_a_revision(agent, person, product):
    metadata = {"run": 9007199254740993}
    asked = reprice(agent, product, 1, conversation_id="c/1", call_id="a&b", metadata=metadata)
    assert agent.find("c/1", "a&b").id == asked.id
    revised = person.revise(asked.id, {"id": product, "patch": {"price": 2}}).pending_action
    found = agent.find("c/1", "a&b")
    assert (found.id, found.call_id, found.metadata, found.origin.kind) == (revised.id, "a&b", metadata, "revise")
    assert (agent.find("c/1", "other"), agent.find("other", "a&b")) == (None, None)


def test_large_metadata_is_refused(agent, product):
    with pytest.raises(CountersignError, match="metadata"):
        reprice(agent, product, 1, metadata={"text": "x" * 5000})


def test_an_expired_function_call_is_refreshed_with_its_preview(connect, hasty_gate):
    agent, person = connect("agent", hasty_gate, agent="assistant"), connect("person", hasty_gate)
    record = RecordChange(record_id="sales", field_diff=[FieldDiff(field="sent", after=1)], record_version="7")
    call = {"conversation_id": "c", "call_id": "1", "preview": Preview(records=[record])}
    asked = agent.prepare("mail.send", {"to": "sales"}, write_gate="per-write", **call).pending_action
    assert agent.wait(asked.id).status == "expired"
    fresh = person.refresh(asked.id).pending_action
    assert (fresh.origin.kind, fresh.records[0].record_version) == ("refresh", "7")
    assert agent.find("c", "1").id == fresh.id


def test_an_undo_needs_its_own_confirm(gate, agent, person, product):
    def price():
        return gate.sql("SELECT price FROM products WHERE id = %s", [product])[0][0]

    action = reprice(agent, product, 1)
    assert person.confirm(action.id).pending_action.undoable
    with pytest.raises(CountersignError, match="forbidden"):
        agent.undo(action.id)
    undo = person.undo(action.id).pending_action
    assert price() == 1
    assert person.confirm(undo.id).written
    assert (price(), person.get(action.id).undo.status) == (10, "confirmed")


def test_a_write_has_a_history_and_domain_events(agent, person, product):
    action = reprice(agent, product, 1)
    assert person.domain_events(action.id).events == []
    person.confirm(action.id)
    history = person.history(action.id)
    assert (history[0].step, history[-1].step) == ("staged", "confirmed")
    [event] = person.domain_events(action.id).events
    assert (event.subject, event.payload["recordId"]) == ("catalog.product.updated", str(product))


def test_a_search_applies_each_condition(agent, person, product):
    written, pending = reprice(agent, product, 1), reprice(agent, product, 2, conversation_id="c")
    person.confirm(written.id)

    def found(**conditions):
        return {action.id for action in person.search(**conditions).actions}

    both, soon = {written.id, pending.id}, datetime.now(timezone.utc) + timedelta(days=2)
    assert found(record_id=str(product), entity_type="catalog.product", user_id="you", until=soon) == both
    assert found(status="confirmed") == found(past=True) == {written.id}
    assert found(conversation_id="c", tool_name="catalog.update", agent_id="assistant") == {pending.id}
    assert found(since=soon.date()) == found(label="teapot") == found(user_id="nobody") == set()
    page = person.search(page_size=1)
    assert (page.total, {page.actions[0].id, *found(page_size=1, page_token=page.next_page_token)}) == (2, both)


def test_a_policy_is_tightened_and_cleared(agent, person, product):
    [before] = person.policies()
    tight = person.set_policy("assistant", "read-only", notes="Stocktaking.", if_revision=before.revision)
    assert (tight.effective, person.get_policy("assistant").override.notes) == ("read-only", "Stocktaking.")
    with pytest.raises(CountersignError):
        reprice(agent, product, 1)
    with pytest.raises(CountersignError, match="stale_version"):
        person.clear_policy("assistant", if_revision=before.revision)
    assert person.clear_policy("assistant").effective == "confirm-required"
    assert reprice(agent, product, 1).status == "pending"
