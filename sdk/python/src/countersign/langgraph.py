"""The gate for LangGraph. A turn's writes pause the graph with one `interrupt` until a person has decided.

A resume makes the tools ask the gate again. Its value can deny the turn, but never approve it. The thread and the
model's tool call id name the action, so a replayed node finds the same one, and the gate grants its run once.
"""

import hashlib
import re
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, ToolException
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Interrupt, interrupt
from pydantic import BaseModel, ConfigDict, SkipValidation

from . import _turn
from ._client import AsyncClient, Client
from ._errors import CountersignError, ToolError
from ._function import PreviewFunction, VersionsFunction
from ._io import BlockingIo, run_blocking
from ._langchain_function import LangChainFunction, Run
from ._meeting import Meetings
from ._models import Card, ToolInfo, WriteGate
from ._tool import AsyncTool, Tool
from ._toolbox import Offer, offer_of, offers
from ._turn import Answer, ModelCall, Turn
from ._write import Write

__all__ = ["as_tool", "async_hosted_tools", "gated", "hosted_tools"]

_Metadata = Callable[[ToolRuntime[Any, Any]], Mapping[str, Any]]

# Such as `call_0` or `functions.refund:0`.
_COUNTER = re.compile(r"(^|[\W_]|^call)\d{1,6}$")

# A `ToolNode` runs its calls in threads, and `interrupt` counts and consumes resume values without a lock.
_interrupting = threading.Lock()


def gated(
    client: Client | AsyncClient,
    tools: "Iterable[BaseTool | Callable[..., Any] | ToolInfo]",
    *,
    write_gate: WriteGate,
    names: Mapping[str, str] | None = None,
    previews: Mapping[str, PreviewFunction] | None = None,
    versions: Mapping[str, VersionsFunction] | None = None,
    metadata: _Metadata | None = None,
) -> list[BaseTool]:
    """Puts each tool behind the gate: LangChain's, gated functions, and the gate's own from `client.tools()`.

    `names`, `previews` and `versions` are by tool name. `names` gives the gate's name for a tool, where that differs.
    """
    wrap = partial(LangChainFunction, is_blocking=isinstance(client, Client))
    return [
        _tool(offer, metadata) for offer in offers(client._core, tools, wrap, write_gate, names, previews, versions)
    ]


def as_tool(gated: "Tool[...] | AsyncTool[...]") -> BaseTool:
    """A gated function as a tool. Unlike with `gated`, each call has its own card, and no resume value is read."""
    return _tool(offer_of(gated._core), None, is_apart=True)


def hosted_tools(client: Client, *, write_gate: WriteGate) -> list[BaseTool]:
    """Each of the agent's tools that the gate runs itself. As with `as_tool`, each call has its own card."""
    return _hosted(client, client.tools(), write_gate)


async def async_hosted_tools(client: AsyncClient, *, write_gate: WriteGate) -> list[BaseTool]:
    """`hosted_tools` for an `AsyncClient`."""
    return _hosted(client, await client.tools(), write_gate)


def _hosted(client: Client | AsyncClient, listed: list[ToolInfo], write_gate: WriteGate) -> list[BaseTool]:
    wrap = partial(LangChainFunction, is_blocking=isinstance(client, Client))
    return [_tool(offer, None, is_apart=True) for offer in offers(client._core, listed, wrap, write_gate)]


def _tool(offer: Offer, metadata: _Metadata | None, *, is_apart: bool = False) -> BaseTool:
    kind = _BlockingTool if isinstance(offer.gate.io, BlockingIo) else _AsyncTool
    kept = {
        name: getattr(offer.original, name)
        for name in ("return_direct", "tags", "metadata", "extras")
        if hasattr(offer.original, name)
    }
    return kind(
        name=offer.name,
        description=offer.description,
        args_schema=offer.schema,
        handle_tool_error=True,
        offer=offer,
        call_metadata=metadata,
        is_apart=is_apart,
        **kept,
    )


