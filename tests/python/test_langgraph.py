"""LangGraph agents whose tools are behind the gate."""

import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool
from pydantic import Field

from countersign import AsyncClient
from countersign.langgraph import as_tool, async_hosted_tools, hosted_tools

THREAD = {"configurable": {"thread_id": "t"}}
RESUME = Command(resume=True)

async_graph = pytest.mark.skipif(sys.version_info < (3, 11), reason="LangGraph's interrupt needs 3.11 under asyncio")


class ScriptedModel(BaseChatModel):
    """Makes the calls that the user's message carries, then stops."""

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        calls = messages[-1].additional_kwargs.get("calls", [])
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


def tool_calls(*calls):
    return [{"id": f"call_{number}", "name": name, "args": args} for number, (name, args) in enumerate(calls)]


def ask(*calls):
    return {"messages": [{"role": "user", "content": "Please.", "calls": tool_calls(*calls)}]}


def paused_on(state):
    return [pause.value["actionId"] for pause in state["__interrupt__"]]


def tool_messages(state):
    assert "__interrupt__" not in state
    return [message for message in state["messages"] if isinstance(message, ToolMessage)]


@pytest.fixture
def runs():
    return []


@pytest.fixture
def refund(agent, runs):
    @agent.gated("billing.refund", write_gate="per-write")
    def refund(order: str, amount: int = Field(100, description="In cents.")):
        """Pay an order back."""
        runs.append((order, amount))
        return {"refunded": amount}

    return as_tool(refund)


@pytest.fixture
def graph(agent, refund):
    tools = [refund, *hosted_tools(agent, write_gate="per-write")]
    return create_agent(ScriptedModel(), tools, checkpointer=InMemorySaver())


def test_200_double_resumes_write_200_times(gate, agent, person):
    options = {"autocommit": True, "row_factory": dict_row}
    with ConnectionPool(gate.database_url, kwargs=options, min_size=8) as pool, ThreadPoolExecutor(4) as threads:
        # Both resumes must be inside the tool before either may go on, or the second might find the work done.
        meetings = {}

        @agent.gated("billing.refund", write_gate="per-write", preview=lambda order, amount: meet(order))
        def refund(order: str, amount: int):
            with pool.connection() as connection:
                connection.execute("INSERT INTO refunds VALUES (%s, %s)", [order, amount])

        def meet(order):
            if order in meetings:
                meetings[order].wait(60)

        PostgresSaver(pool).setup()
        first, second = (
            create_agent(ScriptedModel(), [as_tool(refund)], checkpointer=PostgresSaver(pool)) for _ in range(2)
        )

        def resume_twice(order):
            thread = {"configurable": {"thread_id": order}}
            [action_id] = paused_on(first.invoke(ask(("billing_refund", {"order": order, "amount": 5})), thread))
            person.confirm(action_id, wait_seconds=0)
            meetings[order] = threading.Barrier(2)
            with ThreadPoolExecutor(2) as pair:
                states = pair.map(lambda graph: graph.invoke(RESUME, thread), [first, second])
                return [message.status for state in states for message in tool_messages(state)]

        assert list(threads.map(resume_twice, map(str, range(200)))) == [["success", "success"]] * 200
    assert gate.sql("SELECT count(*), count(DISTINCT order_id) FROM refunds") == [(200, 200)]


def test_a_resume_is_never_an_approval(graph, person, runs):
    pending = paused_on(graph.invoke(ask(("billing_refund", {"order": "A"})), THREAD))
    for value in [True, "approve", {"decisions": [{"type": "approve"}]}]:
        assert paused_on(graph.invoke(Command(resume=value), THREAD)) == pending
    assert (runs, len(person.actions().actions)) == ([], 1)

    person.cancel(pending[0], reason="Not this order.")
    [message] = tool_messages(graph.invoke(RESUME, THREAD))
    assert (message.status, runs) == ("error", [])
    assert "Not this order." in message.content


