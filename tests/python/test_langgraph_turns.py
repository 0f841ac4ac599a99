"""LangGraph turns with several writes, and tools that take what the graph injects."""

import asyncio
from dataclasses import dataclass
from typing import Annotated
from uuid import UUID, uuid4

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.types import Command, RetryPolicy
from pydantic import BaseModel, Field

from countersign import AsyncClient, Preview, RecordChange, current_call
from countersign.langgraph import as_tool, cards, gated
from test_langgraph import RESUME, THREAD, ScriptedModel, ask, async_graph, paused_on, tool_calls, tool_messages

NAMES = {"refund": "billing.refund"}
TWO = [("refund", {"order": "A"}), ("refund", {"order": "B"})]


@dataclass
class Context:
    shop: str


@pytest.fixture
def runs():
    return []


@pytest.fixture
def refund(runs):
    def refund(order: str) -> str:
        """Pay an order back."""
        runs.append(order)
        return f"refunded {order}"

    return refund


def graph_of(node):
    return StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile(InMemorySaver())


def agent_of(tools, **options):
    return create_agent(ScriptedModel(), tools, checkpointer=InMemorySaver(), **options)


def said(*calls):
    return {"messages": [AIMessage("", tool_calls=tool_calls(*calls))]}


@pytest.fixture(params=["create_agent", "ToolNode"])
def start(request):
    """Gives a graph with these tools, and its state after a turn with these calls."""

    def start(tools, *calls):
        graph, input = (graph_of(ToolNode(tools)), said) if request.param == "ToolNode" else (agent_of(tools), ask)
        return graph, graph.invoke(input(*calls), THREAD)

    return start


def approve(person, state):
    [pause] = state["__interrupt__"]
    if batch_id := pause.value["batchId"]:
        calls = [action.call_id for action in person.get_batch(batch_id).actions]
        person.confirm_batch(batch_id, approved_call_ids=calls, wait_seconds=0)
    else:
        person.confirm(pause.value["actionId"], wait_seconds=0)


def statuses(state):
    return [message.status for message in tool_messages(state)]


@pytest.mark.parametrize("by_id", [False, True])
def test_two_calls_are_one_question_and_one_resume(agent, person, refund, runs, start, by_id):
    graph, state = start(gated(agent, [refund], write_gate="per-write", names=NAMES), *TWO)
    state = graph.invoke(RESUME, THREAD)
    assert state["__interrupt__"][0].value["uiPart"]["props"]["batchId"] == person.actions().actions[0].batch_id
    approve(person, state)
    resume = Command(resume={state["__interrupt__"][0].id: True}) if by_id else RESUME
    assert (statuses(graph.invoke(resume, THREAD)), runs) == (["success"] * 2, ["A", "B"])


@pytest.mark.parametrize("denial", [False, {"decisions": [{"type": "reject"}]}])
def test_a_denial_cancels_both(agent, person, refund, runs, start, denial):
    graph, _ = start(gated(agent, [refund], write_gate="per-write", names=NAMES), *TWO)
    assert (statuses(graph.invoke(Command(resume=denial), THREAD)), runs) == (["error"] * 2, [])
    assert [action.status for action in person.actions().actions] == ["cancelled"] * 2


def test_a_plain_resume_serves_two_calls_that_are_decided_apart(agent, person, refund, runs):
    graph = agent_of([as_tool(agent.gated("billing.refund", write_gate="per-write")(refund))])
    first, second = paused_on(graph.invoke(ask(*[("billing_refund", args) for _, args in TWO]), THREAD))
    assert set(paused_on(graph.invoke(RESUME, THREAD))) == {first, second}
    person.confirm(first, wait_seconds=0)
    assert (paused_on(graph.invoke(RESUME, THREAD)), len(runs)) == ([second], 1)
    person.confirm(second, wait_seconds=0)
    assert (statuses(graph.invoke(RESUME, THREAD)), sorted(runs)) == (["success"] * 2, ["A", "B"])


