"""The gate for the OpenAI Agents SDK. A turn's writes interrupt the run until a person has decided.

`state.reject` denies a call. `state.approve` approves nothing at the gate: it only makes the tool ask there again.
"""

import asyncio
import copy
import inspect
import json
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from agents import Agent, AgentHooks, FunctionTool, ModelResponse, RunContextWrapper, ToolApprovalItem, UserError
from agents.function_schema import function_schema
from agents.result import RunResultBase
from agents.tool import set_function_tool_failure_error_function
from agents.tool_context import ToolContext
from agents.util._approvals import parse_function_tool_arguments
from openai.types.responses import ResponseFunctionToolCall
from pydantic import ValidationError

from . import _turn
from ._call import current_call
from ._client import AsyncClient
from ._connection import Connection
from ._function import PreviewFunction, VersionsFunction
from ._models import Card, ToolInfo, WriteGate
from ._tool import AsyncTool
from ._toolbox import FrameworkFunction, Offer, offers
from ._turn import ModelCall, Standing, Turn

__all__ = ["cards", "gated"]

_Context = RunContextWrapper[Any]
_AgentT = TypeVar("_AgentT", bound=Agent[Any])


def gated(
    client: AsyncClient,
    agent: _AgentT,
    tools: "Iterable[FunctionTool | AsyncTool[...] | ToolInfo]",
    *,
    write_gate: WriteGate,
    conversation_id: Callable[[Any], str],
    names: Mapping[str, str] | None = None,
    previews: Mapping[str, PreviewFunction] | None = None,
    versions: Mapping[str, VersionsFunction] | None = None,
    metadata: Callable[[Any], Mapping[str, Any]] | None = None,
) -> _AgentT:
    """Gives the agent each tool behind the gate, in place of any that it has of that name, and returns the agent.

    The tools are the framework's, gated functions, and the gate's own from `client.tools()`. `conversation_id` and
    `metadata` are given the run's `context`. `names`, `previews` and `versions` are by tool name, and `names` gives the
    gate's name for a tool, where that differs.
    """
    if not isinstance(client, AsyncClient):
        raise TypeError("the OpenAI Agents SDK needs an AsyncClient")
    if isinstance(agent.hooks, _Hooks):
        raise ValueError(f"{agent.name} is gated already: name all of its tools in one call")
    offered = offers(client._core, tools, _Function, write_gate, names, previews, versions)
    hooks = _Hooks(client._core, offered, conversation_id, metadata, agent.hooks or AgentHooks())
    replaced = {offer.name for offer in offered}
    agent.tools = [*(tool for tool in agent.tools if tool.name not in replaced), *map(hooks.tool, offered)]
    agent.hooks = hooks
    return agent


async def cards(result: RunResultBase) -> list[Card]:
    """Where a person decides on what interrupted the run: one card for each turn."""
    found: list[Card] = []
    for item in getattr(result, "interruptions", []):
        hooks = item.agent.hooks
        if isinstance(hooks, _Hooks) and item.name in hooks.writes:
            action = await _turn.find(hooks.gate, hooks.conversation_of(result.context_wrapper), item.call_id)
            if action and not any(action.batch_id and action.batch_id == card.batch_id for card in found):
                found.append(await _turn.card_of(hooks.gate, action))
    return found


class _Function(FrameworkFunction):
    is_async = True

    def __init__(self, tool: FunctionTool) -> None:
        if not isinstance(tool, FunctionTool):
            raise TypeError(f"{tool!r} is not a FunctionTool: make one with `function_tool`")
        super().__init__(tool)
        self.name, self.description = tool.name, tool.description
        body = getattr(tool, "__wrapped__", None)
        self._signature = body and function_schema(
            body, name_override=tool.name, use_docstring_info=False, strict_json_schema=False
        )
        # A tool that was made by hand is always given the context, so it may need it.
        self.needs_framework = self._signature.takes_context if self._signature else True
        # The tool's own handler would turn an exception into an answer, which would be reported as written.
        self._strict = set_function_tool_failure_error_function(copy.copy(tool), None)

    def input_schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = self.tool.params_json_schema
        return schema

    def convert(self, input: dict[str, Any]) -> dict[str, Any]:
        if not self._signature:
            return input
        model = self._signature.params_pydantic_model
        try:
            return dict(model.model_validate(input))
        except ValidationError:
            # A strict field takes a date, say, only from JSON.
            return dict(model.model_validate_json(json.dumps(input)))

    def bind(self, input: Mapping[str, Any], context: ToolContext[Any] | None) -> Callable[[], Any]:
        self.arguments(input)
        text = json.dumps(input)
        call_id = current_call().call_id or "call"
        given = copy.copy(context) or ToolContext(None, tool_name=self.name, tool_call_id=call_id, tool_arguments=text)
        given.tool_arguments = text
        if given.tool_call:
            given.tool_call = given.tool_call.model_copy(update={"arguments": text})

        async def run() -> Any:
            return await asyncio.wait_for(self._strict.on_invoke_tool(given, text), self.tool.timeout_seconds)

        return run


