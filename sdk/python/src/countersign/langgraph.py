"""The gate's tools for LangGraph. A write pauses the graph with `interrupt` until a person has decided.

A resume only makes the tool ask the gate again: its value is never read. The thread and the model's tool call id name
the action, so a replayed node finds the same one, and the gate grants its run once.
"""

import json
import re
import threading
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from langchain_core.tools import BaseTool, ToolException
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from . import _api
from ._client import AsyncClient, Client
from ._connection import Connection
from ._errors import CountersignError, ToolError
from ._io import BlockingIo, run_blocking
from ._models import Action, Prepared, ToolInfo, WriteGate
from ._tool import AsyncTool, Tool
from ._write import Write

__all__ = ["as_tool", "async_hosted_tools", "hosted_tools"]

_Answer = Callable[[dict[str, Any], str | None], Coroutine[Any, Any, str]]

# A `ToolNode` runs its calls in threads, and `interrupt` counts and consumes resume values without a lock.
_interrupting = threading.Lock()


def as_tool(gated: "Tool[...] | AsyncTool[...]") -> BaseTool:
    """A gated function as a tool, described to the model by its signature and its docstring."""
    write = gated._core
    if not write.function:
        raise TypeError(f"{write.name} is not a gated function; get it from `hosted_tools`")
    description = write.function.description or write.name
    return _tool(write.gate, write.name, description, write.function.input_schema(), partial(_write, write))


def hosted_tools(client: Client, *, write_gate: WriteGate) -> list[BaseTool]:
    """Each of the agent's tools that the gate runs itself."""
    return _hosted(client._core, client.tools(), write_gate)


async def async_hosted_tools(client: AsyncClient, *, write_gate: WriteGate) -> list[BaseTool]:
    """`hosted_tools` for an `AsyncClient`."""
    return _hosted(client._core, await client.tools(), write_gate)


def _hosted(gate: Connection, listed: Iterable[ToolInfo], write_gate: WriteGate) -> list[BaseTool]:
    tools: dict[str, BaseTool] = {}
    for info in listed:
        if info.runs_in_runtime:
            continue
        answer: _Answer = partial(_read, gate, info.name)
        if info.tier != "read":
            answer = partial(_write, Write(gate, info.name, write_gate))
        tool = _tool(gate, info.name, info.description, info.input_schema, answer)
        if tools.setdefault(tool.name, tool) is not tool:
            raise ValueError(f"{info.name} and another tool would both be called {tool.name}; rename one")
    return list(tools.values())


def _tool(gate: Connection, name: str, description: str, schema: dict[str, Any], answer: _Answer) -> BaseTool:
    kind = _BlockingTool if isinstance(gate.io, BlockingIo) else _AsyncTool
    # Model providers accept no dots in a tool's name, and at most 64 characters.
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]
    return kind(name=name, description=description, args_schema=schema, answer=answer, handle_tool_error=True)


class _GateTool(BaseTool):
    answer: _Answer

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> tuple[Any, dict[str, Any]]:
        # LangChain hands over the call's id only through a pydantic schema, and the gate's schemas are JSON.
        return (tool_input, tool_call_id), {}


class _BlockingTool(_GateTool):
    def _run(self, input: dict[str, Any], call_id: str | None) -> str:
        return run_blocking(self.answer(input, call_id))


class _AsyncTool(_GateTool):
    def _run(self, input: dict[str, Any], call_id: str | None) -> str:
        raise TypeError(f"{self.name} belongs to an AsyncClient: run the graph with `ainvoke` or `astream`")

    async def _arun(self, input: dict[str, Any], call_id: str | None) -> str:
        return await self.answer(input, call_id)


async def _read(gate: Connection, name: str, input: dict[str, Any], _call_id: str | None) -> str:
    try:
        return json.dumps(await _api.read(gate, name, input), ensure_ascii=False)
    except CountersignError as error:
        raise _for_model(error) from None


async def _write(write: Write, input: dict[str, Any], call_id: str | None) -> str:
    thread_id = get_config().get("configurable", {}).get("thread_id")
    if thread_id is None or not call_id:
        raise ValueError(f"{write.name} needs a model's tool call, and a graph with a checkpointer and a thread_id")
    try:
        prepared = await write.prepare(input, conversation_id=str(thread_id), call_id=call_id)
    except CountersignError as error:
        raise _for_model(error) from None
    except ToolError as error:
        raise ToolException(f"Nothing was staged or written ({error.code}): {error.message}") from None

    outcome = await write.finish(prepared.pending_action.id, timeout=0)
    while outcome.status == "pending":
        # This returns once for each resume so far, and then pauses the graph.
        _pause(prepared, outcome.pending_action)
    if prepared.collapsed:
        # Left unread, the resume value would answer the next `interrupt`, which may be someone else's question.
        with suppress(GraphInterrupt):
            _pause(prepared, outcome.pending_action)
    if not outcome.pending_action.has_ended:
        outcome = await write.finish(outcome.pending_action.id)

    if outcome.status != "confirmed":
        raise ToolException(outcome.model_message)
    if outcome.output is None:
        return outcome.model_message
    return f"{outcome.model_message}\nResult: {json.dumps(outcome.output, ensure_ascii=False)}"


def _pause(prepared: Prepared, action: Action) -> None:
    question = {
        "type": "countersign.approval",
        "actionId": action.id,
        "toolName": action.tool_name,
        "approvalUrl": action.approval_url,
        "uiPart": prepared.ui_part,
    }
    with _interrupting:
        interrupt(question)


def _for_model(error: CountersignError) -> Exception:
    """A refusal is the model's to act on. An outage or a bad token fails the node, which can then be run again."""
    is_ours = error.is_transient or error.code in ("unauthenticated", "internal")
    return error if is_ours else ToolException(error.model_message)
