"""Functions behind the gate."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import httpx
import pytest

from countersign import (
    AsyncClient,
    BatchCall,
    Binding,
    Client,
    FieldDiff,
    Preview,
    RecordChange,
    ToolError,
    current_call,
    idempotency_key,
)
from dev_gate import wait_for


@pytest.fixture
def runs():
    return []


@pytest.fixture
def gated(agent):
    return lambda function, **options: agent.gated("billing.refund", write_gate="per-write", **options)(function)


@pytest.fixture
def refund(gated, runs):
    @gated
    def refund(order: str, amount: int = 100):
        runs.append((order, amount))
        return {"refunded": amount}

    return refund


def approved(tool, person, **input):
    action = tool.prepare(input).pending_action
    person.confirm(action.id, wait_seconds=0)
    return action.id


def order_preview(order, version):
    diff = FieldDiff(field="state", before="paid", after="refunded")
    return Preview(records=[RecordChange(record_id=order, field_diff=[diff], record_version=version)])


def test_a_call_waits_for_the_person_and_a_repeat_runs_nothing(refund, person, runs):
    with ThreadPoolExecutor() as pool:
        call = pool.submit(refund, "A")
        [action] = wait_for(lambda: person.actions(status="pending").actions)
        runs_before_approval = list(runs)
        assert person.confirm(action.id).status == "confirmed"
    assert action.input == {"order": "A", "amount": 100}
    assert (runs_before_approval, call.result().output) == ([], {"refunded": 100})
    assert "nothing ran again" in refund("A").model_message
    assert runs == [("A", 100)]


def test_a_cancelled_call_never_runs(refund, person, runs):
    action = refund.prepare({"order": "A"}).pending_action
    assert refund.finish(action.id, timeout=0).status == "pending"
    person.cancel(action.id, reason="Paid back in cash.")
    outcome = refund.finish(action.id)
    assert (outcome.status, runs) == ("cancelled", [])
    assert "Paid back in cash." in outcome.model_message


@pytest.mark.parametrize(
    ("revision", "expected_runs", "told"),
    [
        ({"amount": 80}, [("A", 80)], "from 100 to 80"),
        ({"amount": "lots"}, [], "invalid_input"),
        ({"amount": 80, "currency": "EUR"}, [], "invalid_input"),
    ],
)
def test_the_revised_input_runs_if_it_fits(refund, person, runs, revision, expected_runs, told):
    asked = refund.prepare({"order": "A"}).pending_action
    person.confirm(person.revise(asked.id, {"order": "A", **revision}).pending_action.id, wait_seconds=0)
    assert told in refund.finish(asked.id).model_message
    assert runs == expected_runs


def test_eight_finishes_at_once_run_it_once(refund, person, runs):
    action_id = approved(refund, person, order="A")
    with ThreadPoolExecutor(8) as pool:
        outputs = [outcome.output for outcome in pool.map(refund.finish, [action_id] * 8)]
    assert (outputs, runs) == ([{"refunded": 100}] * 8, [("A", 100)])


def test_another_tools_approval_runs_nothing(agent, refund, person, runs):
    mail = agent.write_tool("mail.send", write_gate="per-write")
    with pytest.raises(ValueError, match=r"a call of mail\.send"):
        refund.finish(approved(mail, person, order="A"))
    assert runs == []


@pytest.mark.parametrize("has_versions_function", [True, False])
@pytest.mark.parametrize(("now", "status"), [({"A": "1"}, "confirmed"), ({"A": "2"}, "failed"), ({}, "failed")])
def test_a_changed_or_deleted_record_is_stale(gated, person, runs, has_versions_function, now, status):
    versions = {"A": "1"}

    def preview(order):
        if order not in versions:
            raise ToolError("record_not_found", "no such order")
        return order_preview(order, versions[order])

    options = {"versions": lambda order: versions} if has_versions_function else {}
    refund = gated(lambda order: runs.append(order), preview=preview, **options)
    action_id = approved(refund, person, order="A")
    versions = now
    outcome = refund.finish(action_id)
    assert outcome.status == status
    assert (runs, outcome.error and outcome.error.code) in [(["A"], None), ([], "stale_version")]


@pytest.mark.parametrize(("name", "code"), [("billing.refund", "diff_mismatch"), ("billing.refund_many", None)])
def test_a_record_that_was_not_shown_stops_a_function_unless_it_skips_records(agent, person, name, code):
    orders = ["A"]

    def preview():
        return Preview(records=[RecordChange(record_id=order, record_version="1") for order in orders])

    refund = agent.gated(name, write_gate="per-write", preview=preview)(lambda: None)
    action_id = approved(refund, person)
    orders.append("B")
    error = refund.finish(action_id).error
    assert (error and error.code) == code


@pytest.mark.parametrize(
    ("name", "shown", "expected_runs"),
    [
        ("billing.refund", [], []),
        ("billing.refund", ["other"], []),
        ("billing.refund", ["X"], []),
        ("billing.refund_many", ["X"], []),
        ("billing.refund_many", ["other"], [["other"]]),
    ],
)
def test_a_card_with_no_versioned_record_lets_no_existing_one_be_written(
    agent, person, runs, name, shown, expected_runs
):
    records = [RecordChange(record_id=id) for id in shown]
    decorate = agent.gated(name, write_gate="per-write", preview=lambda: Preview(records=records))
    refund = decorate(lambda: runs.append(list(current_call().record_ids)))
    action_id = approved(refund, person)
    records = [RecordChange(record_id="X", record_version="1")]
    error = refund.finish(action_id).error
    assert (error and error.code, runs) == (None if expected_runs else "diff_mismatch", expected_runs)


def test_a_create_runs_though_its_previews_differ_but_not_once_its_preview_refuses(gated, person, runs):
    def preview(order):
        if runs:
            raise ToolError("taken", "X exists")
        diff = FieldDiff(field="token", after=uuid4().hex)
        return Preview(records=[RecordChange(record_id=id, field_diff=[diff]) for id in ("X", uuid4().hex)])

    create = gated(lambda order: runs.append(order), preview=preview)
    first, second = (approved(create, person, order=order) for order in "AB")
    assert create.finish(first).written
    error = create.finish(second).error
    assert (error and error.code, runs) == ("taken", ["A"])


@pytest.mark.parametrize("checks", [[], ["preview"], ["preview", "versions"]], ids=str)
@pytest.mark.parametrize(
    ("bound", "code", "expected_runs"), [("A", None, ["A"]), (7, "invalid_input", [])], ids=["fits", "doesn't fit"]
)
def test_a_bound_input_is_checked_only_once_it_is_filled_in(agent, person, runs, checks, bound, code, expected_runs):
    first = agent.gated("mail.send", write_gate="plan-reviewed")(lambda: bound)
    options = dict.fromkeys(checks, lambda order: pytest.fail("called before the binding was filled in"))

    @agent.gated("billing.refund", write_gate="plan-reviewed", **options)
    def refund(order: str):
        runs.append(order)

    link = Binding(pointer="/order", from_call_id="a", result_pointer="/output")
    calls = [
        BatchCall(call_id="a", tool_name="mail.send", input={}),
        BatchCall(call_id="b", tool_name="billing.refund", input={"order": None}, bindings=[link]),
    ]
    plan = agent.prepare_batch(calls, write_gate="plan-reviewed", conversation_id="c", title="Refund").batch
    person.confirm_batch(plan.id, approved_call_ids=[], wait_seconds=0)
    first.finish(plan.actions[0].id)
    error = refund.finish(plan.actions[1].id).error
    assert (error and error.code, runs) == (code, expected_runs)


@pytest.mark.parametrize("has_versions_function", [True, False])
def test_a_check_that_raises_leaves_the_action_claimable(gated, person, runs, has_versions_function):
    is_down = False

    def versions(order):
        if is_down:
            raise OSError("the database is down")
        return {order: "1"}

    refund = gated(
        lambda order: runs.append(order),
        preview=lambda order: order_preview(order, versions(order)[order]),
        versions=versions if has_versions_function else None,
    )
    action_id = approved(refund, person, order="A")
    is_down = True
    with pytest.raises(OSError, match="is down"):
        refund.finish(action_id)
    assert (person.get(action_id).claimable, runs) == (True, [])
    is_down = False
    assert (refund.finish(action_id).status, runs) == ("confirmed", ["A"])


def test_closing_waits_for_a_function_whose_caller_was_cancelled(gate, agent_token, person):
    async def run():
        started, may_end = asyncio.Event(), asyncio.Event()
        async with AsyncClient(gate.url, agent_token) as agent:

            @agent.gated("billing.refund", write_gate="per-write")
            async def refund():
                started.set()
                await may_end.wait()

            action = person.confirm((await refund.prepare({})).pending_action.id, wait_seconds=0).pending_action
            finishing = asyncio.create_task(refund.finish(action.id))
            await started.wait()
            finishing.cancel()
            await asyncio.wait([finishing])
            may_end.set()
        return action.id

    assert person.get(asyncio.run(run())).status == "confirmed"


def test_a_replay_survives_a_preview_that_its_own_write_broke(gated, person):
    orders = {"A": "1"}
    refund = gated(lambda order: orders.pop(order), preview=lambda order: order_preview(order, orders[order]))
    action = refund.prepare({"order": "A"}, conversation_id="c", call_id="1").pending_action
    person.confirm(action.id, wait_seconds=0)
    refund.finish(action.id)
    assert refund.prepare({"order": "A"}, conversation_id="c", call_id="1").pending_action.status == "confirmed"
    with pytest.raises(KeyError):
        refund.prepare({"order": "A"}, conversation_id="c", call_id="2")


@pytest.mark.parametrize(
    ("error", "code"), [(ToolError("closed", "bad \ud800\0 text"), "closed"), (OSError("s3cret"), "outcome_unknown")]
)
def test_a_failure_is_reported_and_not_tried_again(gated, person, runs, error, code):
    @gated
    def refund():
        runs.append("ran")
        raise error

    action_id = approved(refund, person)
    outcomes = [refund.finish(action_id), refund.finish(action_id)]
    assert ([outcome.error.code for outcome in outcomes], runs) == ([code, code], ["ran"])
    assert "s3cret" not in outcomes[0].model_message


@pytest.mark.parametrize(
    "output", [None, object(), {"a": float("nan")}, "\ud800", "\0", b"\xff", 10**30], ids=lambda it: type(it).__name__
)
def test_no_output_keeps_a_write_from_being_confirmed(gated, person, output):
    refund = gated(lambda: output)
    assert refund.finish(approved(refund, person)).status == "confirmed"


def test_lost_replies_to_the_claim_and_the_report_cause_no_second_run(gate, agent_token, person, runs):
    to_lose = {"claim", "report"}

    def lose_once(response):
        if (step := response.url.path.rpartition("/")[2]) in to_lose:
            to_lose.remove(step)
            raise httpx.ReadError("lost")

    with Client(gate.url, agent_token, http=httpx.Client(event_hooks={"response": [lose_once]})) as agent:
        refund = agent.gated("billing.refund", write_gate="per-write")(lambda: runs.append("ran"))
        assert refund.finish(approved(refund, person)).status == "confirmed"
    assert (runs, to_lose) == (["ran"], set())


def test_functions_that_would_not_really_run_are_refused(gated):
    async def coroutine():
        return 1

    def generator():
        yield 1

    for function in [coroutine, generator, lambda *orders: orders]:
        with pytest.raises(TypeError):
            gated(function)


class TestWithAShortLease:
    # Renewals come three to a lease, so the fifth is well past the first lease's end.
    RENEWALS = 5

    @pytest.fixture
    def gate(self, tight_gate):
        return tight_gate

    @pytest.fixture
    def renewals(self):
        return threading.Semaphore(0)

    def outlast_the_lease(self, renewals):
        return all(renewals.acquire(timeout=10) for _ in range(self.RENEWALS))

    def test_a_slow_function_keeps_its_claim(self, gate, agent_token, person, renewals):
        def count(response):
            if response.status_code == 204:
                renewals.release()

        with Client(gate.url, agent_token, http=httpx.Client(event_hooks={"response": [count]})) as agent:
            refund = agent.gated("billing.refund", write_gate="per-write")(lambda: self.outlast_the_lease(renewals))
            assert refund.finish(approved(refund, person)).output is True

    @pytest.mark.parametrize("blocks", [True, False])
    def test_so_does_one_under_asyncio(self, gate, agent_token, person, renewals, blocks):
        async def count(response):
            if response.status_code == 204:
                renewals.release()

        def blocking(order):
            return self.outlast_the_lease(renewals) and idempotency_key()

        async def awaiting(order):
            return await asyncio.to_thread(blocking, order)

        async def preview(order):
            return order_preview(order, "1")

        async def run():
            # Each request needs the loop's pool to look the host up, so a plain function must leave that free.
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1 if blocks else 2))
            http = httpx.AsyncClient(event_hooks={"response": [count]}, headers={"Connection": "close"})
            async with AsyncClient(gate.url.replace("127.0.0.1", "localhost"), agent_token, http=http) as agent:
                decorate = agent.gated("billing.refund", write_gate="per-write", preview=preview)
                refund = decorate(blocking if blocks else awaiting)
                action = (await refund.prepare({"order": "A"})).pending_action
                person.confirm(action.id, wait_seconds=0)
                assert (await refund.finish(action.id)).output == action.id

        asyncio.run(run())

    def test_so_does_one_that_blocks_the_event_loop(self, gate, agent_token, person, renewals, monkeypatch):
        send = httpx.Client.send

        def counted(client, request, **options):
            response = send(client, request, **options)
            if response.status_code == 204:
                renewals.release()
            return response

        async def blocks():
            return self.outlast_the_lease(renewals)

        async def run():
            async with AsyncClient(gate.url, agent_token) as agent:
                refund = agent.gated("billing.refund", write_gate="per-write")(blocks)
                action = person.confirm((await refund.prepare({})).pending_action.id, wait_seconds=0).pending_action
                return await refund.finish(action.id)

        monkeypatch.setattr(httpx.Client, "send", counted)
        assert asyncio.run(run()).output is True

    def test_a_run_that_dies_ends_in_doubt_and_is_not_tried_again(self, gated, person, runs):
        @gated
        def refund():
            runs.append("ran")
            raise SystemExit

        action_id = approved(refund, person)
        with pytest.raises(SystemExit):
            refund.finish(action_id)
        assert (refund.finish(action_id).error.code, runs) == ("outcome_unknown", ["ran"])

    def test_an_output_too_large_to_send_still_confirms(self, gated, person):
        refund = gated(lambda: "x" * 20_000)
        assert "too large" in refund.finish(approved(refund, person)).output


@pytest.fixture(scope="module")
def tight_gate(start_gate, shop):
    return start_gate(shop["config"] + "[timing]\nlease_seconds = 2\n[limits]\nrequest_bytes = 10000", sql=shop["sql"])
