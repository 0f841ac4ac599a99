"""What is particular to Pydantic AI. tests/conformance has the scenarios that all adapters share."""

import asyncio
import json

import pytest
from pydantic import BaseModel, field_validator
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRetry, RunContext, Tool, ToolApproved
from pydantic_ai.models.test import TestModel as AnyCallModel

from countersign import AsyncClient, Preview
from countersign.pydantic_ai import cards, gated
from scripted_models import pydantic_model

pytestmark = pytest.mark.anyio


@pytest.fixture
def runs():
    return []


@pytest.fixture
async def support(gate, agent_token, runs):
    def refund(context: RunContext[str], order: str) -> str:
        if order == "closed":
            raise ModelRetry("the order is closed")
        runs.append((context.deps, order))
        return f"refunded {order}"

    def preview(order):
        if order == "unknown":
            raise ModelRetry("there is no such order")
        return Preview()

    async with AsyncClient(gate.url, agent_token) as client:
        names, metadata = {"refund": "billing.refund"}, lambda context: {"shop": context.deps}
        writes = gated(
            client, [refund], write_gate="per-write", names=names, previews={"refund": preview}, metadata=metadata
        )
        yield Agent(pydantic_model(), deps_type=str, capabilities=[writes], output_type=[str, DeferredToolRequests])


async def ask(agent, *orders):
    return await agent.run(json.dumps([["refund", {"order": order}] for order in orders]), deps="north")


async def resume(agent, result, *decisions):
    ids = [call.tool_call_id for call in result.output.approvals]
    results = DeferredToolResults(approvals=dict(zip(ids, decisions, strict=True)))
    return await agent.run(message_history=result.all_messages(), deferred_tool_results=results, deps="north")


async def test_the_approved_input_runs_with_the_runs_context_and_not_the_override(support, person, runs):
    result = await ask(support, "A")
    action = person.find(result.conversation_id, result.output.approvals[0].tool_call_id)
    assert ([card.action_id for card in cards(result.output)], action.metadata) == ([action.id], {"shop": "north"})
    person.confirm(action.id, wait_seconds=0)
    assert "refunded A" in (await resume(support, result, ToolApproved(override_args={"order": "B"}))).output
    assert runs == [("north", "A")]


async def test_a_retry_from_a_preview_tells_the_model_why(support):
    assert "there is no such order" in (await ask(support, "unknown")).output


async def test_a_retry_fails_the_action_and_tells_the_model_why(support, person):
    result = await ask(support, "closed")
    action = person.confirm(cards(result.output)[0].action_id, wait_seconds=0).pending_action
    assert "the order is closed" in (await resume(support, result, True)).output
    assert person.get(action.id).execution_result.error.code == "tool_failed"


@pytest.mark.parametrize(("decisions", "expected"), [((True, False), [("north", "A")]), ((False, True), [])])
async def test_a_denial_stops_an_approved_batch_at_that_call(support, person, runs, decisions, expected):
    result = await ask(support, "A", "B")
    [card] = cards(result.output)
    ids = [call.tool_call_id for call in result.output.approvals]
    person.confirm_batch(card.batch_id, approved_call_ids=ids, wait_seconds=0)
    await resume(support, result, *decisions)
    assert (runs, person.get_batch(card.batch_id).has_ended) == (expected, True)


async def test_a_streamed_run_pauses_and_resumes(support, person, runs):
    async with support.run_stream("Please.", model=AnyCallModel(), deps="north") as stream:
        requests, history = await stream.get_output(), stream.all_messages()
    person.confirm(cards(requests)[0].action_id, wait_seconds=0)
    resumed = {"message_history": history, "deferred_tool_results": requests.build_results(approve_all=True)}
    async with support.run_stream(model=AnyCallModel(), deps="north", **resumed) as stream:
        assert "approved and written" in await stream.get_output()
    assert len(runs) == 1