class _Injected(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    countersign_runtime: ToolRuntime


class _GateTool(BaseTool):
    offer: SkipValidation[Offer]
    call_metadata: SkipValidation[_Metadata | None]
    is_apart: bool

    @property
    def _core(self) -> Write | None:
        return self.offer.write

    def get_input_schema(self, config: Any = None) -> type[BaseModel]:
        # This is where a `ToolNode` looks for what to inject. The model is shown `args_schema`.
        return _Injected

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> tuple[Any, dict[str, Any]]:
        # LangChain hands over the call's id only through a pydantic schema, and the gate's schemas are JSON.
        return (tool_input, tool_call_id), {}

    def _filter_injected_args(self, tool_input: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in tool_input.items() if name != "countersign_runtime"}

    async def _answer(self, input: dict[str, Any], call_id: str | None) -> Any:
        runtime, input = input.get("countersign_runtime"), self._filter_injected_args(input)
        if self.offer.write is None:
            return _told(await _turn.read(self.offer, input))
        thread_id = get_config().get("configurable", {}).get("thread_id")
        if thread_id is None or not call_id:
            raise ValueError(f"{self.name} needs a model's tool call, and a graph with a checkpointer and a thread_id")
        run = Run(runtime if isinstance(runtime, ToolRuntime) else None, call_id)
        metadata = self.call_metadata(run.runtime) if self.call_metadata and run.runtime else None
        turn = Turn(self.offer.gate, str(thread_id), [ModelCall(call_id, self.offer.write, input)], metadata)
        answer = await _write(turn, run, is_apart=self.is_apart)
        return run.result(answer.text) if not answer.is_error else _told(answer)


class _BlockingTool(_GateTool):
    def _run(self, input: dict[str, Any], call_id: str | None) -> Any:
        return run_blocking(self._answer(input, call_id))


class _AsyncTool(_GateTool):
    def _run(self, input: dict[str, Any], call_id: str | None) -> Any:
        raise TypeError(f"{self.name} belongs to an AsyncClient: run the graph with `ainvoke` or `astream`")

    async def _arun(self, input: dict[str, Any], call_id: str | None) -> Any:
        return await self._answer(input, call_id)


def _told(answer: Answer) -> str:
    if answer.is_error:
        raise ToolException(answer.text)
    return answer.text


@dataclass(frozen=True)
class _Verdict:
    """What the turn's first call found out for all of them."""

    refusal: str | None = None
    pause: Sequence[Interrupt] = ()
    paused_task: str | None = None


_meetings = Meetings[_Verdict]()


async def _write(turn: Turn, run: Run, *, is_apart: bool) -> Answer:
    call = turn.calls[0]
    if found := _message_of(run):
        turn, call = _whole_turn(turn, run, *found)
        names = {each["name"] for each in found[0].tool_calls}
        is_apart &= all(tool.is_apart for tool in _writing_tools(turn, run) if tool.name in names)
    if is_apart:
        return await _write_apart(turn, call, run)
    if found:
        step = get_config().get("metadata", {}).get("langgraph_step")
        meeting = _meetings.join(found[0], (turn.gate, turn.conversation_id, step), call.id)
        verdict = await meeting.verdict(turn.gate.io, partial(_decide, turn), is_leader=call.id == turn.calls[0].id)
    else:
        verdict = _Verdict(refusal=refusal) if (refusal := await turn.reuse_refusal()) else await _decide(turn)
    if verdict.refusal:
        return Answer(verdict.refusal, is_error=True)
    if verdict.pause:
        # Other tasks stop without a question of their own: with two, LangGraph would refuse a plain resume.
        raise GraphInterrupt(verdict.pause if verdict.paused_task == _task() else ())
    answer = await _turn.answer(call.write, turn.conversation_id, call.id, run)
    while answer.card:
        # This returns once for each resume so far, and then pauses the graph.
        _interrupt(await _question(turn, answer.card, None))
    return answer


async def _write_apart(turn: Turn, call: ModelCall, run: Run) -> Answer:
    try:
        prepared = await call.write.prepare(call.input(), conversation_id=turn.conversation_id, call_id=call.id)
    except (CountersignError, ToolError) as error:
        return Answer(_turn.for_model(error), is_error=True)
    answer = await _turn.answer(call.write, turn.conversation_id, call.id, run)
    try:
        while answer.card:
            _interrupt(await _question(replace(turn, calls=[call]), answer.card, prepared.ui_part))
    except GraphInterrupt as raised:
        if len(turn.calls) == 1:
            raise
        # LangGraph refuses a plain resume if the questions have different ids.
        shared = hashlib.sha256(f"{turn.conversation_id} {turn.calls[0].id}".encode()).hexdigest()[:32]
        raise GraphInterrupt([Interrupt(value=each.value, id=shared) for each in raised.args[0]]) from None
    if prepared.collapsed:
        _use_up_resume()
    return answer


def _writing_tools(turn: Turn, run: Run) -> list[_GateTool]:
    tools = getattr(run.runtime, "tools", [])
    return [tool for tool in tools if isinstance(tool, _GateTool) and tool._core and tool.offer.gate is turn.gate]


def _message_of(run: Run) -> tuple[AIMessage, list[Any]] | None:
    """The model's message that has this call, and the list that it is in."""
    state = run.runtime.state if run.runtime else []
    fields = state if isinstance(state, Mapping) else getattr(state, "__dict__", {"messages": state})
    for messages in [fields.get("messages"), *fields.values()]:
        if isinstance(messages, list | tuple):
            last = next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)
            if last and any(call["id"] == run.call_id for call in last.tool_calls):
                return last, list(messages)
    return None