def test_a_turn_that_has_a_tool_from_gated_is_one_batch(agent, person, refund, runs, start):
    mail = as_tool(agent.gated("mail.send", write_gate="per-write")(lambda to: runs.append(to)))
    tools = [mail, *gated(agent, [refund], write_gate="per-write", names=NAMES)]
    graph, state = start(tools, ("mail_send", {"to": "sales"}), TWO[0])
    approve(person, state)
    assert (statuses(graph.invoke(RESUME, THREAD)), runs) == (["success"] * 2, ["sales", "A"])


@pytest.mark.parametrize("through", ["gated", "as_tool"])
def test_a_function_gets_the_runtime_its_tenant_and_its_versions(agent, person, tenant, runs, through):
    def refund(order: str, runtime: ToolRuntime[Context]):
        """Pay an order back."""
        call = current_call()
        runs.append((runtime.context.shop, runtime.tool_call_id, call.tenant_id, call.user_id, call.versions))

    def preview(order):
        return Preview(records=[RecordChange(record_id=order, record_version=current_call().tenant_id)])

    if through == "gated":
        [made] = gated(agent, [refund], write_gate="per-write", names=NAMES, previews={"refund": preview})
    else:
        made = as_tool(agent.gated("billing.refund", write_gate="per-write", preview=preview)(refund))
    assert list(made.args) == ["order"]
    graph = agent_of([made], context_schema=Context)
    approve(person, graph.invoke(ask((made.name, {"order": "A"})), THREAD, context=Context("north")))
    assert statuses(graph.invoke(RESUME, THREAD, context=Context("north"))) == ["success"]
    assert runs == [("north", "call_0", tenant, "you", {"A": tenant})]


def test_a_function_that_takes_the_runtime_stays_unclaimed_outside_a_graph(agent, person):
    @agent.gated("billing.refund", write_gate="per-write")
    def refund(order: str, runtime: ToolRuntime): ...

    action = person.confirm(refund.prepare({"order": "A"}).pending_action.id, wait_seconds=0).pending_action
    with pytest.raises(TypeError, match="context"):
        refund.finish(action.id)
    with pytest.raises(ValueError, match="worker"):
        agent.worker([refund])
    assert agent.get(action.id).claimable


@async_graph
def test_an_async_tool_keeps_its_state_update(gate, agent_token, person):
    class State(MessagesState):
        refunded: str

    @tool
    async def refund(order: str, runtime: ToolRuntime) -> Command:
        """Pay an order back."""
        return Command(update={"refunded": order, "messages": [ToolMessage("done", tool_call_id=runtime.tool_call_id)]})

    async def run():
        async with AsyncClient(gate.url, agent_token) as agent:
            node = ToolNode(gated(agent, [refund], write_gate="per-write", names=NAMES))
            graph = StateGraph(State).add_node(node).add_edge(START, "tools").compile(InMemorySaver())
            approve(person, await graph.ainvoke(said(TWO[0]), THREAD))
            return await graph.ainvoke(RESUME, THREAD)

    state = asyncio.run(run())
    assert (state["refunded"], "approved and written" in tool_messages(state)[0].content) == ("A", True)


def test_a_tools_own_error_handler_does_not_make_a_failure_look_written(agent, person, start):
    @tool
    def refund(order: str):
        """Pay an order back."""
        raise ToolException("the order is closed")

    refund.handle_tool_error = True
    graph, state = start(gated(agent, [refund], write_gate="per-write", names=NAMES), TWO[0])
    approve(person, state)
    assert statuses(graph.invoke(RESUME, THREAD)) == ["error"]
    assert person.actions().actions[0].execution_result.error.message == "the order is closed"


def test_a_previews_tool_exception_is_an_answer_to_the_model(agent, person, refund, start):
    def preview(order):
        raise ToolException("no such order")

    [made] = gated(agent, [refund], write_gate="per-write", names=NAMES, previews={"refund": preview})
    [message] = tool_messages(start([made], (made.name, {"order": "A"}))[1])
    assert "no such order" in message.content
    assert (message.status, person.actions().actions) == ("error", [])