async def _is_enabled(is_enabled: Any, context: _Context, agent: Any) -> bool:
    answer = is_enabled(context, agent) if callable(is_enabled) else is_enabled
    return bool(await answer if inspect.isawaitable(answer) else answer)


@dataclass
class _Run:
    """What this process has seen of one run."""

    used_ids: set[str] = field(default_factory=set)
    denied_ids: dict[str, str | None] = field(default_factory=dict)
    """With what the model is told instead, if the denial came too late."""
    standings: dict[str, Standing] = field(default_factory=dict)
    withdrawn_ids: set[str] = field(default_factory=set)
    decided_ids: set[str] = field(default_factory=set)
    """Approved in the framework, and no longer pending at the gate."""


class _Hooks(AgentHooks[Any]):
    """A tool sees only its own call, and not even that once it is denied. The agent's hooks see the whole turn."""

    def __init__(
        self,
        gate: Connection,
        offered: list[Offer],
        conversation_id: Callable[[Any], str],
        metadata: Callable[[Any], Mapping[str, Any]] | None,
        inner: Any,
    ) -> None:
        self.gate = gate
        self.writes = {offer.name: offer.write for offer in offered if offer.write}
        self._reads = {offer.name for offer in offered if not offer.write}
        self._conversation_id = conversation_id
        self._metadata = metadata
        self._inner = inner
        self._runs: dict[int, _Run] = {}
        for name in dir(AgentHooks):
            if name.startswith("on_") and name not in vars(_Hooks):
                setattr(self, name, getattr(inner, name))

    def conversation_of(self, context: _Context) -> str:
        return self._conversation_id(context.context)

    def tool(self, offer: Offer) -> FunctionTool:
        invoke = partial(self._invoke, offer)
        tool: FunctionTool = copy.copy(offer.original) or FunctionTool(
            offer.name, offer.description, offer.schema, invoke, strict_json_schema=False
        )
        tool.on_invoke_tool = invoke
        tool.needs_approval = self._needs_approval if offer.write else False
        if offer.write:
            tool.is_enabled = partial(self._before_step, tool.is_enabled)
        # It would count the wait for earlier calls. `_Function` applies it to the body.
        tool.timeout_seconds = None
        # The model is told the gate's outcome, which no schema of the tool's own describes.
        tool.output_json_schema = tool._output_type_adapter = None
        vars(tool)["_core"] = offer.write
        return tool

    async def on_llm_start(
        self, context: _Context, agent: Agent[Any], system_prompt: str | None, input_items: list[Any]
    ) -> None:
        run = self._run_of(context)
        items = [item for item in input_items if isinstance(item, dict)]
        run.used_ids.update(item["call_id"] for item in items if isinstance(item.get("call_id"), str))
        await self._settle_denials(context)
        for item in items:
            if item.get("type") == "function_call_output":
                item["output"] = run.denied_ids.get(item["call_id"]) or item["output"]
        await self._inner.on_llm_start(context, agent, system_prompt, input_items)

    async def on_handoff(self, context: _Context, agent: Agent[Any], source: Agent[Any]) -> None:
        await self._settle_denials(context)
        await self._inner.on_handoff(context, agent=agent, source=source)

    async def on_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        await self._settle_denials(context)
        await self._inner.on_end(context, agent, output)

    async def on_llm_end(self, context: _Context, agent: Agent[Any], response: ModelResponse) -> None:
        await self._inner.on_llm_end(context, agent, response)
        run = self._run_of(context)
        called = [item for item in response.output if isinstance(item, ResponseFunctionToolCall)]
        for item in called:
            # Of two calls with one id, the framework shows the model only one.
            if item.name in self._reads and item.call_id in run.used_ids:
                item.call_id = _turn.new_id()
        if not (items := [item for item in called if await self._will_ask(context, agent, item)]):
            return
        conversation_id = self.conversation_of(context)
        ids = await _turn.unused_ids(self.gate, conversation_id, [item.call_id for item in items], run.used_ids)
        for item, call_id in zip(items, ids, strict=True):
            item.call_id = call_id
        calls = [ModelCall(item.call_id, self.writes[item.name], item.arguments) for item in items]
        metadata = self._metadata(context.context) if self._metadata else None
        standing = await Turn(self.gate, conversation_id, calls, metadata).stage()
        for item in items:
            # The framework would pause for arguments that it can't read, with no card. It has tied them to their id.
            if standing.refusal and parse_function_tool_arguments(item.arguments) is None:
                item.call_id, item.arguments = _turn.new_id(), "{}"
        run.standings = {item.call_id: standing for item in items}

    def _run_of(self, context: _Context) -> _Run:
        # Each tool gets a context of its own, but all of a run's contexts share one `usage`.
        if (key := id(context.usage)) not in self._runs:
            self._runs[key] = _Run()
            weakref.finalize(context.usage, self._runs.pop, key, None)
        return self._runs[key]

    async def _will_ask(self, context: _Context, agent: Agent[Any], item: ResponseFunctionToolCall) -> bool:
        """Whether this is a write that the framework will bring to `_needs_approval`."""
        tool = next((it for it in agent.tools if isinstance(it, FunctionTool) and it.name == item.name), None)
        if not (tool and item.name in self.writes and await _is_enabled(tool.is_enabled, context, agent)):
            return False
        for record in context._approval_records_for_key(item.name, ToolApprovalItem(agent=agent, raw_item=item)):
            if record.default_decision is False:
                return False
            # Under `always_approve` the run would not pause, though the gate still waits for a person.
            record.default_decision = None
        return True

    async def _denied_ids(self, context: _Context) -> list[str]:
        """The framework's own ids: a repeat's action has the first call's."""
        denied = []
        for call_id in list(context._tool_invocations):
            # `always_reject` says no for any id, even that of another tool's call.
            names = {it.name for name, it in self.writes.items() if context.is_tool_approved(name, call_id) is False}
            if names and call_id not in self._run_of(context).denied_ids:
                action = await _turn.find(self.gate, self.conversation_of(context), call_id)
                if action and action.tool_name in names:
                    denied.append(call_id)
        return denied

    async def _before_step(self, is_enabled: Any, context: _Context, agent: Any) -> bool:
        """A tool's `is_enabled`. Nothing else is called on a resume before a denial's text enters the history."""
        withdrawn = self._run_of(context).withdrawn_ids
        for call_id in await self._denied_ids(context):
            if call_id not in withdrawn:
                withdrawn.add(call_id)
                await self._withdraw(context, call_id)
        await self._drop_early_approvals(context)
        return await _is_enabled(is_enabled, context, agent)

    async def _drop_early_approvals(self, context: _Context) -> None:
        """A call whose action still waits for a person, as after a revision, then pauses the run again."""
        decided = self._run_of(context).decided_ids
        records = [record for key, record in context._approvals.items() if getattr(key, "tool_key", key) in self.writes]
        for call_id in {call_id for record in records for call_id in record.approved} - decided:
            if not await self._is_pending(context, call_id):
                decided.add(call_id)
                continue
            for record in records:
                record.approved[:] = [each for each in record.approved if each != call_id]
                if record.default_decision:
                    record.default_decision = None

    async def _is_pending(self, context: _Context, call_id: str) -> bool:
        action = await _turn.find(self.gate, self.conversation_of(context), call_id)
        return action is not None and action.status == "pending"

    async def _withdraw(self, context: _Context, call_id: str) -> None:
        conversation_id = self.conversation_of(context)
        action = await _turn.withdraw(self.gate, conversation_id, call_id)
        # One that waits in a batch may be behind a call that this run has yet to make.
        is_under_way = action and not action.awaits_runtime and (action.runs_in_runtime or not action.batch_id)
        if action and (action.has_ended or is_under_way):
            late = self._run_of(context).denied_ids[call_id] = await _turn.deny(self.gate, conversation_id, call_id)
            for record in context._approvals.values():
                if late and (call_id in record.rejected or record.default_decision is False):
                    record.rejection_messages[call_id] = late

    async def _settle_denials(self, context: _Context) -> None:
        if ids := await self._denied_ids(context):
            self._run_of(context).denied_ids |= await _turn.deny_all(self.gate, self.conversation_of(context), ids)

    async def _needs_approval(self, context: _Context, _arguments: dict[str, Any], call_id: str) -> bool:
        run = self._run_of(context)
        if standing := run.standings.get(call_id):
            # A resume in this process may have the same context, and must ask the gate anew.
            if standing.card:
                del run.standings[call_id]
            return standing.card is not None
        return await self._is_pending(context, call_id)

    async def _invoke(self, offer: Offer, context: ToolContext[Any], arguments: str) -> str:
        if offer.write is None:
            return (await _turn.read(offer, arguments)).text
        if getattr(context.agent, "hooks", self) is not self:
            raise UserError(f"{offer.name} needs the hooks that `gated` gave its agent: set your own before that call")
        call_id, conversation_id = context.tool_call_id, self.conversation_of(context)
        if (standing := self._run_of(context).standings.get(call_id)) and standing.refusal:
            return standing.refusal
        skipped = await self._denied_ids(context)
        return (await _turn.answer(offer.write, conversation_id, call_id, context, skipped)).text
