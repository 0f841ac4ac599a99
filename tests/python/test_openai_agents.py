"""What is particular to the OpenAI Agents SDK. tests/conformance has the scenarios that all adapters share."""

import asyncio
import json

import pytest
from agents import (
    Agent,
    FunctionTool,
    ModelBehaviorError,
    RunContextWrapper,
    Runner,
    RunState,
    SQLiteSession,
    function_tool,
)

from countersign import AsyncClient
from countersign.openai_agents import cards, gated
from scripted_models import OpenAIModel

pytestmark = pytest.mark.anyio

REFUND, MAIL = ["refund", {"order": "A"}], ["mail", {"to": "sales"}]


@pytest.fixture
def runs():
    return []


@pytest.fixture
async def support(gate, agent_token, runs):
    @function_tool
    def refund(context: RunContextWrapper[dict], order: str) -> str:
        runs.append((context.context["chat"], order))
        return f"refunded {order}"

    @function_tool
    async def mail(to: str) -> None:
        runs.append(to)

    async with AsyncClient(gate.url, agent_token) as client:
        yield gated(
            client,
            Agent(name="Support", model=OpenAIModel(), handoffs=[Agent(name="Sales", model=OpenAIModel())]),
            [refund, mail],
            write_gate="per-write",
            conversation_id=lambda context: context["chat"],
            names={"refund": "billing.refund", "mail": "mail.send"},
            metadata=lambda context: context,
        )


async def ask(agent, *calls, history=()):
    return await Runner.run(agent, [*history, {"role": "user", "content": json.dumps(calls)}], context={"chat": "c"})


def approved(result):
    state = result.to_state()
    for call in result.interruptions:
        state.approve(call)
    return state


async def test_a_state_without_an_answer_stays_paused_and_the_tool_gets_the_context(support, person, runs):
    first = await ask(support, REFUND)
    action = person.find("c", first.interruptions[0].call_id)
    assert action.metadata == {"chat": "c"}
    again = await Runner.run(support, await RunState.from_string(support, first.to_state().to_string()))
    assert [card.action_id for card in await cards(again)] == [action.id]

    person.confirm(action.id, wait_seconds=0)
    assert "refunded A" in (await Runner.run(support, approved(again))).final_output
    assert runs == [("c", "A")]


async def test_a_streamed_run_pauses_on_one_card(support, person, runs):
    async def stream(input, **options):
        result = Runner.run_streamed(support, input, **options)
        async for _ in result.stream_events():
            pass
        return result

    result = await stream(json.dumps([REFUND, MAIL]), context={"chat": "c"})
    [card] = await cards(result)
    person.confirm_batch(card.batch_id, approved_call_ids=[it.call_id for it in result.interruptions], wait_seconds=0)
    assert "refunded A" in (await stream(approved(result))).final_output
    assert runs == [("c", "A"), "sales"]


async def test_always_reject_touches_neither_earlier_calls_nor_other_tools(support, person, runs):
    earlier = await ask(support, ["mail", {"to": "first"}])
    person.confirm((await cards(earlier))[0].action_id, wait_seconds=0)
    earlier = await Runner.run(support, approved(earlier))

    result = await ask(support, REFUND, ["refund", {"order": "B"}], MAIL, history=earlier.to_input_list())
    [card] = await cards(result)
    person.confirm_batch(card.batch_id, approved_call_ids=[it.call_id for it in result.interruptions], wait_seconds=0)
    state = result.to_state()
    for call in result.interruptions[:2]:
        state.approve(call)
    state.reject(result.interruptions[2], always_reject=True)
    assert "too late" not in (await Runner.run(support, state)).final_output
    assert runs == ["first", ("c", "A"), ("c", "B")]
    assert person.get_batch(card.batch_id).actions[2].execution_result.error.code == "declined"


@pytest.mark.parametrize("ending", ["handoff", "stop_on_first_tool"])
async def test_a_denial_reaches_the_gate_when_the_model_is_not_asked_again(support, person, runs, ending):
    if ending == "handoff":
        result = await ask(support, REFUND, ["transfer_to_sales", {}])
    else:
        support.tool_use_behavior = ending
        result = await ask(support, REFUND)
    state = result.to_state()
    state.reject(result.interruptions[0])
    await Runner.run(support, state)
    assert ([action.status for action in person.actions().actions], runs) == (["cancelled"], [])


async def test_arguments_that_do_not_fit_go_back_to_the_model(support, person):
    assert "/order" in (await ask(support, ["refund", {"order": 1}], MAIL)).final_output
    assert person.actions().actions == []


@pytest.mark.parametrize("text", ['{"order": "A', "[]", ""])
async def test_arguments_that_are_no_json_object_go_back_to_the_model(support, person, text):
    class Garbling(OpenAIModel):
        def _output(self, input):
            output = super()._output(input)
            return [it.model_copy(update={"arguments": text}) if it.type == "function_call" else it for it in output]

    support.model = Garbling()
    assert "invalid_input" in (await ask(support, REFUND)).final_output
    assert person.actions().actions == []