@pytest.fixture
async def agent_with(gate, agent_token, runs):
    """An agent whose `refund` has these options of `Tool`, and which also has `mail`."""

    async def refund(order: str) -> None:
        if order == "slow":
            await asyncio.Event().wait()
        runs.append(order)

    def mail(to: str) -> None:
        runs.append(to)

    def agent_with(**options):
        names = {"refund": "billing.refund", "mail": "mail.send"}
        writes = gated(client, [Tool(refund, **options), mail], write_gate="per-write", names=names)
        return Agent(pydantic_model(), capabilities=[writes], output_type=[str, DeferredToolRequests])

    async with AsyncClient(gate.url, agent_token) as client:
        yield agent_with


REFUND, MAIL = ["refund", {"order": "A"}], ["mail", {"to": "sales"}]


def refusing(by, is_refused):
    def validate(context, order):
        if is_refused():
            raise ModelRetry("not this order")

    async def prepare(context, definition):
        return None if is_refused() else definition

    return {by: validate if by == "args_validator" else prepare}


@pytest.mark.parametrize("by", ["args_validator", "prepare"])
async def test_a_call_that_the_framework_refuses_is_not_staged(agent_with, person, runs, by):
    support = agent_with(**refusing(by, lambda: True))
    result = await support.run(json.dumps([REFUND, MAIL]))
    [action] = person.actions().actions
    person.confirm(action.id, wait_seconds=0)
    assert "approved and written" in (await resume(support, result, True)).output
    assert runs == ["sales"]


@pytest.mark.parametrize("by", ["args_validator", "prepare"])
@pytest.mark.parametrize("calls", [[REFUND], [REFUND, MAIL]])
async def test_one_that_it_refuses_on_the_resume_is_declined(agent_with, person, runs, by, calls):
    is_refused = False
    support = agent_with(**refusing(by, lambda: is_refused))
    result = await support.run(json.dumps(calls))
    [card] = cards(result.output)
    if card.batch_id:
        ids = [call.tool_call_id for call in result.output.approvals]
        person.confirm_batch(card.batch_id, approved_call_ids=ids, wait_seconds=0)
    else:
        person.confirm(card.action_id, wait_seconds=0)
    is_refused = True
    await resume(support, result, *[True] * len(calls))
    assert (person.get(card.action_id).execution_result.error.code, runs) == ("declined", [])


async def test_a_history_with_other_arguments_is_not_told_of_the_first_calls_write(support, person, runs):
    result = await ask(support, "A")
    person.confirm(cards(result.output)[0].action_id, wait_seconds=0)
    await resume(support, result, True)
    result.response.tool_calls[0].args = {"order": "B"}
    assert "call_id_reused" in (await resume(support, result, True)).output
    assert runs == [("north", "A")]


async def test_a_tools_timeout_stops_its_body(agent_with, person):
    support = agent_with(timeout=0.1)
    result = await ask(support, "slow")
    person.confirm(cards(result.output)[0].action_id, wait_seconds=0)
    assert "outcome_unknown" in (await resume(support, result, True)).output


class Patch(BaseModel):
    amount: int
    note: str | None = None

    @field_validator("amount")
    @classmethod
    def is_within_the_limit(cls, amount, info):
        if amount > info.context["limit"]:
            raise ValueError("it is over the limit")
        return amount


@pytest.mark.parametrize(("revised", "expected"), [(40, [{"amount": 40}]), (60, [])])
async def test_a_model_argument_keeps_its_unset_fields_and_its_validation_context(
    gate, agent_token, person, runs, revised, expected
):
    def refund(patch: Patch) -> None:
        runs.append(patch.model_dump(exclude_unset=True))

    async with AsyncClient(gate.url, agent_token) as client:
        writes = gated(client, [refund], write_gate="per-write", names={"refund": "billing.refund"})
        options = {"output_type": [str, DeferredToolRequests], "validation_context": {"limit": 50}}
        support = Agent(pydantic_model(), capabilities=[writes], **options)
        result = await support.run(json.dumps([["refund", {"amount": 30}]]))
        action = person.get(cards(result.output)[0].action_id)
        assert action.input == {"amount": 30}
        person.confirm(person.revise(action.id, {"amount": revised}).pending_action.id, wait_seconds=0)
        assert ("over the limit" in (await resume(support, result, True)).output) == (not expected)
    assert runs == expected