@pytest.mark.parametrize("through", ["gated", "as_tool"])
def test_a_nodes_retry_policy_sees_a_previews_exception(agent, person, refund, runs, through):
    errors = [ConnectionError()]

    def preview(order):
        if errors:
            raise errors.pop()
        return Preview()

    if through == "gated":
        [made] = gated(agent, [refund], write_gate="per-write", names=NAMES, previews={"refund": preview})
    else:
        made = as_tool(agent.gated("billing.refund", write_gate="per-write", preview=preview)(refund))
    builder = StateGraph(MessagesState)
    builder.add_node("tools", ToolNode([made]), retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    graph = builder.add_edge(START, "tools").compile(checkpointer=InMemorySaver())
    call = {"name": made.name, "args": {"order": "A"}, "id": "call_Xq7mPa2v9TbK"}
    approve(person, graph.invoke({"messages": [AIMessage("", tool_calls=[call])]}, THREAD))
    errors += [ConnectionError()] * 2
    assert (statuses(graph.invoke(RESUME, THREAD)), runs, errors) == (["success"], ["A"], [])


def test_a_call_with_a_card_of_its_own_may_have_a_long_id(agent, person, refund, runs):
    graph = graph_of(ToolNode([as_tool(agent.gated("billing.refund", write_gate="per-write")(refund))]))
    call = {"name": "billing_refund", "args": {"order": "A"}, "id": "x" * 600}
    approve(person, graph.invoke({"messages": [AIMessage("", tool_calls=[call])]}, THREAD))
    assert (statuses(graph.invoke(RESUME, THREAD)), runs) == (["success"], ["A"])


def test_the_action_is_found_by_the_models_call_id_with_its_metadata(agent, refund):
    tools = gated(agent, [refund], write_gate="per-write", names=NAMES, metadata=lambda it: {"shop": it.context.shop})
    call = {"id": "call_Xq7mPa2v9TbK", "name": "refund", "args": {"order": "A"}}
    input = {"messages": [{"role": "user", "content": "Please.", "calls": [call]}]}
    state = agent_of(tools, context_schema=Context).invoke(input, THREAD, context=Context("north"))
    action = agent.find("t", call["id"])
    assert ([action.id], action.metadata) == (paused_on(state), {"shop": "north"})


def test_a_counter_is_a_new_call_even_if_the_history_has_lost_the_first(agent, person, refund, runs):
    tools = gated(agent, [refund], write_gate="per-write", names=NAMES)
    for graph in [agent_of(tools), agent_of(tools)]:
        approve(person, graph.invoke(ask(TWO[0]), THREAD))
        graph.invoke(RESUME, THREAD)
    assert runs == ["A", "A"]


def test_a_hand_written_node_asks_call_by_call_and_refuses_a_reused_id(agent, person, refund, runs):
    [made] = gated(agent, [refund], write_gate="per-write", names=NAMES)
    graph = graph_of(lambda state: {"messages": [made.invoke(call) for call in state["messages"][-1].tool_calls]})
    approve(person, graph.invoke(said(*TWO), THREAD))
    approve(person, graph.invoke(RESUME, THREAD))
    assert (statuses(graph.invoke(RESUME, THREAD)), runs) == (["success"] * 2, ["A", "B"])
    assert "call_id_reused" in graph.invoke(said(("refund", {"order": "C"})), THREAD)["messages"][-1].content


def test_a_misspelt_tool_name_is_refused(agent, refund):
    with pytest.raises(ValueError, match="refnud"):
        gated(agent, [refund], write_gate="per-write", previews={"refnud": lambda order: Preview()})


def ask_with_id(call_id, *calls):
    return {"messages": [{"role": "user", "content": "", "calls": [it | {"id": call_id} for it in tool_calls(*calls)]}]}


def test_any_id_with_other_input_is_a_new_call_even_if_the_history_has_lost_the_first(agent, person, refund, runs):
    tools = gated(agent, [refund], write_gate="per-write", names=NAMES)
    for call in TWO:
        graph = agent_of(tools)
        approve(person, graph.invoke(ask_with_id("refund", call), THREAD))
        assert f"refunded {call[1]['order']}" in tool_messages(graph.invoke(RESUME, THREAD))[0].content
    assert runs == ["A", "B"]


def test_twins_with_one_id_are_two_calls(agent, person, refund, runs):
    graph = agent_of(gated(agent, [refund], write_gate="per-write", names=NAMES))
    approve(person, graph.invoke(ask_with_id("call_0", TWO[0], TWO[0]), THREAD))
    assert (statuses(graph.invoke(RESUME, THREAD)), runs) == (["success"] * 2, ["A", "A"])


def test_a_gated_functions_default_factory_is_shown_and_its_replay_is_no_other_call(agent, person, runs):
    class Order(BaseModel):
        reference: UUID = Field(default_factory=uuid4)

    @agent.gated("billing.refund", write_gate="per-write")
    def refund(orders: list[Order]):
        runs.append(str(orders[0].reference))

    graph = agent_of(gated(agent, [refund], write_gate="per-write"))
    approve(person, graph.invoke(ask(("billing_refund", {"orders": [{}]})), THREAD))
    assert statuses(graph.invoke(RESUME, THREAD)) == ["success"]
    assert runs == [action.input["orders"][0]["reference"] for action in person.actions().actions]


@pytest.mark.parametrize("blocked", ["A", "B"])
def test_a_call_that_a_middleware_answers_neither_runs_nor_stays_claimable(agent, person, refund, runs, blocked):
    @wrap_tool_call
    def block(request, handler):
        call = request.tool_call
        return ToolMessage("No.", tool_call_id=call["id"]) if call["args"]["order"] == blocked else handler(request)

    graph = agent_of(gated(agent, [refund], write_gate="per-write", names=NAMES), middleware=[block])
    approve(person, graph.invoke(ask(*TWO), THREAD))
    assert statuses(graph.invoke(RESUME, THREAD)) == ["success"] * 2
    assert runs == [order for order in "AB" if order != blocked]
    assert all(action.has_ended for action in person.actions().actions)


def takes_config(order: str, config: RunnableConfig): ...
def takes_callbacks(order: str, callbacks=None): ...
def takes_call_id(order: str, id: Annotated[str, InjectedToolCallId]): ...
def gives_command(order: str) -> Command[str] | str: ...


@pytest.mark.parametrize("body", [takes_config, takes_callbacks, takes_call_id, gives_command])
def test_a_worker_leaves_a_tool_that_needs_its_graph(agent, refund, body):
    assert agent.worker(gated(agent, [refund], write_gate="per-write"))
    with pytest.raises(ValueError, match="worker"):
        agent.worker(gated(agent, [tool(body, description="Refund.")], write_gate="per-write"))


def test_a_tool_gets_the_graphs_config(agent, person, runs):
    def refund(order: str, config: RunnableConfig):
        """Pay an order back."""
        runs.append(config["configurable"]["account"])

    graph = agent_of(gated(agent, [refund], write_gate="per-write", names=NAMES))
    thread = {"configurable": {"thread_id": "t", "account": "7"}}
    approve(person, graph.invoke(ask(TWO[0]), thread))
    assert (statuses(graph.invoke(RESUME, thread)), runs) == (["success"], ["7"])


def test_cards_come_from_a_result_or_a_saved_state(agent, person, refund, start):
    graph, state = start(gated(agent, [refund], write_gate="per-write", names=NAMES), *TWO)
    [card] = cards(state)
    assert (card.approval_url, cards(graph.get_state(THREAD))) == (person.get_batch(card.batch_id).approval_url, [card])
    approve(person, state)
    assert cards(graph.invoke(RESUME, THREAD)) == []