def _whole_turn(alone: Turn, run: Run, message: AIMessage, messages: list[Any]) -> tuple[Turn, ModelCall]:
    position = next(index for index, other in enumerate(messages) if other is message)
    used = {call["id"] for other in messages[:position] if isinstance(other, AIMessage) for call in other.tool_calls}
    suffix = hashlib.sha256((message.id or str(position)).encode()).hexdigest()[:12]

    def at_gate(id: str | None) -> str:
        # The gate would take a reused id for a replay. A counter's earlier use may have been trimmed from the history.
        return f"{id}@{suffix}" if not id or id in used or _COUNTER.search(id) else id

    own = replace(alone.calls[0], id=at_gate(run.call_id))
    answered = {other.tool_call_id for other in messages[position:] if isinstance(other, ToolMessage)}
    writes = {tool.name: tool._core for tool in _writing_tools(alone, run)}
    calls = []
    for call in message.tool_calls:
        if write := writes.get(call["name"]):
            if call["id"] not in answered:
                calls.append(ModelCall(at_gate(call["id"]), write, call["args"]))
        elif call["id"] == run.call_id:
            calls.append(own)
    if len(calls) <= 1:
        # What reached the tool, which a middleware may have changed.
        calls = [own]
    return replace(alone, calls=calls), own


async def _decide(turn: Turn) -> _Verdict:
    standing = await turn.stage()
    if not (action := standing.action):
        return _Verdict(refusal=standing.refusal)
    card = standing.card or Card(action_id=action.id, batch_id=action.batch_id, approval_url=action.approval_url)
    question = await _question(turn, card, standing.ui_part) if standing.card else {}
    values, pause = [], None
    if standing.card or action.awaits_runtime:
        try:
            while True:
                values.append(_interrupt(question))
        except GraphInterrupt as raised:
            pause = raised.args[0]
    elif standing.ui_part is None:
        values.append(_use_up_resume())
    # A value that was there before the turn was staged answered some other question.
    if values and _is_denial(values[-1]) and standing.ui_part is None:
        for call in turn.calls:
            await _turn.deny(turn.gate, turn.conversation_id, call.id)
    elif standing.card and pause:
        return _Verdict(pause=pause, paused_task=_task())
    return _Verdict()


def _is_denial(value: Any) -> bool:
    """False, or a rejection in the form that LangChain's `HumanInTheLoopMiddleware` takes."""
    decisions = value.get("decisions") if isinstance(value, Mapping) else None
    if isinstance(decisions, list):
        return any(isinstance(decision, Mapping) and decision.get("type") == "reject" for decision in decisions)
    return value is False


async def _question(turn: Turn, card: Card, ui_part: dict[str, Any] | None) -> dict[str, Any]:
    if ui_part is None:
        # Only staging answers with one. For calls that the gate knows, it stages nothing.
        with suppress(CountersignError):
            ui_part = (await turn.send(with_previews=False)).ui_part
    return {
        "type": "countersign.approval",
        **card.model_dump(by_alias=True),
        "toolName": turn.calls[0].write.name,
        "uiPart": ui_part,
    }


def _interrupt(question: dict[str, Any]) -> Any:
    with _interrupting:
        return interrupt(question)


def _use_up_resume() -> Any:
    """Left unread, the resume value would answer the next `interrupt`, which may be someone else's question."""
    with suppress(GraphInterrupt):
        return _interrupt({})


def _task() -> str | None:
    task: str | None = get_config()["configurable"].get("checkpoint_ns")
    return task