def test_a_revision_runs_and_a_replay_from_an_old_checkpoint_does_not(graph, person, runs):
    [asked] = paused_on(graph.invoke(ask(("billing_refund", {"order": "A"})), THREAD))
    before_the_write = graph.get_state(THREAD).config
    revised = person.revise(asked, {"order": "A", "amount": 80}).pending_action.id
    assert paused_on(graph.invoke(RESUME, THREAD)) == [revised]
    person.confirm(revised, wait_seconds=0)

    for state in [graph.invoke(RESUME, THREAD), graph.invoke(None, before_the_write)]:
        [message] = tool_messages(state)
        assert "from 100 to 80" in message.content
        assert '{"refunded": 80}' in message.content
    assert runs == [("A", 80)]


def test_refusals_go_to_the_model(graph):
    calls = [("billing_refund", {"order": "A", "amount": "lots"}), ("catalog_update", {"id": 0, "patch": {"price": 1}})]
    invalid, missing = tool_messages(graph.invoke(ask(*calls), THREAD))
    assert (invalid.status, missing.status) == ("error", "error")
    assert "/amount" in invalid.content
    assert "record_not_found" in missing.content


def test_the_model_sees_the_functions_signature(refund):
    assert list(refund.get_input_jsonschema()["properties"]) == ["order", "amount"]
    shown = convert_to_openai_tool(refund)["function"]
    assert (shown["name"], shown["description"]) == ("billing_refund", "Pay an order back.")
    assert shown["parameters"]["properties"] == {
        "order": {"type": "string"},
        "amount": {"type": "integer", "default": 100, "description": "In cents."},
    }


@async_graph
def test_a_blocking_tool_works_in_an_async_graph(graph, person, runs):
    state = asyncio.run(graph.ainvoke(ask(("billing_refund", {"order": "A"})), THREAD))
    person.confirm(*paused_on(state), wait_seconds=0)
    [message] = tool_messages(asyncio.run(graph.ainvoke(RESUME, THREAD)))
    assert (message.status, runs) == ("success", [("A", 100)])


def test_calls_in_one_tool_node_are_decided_apart(refund, person, runs):
    graph = StateGraph(MessagesState).add_node("tools", ToolNode([refund])).add_edge(START, "tools")
    graph = graph.compile(InMemorySaver())
    calls = tool_calls(*[("billing_refund", {"order": order}) for order in "AB"])
    state = graph.invoke({"messages": [AIMessage("", tool_calls=calls)]}, THREAD)
    person.confirm(*paused_on(state), wait_seconds=0)
    person.cancel(*paused_on(graph.invoke(RESUME, THREAD)))
    assert [message.status for message in tool_messages(graph.invoke(RESUME, THREAD))] == ["success", "error"]
    assert runs == [("A", 100)]


def test_the_resume_value_does_not_answer_a_later_question(refund, person):
    def refund_then_ask(state):
        refund.invoke({"type": "tool_call", **tool_calls(("billing_refund", {"order": "A"}))[0]})
        interrupt("Close the account too?")

    graph = StateGraph(MessagesState).add_node(refund_then_ask).add_edge(START, "refund_then_ask")
    graph = graph.compile(InMemorySaver())
    person.confirm(*paused_on(graph.invoke({"messages": []}, THREAD)), wait_seconds=0)
    assert graph.invoke(RESUME, THREAD)["__interrupt__"][0].value == "Close the account too?"


@async_graph
def test_an_async_agent_reads_and_writes(gate, agent_token, person, product, runs):
    async def run():
        async with AsyncClient(gate.url, agent_token) as agent:

            @agent.gated("mail.send", write_gate="per-write")
            async def send(to: str):
                runs.append(to)

            tools = [as_tool(send), *await async_hosted_tools(agent, write_gate="per-write")]
            graph = create_agent(ScriptedModel(), tools, checkpointer=InMemorySaver())
            update = ("catalog_update", {"id": product, "patch": {"name": "Jug"}})
            state = await graph.ainvoke(ask(("catalog_find", {}), update, ("mail_send", {"to": "sales"})), THREAD)
            for action_id in paused_on(state):
                person.confirm(action_id, wait_seconds=0)
            resume = Command(resume={pause.id: True for pause in state["__interrupt__"]})
            return tool_messages(await graph.ainvoke(resume, THREAD))

    messages = asyncio.run(run())
    assert [message.status for message in messages] == ["success"] * 3
    assert "Kettle" in messages[0].content
    assert (runs, gate.sql("SELECT name FROM products WHERE id = %s", [product])) == (["sales"], [("Jug",)])