@pytest.mark.parametrize("always", [False, True])
@pytest.mark.parametrize("is_saved", [False, True])
async def test_a_run_that_is_resumed_on_a_revision_pauses_for_it(support, person, runs, always, is_saved):
    result = await ask(support, REFUND)
    revised = person.revise((await cards(result))[0].action_id, {"order": "B"}).pending_action
    state = result.to_state()
    state.approve(result.interruptions[0], always_approve=always)
    result = await Runner.run(support, await RunState.from_string(support, state.to_string()) if is_saved else state)
    assert [card.action_id for card in await cards(result)] == [revised.id]

    person.confirm(revised.id, wait_seconds=0)
    assert "refunded B" in (await Runner.run(support, approved(result))).final_output
    assert runs == [("c", "B")]


@pytest.fixture
async def agent_with(gate, agent_token):
    async with AsyncClient(gate.url, agent_token) as client:
        options = {"write_gate": "per-write", "conversation_id": lambda _: "c", "names": {"refund": "billing.refund"}}
        yield lambda refund: gated(client, Agent(name="Support", model=OpenAIModel()), [refund], **options)


async def test_a_tool_that_was_made_by_hand_gets_the_approved_text(agent_with, person, runs):
    async def invoke(context, arguments):
        runs.append(json.loads(arguments))

    schema = {"type": "object", "properties": {"order": {"type": "string"}}}
    support = agent_with(FunctionTool("refund", "Refund.", schema, invoke))
    result = await ask(support, REFUND)
    revised = person.revise((await cards(result))[0].action_id, {"order": "B"}).pending_action
    person.confirm(revised.id, wait_seconds=0)
    await Runner.run(support, approved(result))
    assert runs == [{"order": "B"}]


async def test_a_late_denial_is_corrected_in_the_saved_history(agent_with, agent, person):
    def refund(order: str) -> str:
        return f"refunded {order}"

    support, session = agent_with(function_tool(refund)), SQLiteSession("c")
    result = await Runner.run(support, json.dumps([REFUND]), session=session)
    action = person.confirm((await cards(result))[0].action_id, wait_seconds=0).pending_action
    agent.gated("billing.refund", write_gate="per-write")(refund).finish(action.id)
    state = await RunState.from_string(support, result.to_state().to_string())
    state.reject(state.get_interruptions()[0], rejection_message="No.")
    result = await Runner.run(support, state, session=session)
    for history in [result.to_input_list(), await session.get_items()]:
        [told] = [item["output"] for item in history if item.get("type") == "function_call_output"]
        assert ("too late" in told, "refunded A" in told) == (True, True)


@pytest.mark.parametrize("approves", [True, False])
async def test_after_always_approve_a_call_pauses_and_after_always_reject_none_is_staged(support, person, approves):
    class Twice(OpenAIModel):
        def _output(self, input):
            is_second = sum(item.get("type") == "function_call" for item in input) == 1
            return OpenAIModel([["refund", {"order": "B"}]])._output(input[:1]) if is_second else super()._output(input)

    support.model = Twice()
    result = await ask(support, REFUND)
    person.confirm((await cards(result))[0].action_id, wait_seconds=0)
    state = result.to_state()
    if approves:
        state.approve(result.interruptions[0], always_approve=True)
    else:
        state.reject(result.interruptions[0], always_reject=True)
    later = [card.action_id for card in await cards(await Runner.run(support, state))]
    assert later == [action.id for action in person.actions().actions if action.input == {"order": "B"}]
    assert len(later) == approves


async def test_a_denial_lets_an_approved_batch_end_at_once(support, person, runs):
    result = await ask(support, REFUND, MAIL)
    [card] = await cards(result)
    person.confirm_batch(card.batch_id, approved_call_ids=[it.call_id for it in result.interruptions], wait_seconds=0)
    state = result.to_state()
    state.reject(result.interruptions[0])
    state.approve(result.interruptions[1])
    assert "earlier_call_failed" in (await Runner.run(support, state)).final_output
    assert runs == []


@pytest.mark.parametrize("is_enabled", [False, lambda context, agent: False])
async def test_a_disabled_tool_is_not_staged(agent_with, person, is_enabled):
    with pytest.raises(ModelBehaviorError):
        await ask(agent_with(function_tool(lambda order: 1, name_override="refund", is_enabled=is_enabled)), REFUND)
    assert person.actions().actions == []


async def test_a_timeout_counts_the_body_and_not_the_wait_for_the_batch(agent_with, person):
    @function_tool(timeout=0.5)
    async def refund(order: str) -> None:
        if order == "B":
            await asyncio.Event().wait()

    support = agent_with(refund)
    result = await ask(support, *[["refund", {"order": order}] for order in "ABC"])
    [card] = await cards(result)
    person.confirm_batch(card.batch_id, approved_call_ids=[it.call_id for it in result.interruptions], wait_seconds=0)
    told = (await Runner.run(support, approved(result))).final_output
    assert all(text in told for text in ["approved and written", "outcome_unknown", "earlier_call_failed"])


async def test_a_cancelled_run_still_reports_its_write(agent_with, person):
    started, may_end = asyncio.Event(), asyncio.Event()

    @function_tool
    async def refund(order: str) -> str:
        started.set()
        await may_end.wait()
        return f"refunded {order}"

    support = agent_with(refund)
    result = await ask(support, REFUND)
    person.confirm((await cards(result))[0].action_id, wait_seconds=0)
    running = asyncio.create_task(Runner.run(support, approved(result)))
    await started.wait()
    running.cancel()
    await asyncio.wait([running])
    may_end.set()
    assert "refunded A" in (await Runner.run(support, approved(result))).final_output
