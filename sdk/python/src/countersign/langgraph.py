"""The gate for LangGraph. A turn's writes pause the graph with one `interrupt` until a person has decided.

A resume makes the tools ask the gate again. Its value can deny the turn, but never approve it. The thread and the
model's tool call id name the action, so a replayed node finds the same one, and the gate grants its run once.
"""

import copy
import hashlib
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from langchain_core.tools import BaseTool, ToolException
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Interrupt, interrupt
from pydantic import BaseModel, ConfigDict, SkipValidation

from . import _turn
from ._client import AsyncClient, Client
from ._errors import CountersignError
from ._function import PreviewFunction, VersionsFunction
from ._io import BlockingIo, run_blocking
from ._langchain_function import LangChainFunction, Run
from ._langgraph_step import Step, step_of
from ._meeting import Meetings
from ._models import Card, ToolInfo, WriteGate, parse
from ._tool import AsyncTool, Tool
from ._toolbox import Offer, offer_of, offers
from ._turn import Answer, ModelCall, Standing, Turn
from ._write import Write

__all__ = ["as_tool", "async_hosted_tools", "cards", "gated", "hosted_tools"]

_Metadata = Callable[[ToolRuntime[Any, Any]], Mapping[str, Any]]

_QUESTION = "countersign.approval"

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


def cards(result: Any) -> list[Card]:
    """Where a person decides on what paused the graph. It takes the answer of `invoke` or of `get_state`."""
    pauses = result.get("__interrupt__", ()) if isinstance(result, Mapping) else result.interrupts
    asked = [pause.value for pause in pauses if isinstance(pause.value, Mapping)]
    return list(dict.fromkeys(parse(Card, each) for each in asked if each.get("type") == _QUESTION))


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


class _GateTool(BaseTool):
    offer: SkipValidation[Offer]
    call_metadata: SkipValidation[_Metadata | None]
    is_apart: bool

    @property
    def _core(self) -> Write | None:
        return self.offer.write

    def get_input_schema(self, config: Any = None) -> type[BaseModel]:
        schema = self.offer.schema

        class Input(BaseModel):
            model_config = ConfigDict(arbitrary_types_allowed=True, extra="allow")

            # This is where a `ToolNode` looks for what to inject.
            countersign_runtime: ToolRuntime = None  # type: ignore[assignment]

            @classmethod
            def model_json_schema(cls, *args: Any, **options: Any) -> dict[str, Any]:
                return copy.deepcopy(schema)

        return Input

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
        run = Run(runtime if isinstance(runtime, ToolRuntime) else None, call_id or "")
        call = ModelCall(run.call_id, self.offer.write, input)
        tools = [tool for tool in getattr(run.runtime, "tools", []) if isinstance(tool, _GateTool)]
        writes = {tool.name: tool._core for tool in tools if tool._core and tool.offer.gate is self.offer.gate}
        step = step_of(run, call, self.name, writes)
        if thread_id is None or not (call_id or step):
            raise ValueError(f"{self.name} needs a model's tool call, and a graph with a checkpointer and a thread_id")
        metadata = self.call_metadata(run.runtime) if self.call_metadata and run.runtime else None
        turn = Turn(self.offer.gate, str(thread_id), step.calls if step else [call], metadata)
        called = writes.keys() & {each["name"] for each in step.message.tool_calls} if step else set()
        if self.is_apart and all(tool.is_apart for tool in tools if tool.name in called):
            answer = await _write_apart(turn, replace(call, id=step.own[0].id) if step else call, run)
        else:
            answer = await _write(turn, step, run)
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
    suffix: str = ""
    """What each call's id got at the gate."""
    skipped: Sequence[str] = ()


_meetings = Meetings[_Verdict]()


async def _write(turn: Turn, step: Step | None, run: Run) -> Answer:
    call_id = turn.calls[0].id
    if step:
        subject = (turn.gate, turn.conversation_id, get_config().get("metadata", {}).get("langgraph_step"))
        meeting, seat = _meetings.join(step.message, subject, [call.id for call in step.own])
        verdict = await meeting.verdict(turn.gate.io, partial(_decide_step, turn, step), is_leader=seat == call_id)
        call_id = seat
    else:
        verdict = await _decide(turn, await turn.stage(), [call_id])
    if verdict.refusal:
        return Answer(verdict.refusal, is_error=True)
    if verdict.pause:
        # Other tasks stop without a question of their own: with two, LangGraph would refuse a plain resume.
        raise GraphInterrupt(verdict.pause if verdict.paused_task == _task() else ())
    write = next(call.write for call in turn.calls if call.id == call_id)
    answer = await _turn.answer(write, turn.conversation_id, call_id + verdict.suffix, run, verdict.skipped)
    while answer.card:
        # This returns once for each resume so far, and then pauses the graph.
        _interrupt(await _question(_with_suffix(turn, verdict.suffix), answer.card, None))
    return answer


async def _write_apart(turn: Turn, call: ModelCall, run: Run) -> Answer:
    alone = replace(turn, calls=[call])
    standing = await alone.stage()
    if standing.refusal:
        return Answer(standing.refusal, is_error=True)
    answer = await _turn.answer(call.write, turn.conversation_id, call.id, run)
    try:
        while answer.card:
            _interrupt(await _question(alone, answer.card, standing.ui_part))
    except GraphInterrupt as raised:
        if len(turn.calls) == 1:
            raise
        # LangGraph refuses a plain resume if the questions have different ids.
        shared = hashlib.sha256(f"{turn.conversation_id} {turn.calls[0].id}".encode()).hexdigest()[:32]
        raise GraphInterrupt([Interrupt(value=each.value, id=shared) for each in raised.args[0]]) from None
    if standing.ui_part is None:
        _use_up_resume()
    return answer


def _with_suffix(turn: Turn, suffix: str) -> Turn:
    return replace(turn, calls=[replace(call, id=call.id + suffix) for call in turn.calls])


async def _decide_step(whole: Turn, step: Step) -> _Verdict:
    answered = await step.answered(whole.gate.io)
    # A replay from an old checkpoint may find all of them answered.
    turn = replace(whole, calls=[call for call in whole.calls if call.id not in answered] or whole.calls)
    # Only the gate knows of an id whose earlier use was trimmed from the history.
    suffix = step.suffix if await _turn.find(turn.gate, turn.conversation_id, turn.calls[0].id + step.suffix) else ""
    standing = await _with_suffix(turn, suffix).stage()
    if standing.is_id_reused and not suffix:
        suffix = step.suffix
        standing = await _with_suffix(turn, suffix).stage()
    verdict = await _decide(_with_suffix(turn, suffix), standing, [call.id + suffix for call in whole.calls])
    return replace(verdict, suffix=suffix, skipped=[call.id + suffix for call in whole.calls if call not in turn.calls])


async def _decide(turn: Turn, standing: Standing, deniable_ids: Sequence[str]) -> _Verdict:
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
        for call_id in deniable_ids:
            await _turn.deny(turn.gate, turn.conversation_id, call_id)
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
        "type": _QUESTION,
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
