"""The gate for Pydantic AI. A turn's writes end the run with `DeferredToolRequests` until a person has decided.

An approval in `DeferredToolResults` only makes the tool ask the gate again, and its `override_args` are never run.
"""

import asyncio
import copy
import json
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from pydantic_ai import (
    ApprovalRequired,
    CallToolsNode,
    DeferredToolRequests,
    FunctionToolset,
    ModelResponse,
    ModelRetry,
    RunContext,
    SkipToolValidation,
    Tool,
    ToolApproved,
    ToolCallPart,
    ToolDenied,
    ToolFailed,
    ToolReturn,
    ToolReturnPart,
    ToolsetTool,
    WrapperToolset,
)
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import ModelRequestContext
from pydantic_core import to_jsonable_python

from . import _turn
from ._client import AsyncClient
from ._connection import Connection
from ._function import PreviewFunction, VersionsFunction
from ._models import Card, ToolInfo, WriteGate, parse
from ._toolbox import FrameworkFunction, Offer, offers
from ._turn import ModelCall, Standing, Turn
from ._write import Write

__all__ = ["Gated", "cards", "gated"]

_Metadata = Callable[[RunContext[Any]], Mapping[str, Any]]

_validation_context: ContextVar[Any] = ContextVar("validation_context", default=None)


def gated(
    client: AsyncClient,
    tools: "Iterable[Tool[Any] | Callable[..., Any] | ToolInfo]",
    *,
    write_gate: WriteGate,
    names: Mapping[str, str] | None = None,
    previews: Mapping[str, PreviewFunction] | None = None,
    versions: Mapping[str, VersionsFunction] | None = None,
    metadata: _Metadata | None = None,
) -> "Gated":
    """A capability that gives an agent each tool behind the gate.

    The tools are the framework's, gated functions, and the gate's own from `client.tools()`. `names`, `previews` and
    `versions` are by tool name, and `names` gives the gate's name for a tool, where that differs.
    """
    if not isinstance(client, AsyncClient):
        raise TypeError("Pydantic AI needs an AsyncClient")
    offered = offers(client._core, tools, _Function, write_gate, names, previews, versions)
    return Gated(_Run(client._core, {offer.name: offer for offer in offered}, metadata), [*map(_tool, offered)])


def cards(requests: DeferredToolRequests) -> list[Card]:
    """Where a person decides on what ended the run: one card for the turn."""
    found = [parse(Card, each["countersign"]) for each in requests.metadata.values() if "countersign" in each]
    return list(dict.fromkeys(found))


@dataclass
class _Call:
    context: RunContext[Any]
    returned: Any = None


class _Function(FrameworkFunction):
    tool: Tool[Any]
    is_async = True
    refusals = (ModelRetry, ToolFailed)

    def __init__(self, tool: Any) -> None:
        super().__init__(tool if isinstance(tool, Tool) else Tool(tool))
        self.name, self.description = self.tool.name, self.tool.description
        self.needs_framework = self.tool.takes_ctx or self.tool.args_validator is not None

    def input_schema(self) -> dict[str, Any]:
        return self.tool.function_schema.json_schema

    def convert(self, input: dict[str, Any]) -> dict[str, Any]:
        validator = self.tool.function_schema.validator
        arguments: dict[str, Any] = validator.validate_json(json.dumps(input), context=_validation_context.get())
        return arguments

    def bind(self, input: Mapping[str, Any], context: _Call | None) -> Callable[[], Any]:
        arguments = self.arguments(input)
        run_context: Any = context.context if context else None

        async def run() -> Any:
            # The framework gave it the model's arguments, which a person may have revised since.
            if self.tool.args_validator and asyncio.iscoroutine(
                check := self.tool.args_validator(run_context, **arguments)
            ):
                await check
            returned = await asyncio.wait_for(self.tool.function_schema.call(arguments, run_context), self.tool.timeout)
            if context:
                context.returned = returned
            return returned.return_value if isinstance(returned, ToolReturn) else returned

        return run


def _tool(offer: Offer) -> Tool[Any]:
    """What the model is shown, and what checks its arguments. `_Toolset` never calls it."""
    tool: Tool[Any] = copy.copy(offer.original) or Tool.from_schema(
        lambda **_: None, offer.name, offer.description, offer.schema
    )
    tool.requires_approval = False
    vars(tool)["_core"] = offer.write
    return tool


def _conversation_of(context: RunContext[Any]) -> str:
    if not context.conversation_id:
        raise ValueError("a gated tool needs a run with a conversation_id")
    return context.conversation_id


@dataclass
class _Run:
    """What this process has seen of one run."""

    gate: Connection
    offered: dict[str, Offer]
    metadata: _Metadata | None
    valid_ids: set[str] = field(default_factory=set, init=False)
    """The calls that the framework is going to make. It validates a turn's calls before it makes the first."""
    approved_ids: list[str] = field(default_factory=list, init=False)
    standings: dict[str, Standing] = field(default_factory=dict, init=False)
    staging: asyncio.Lock = field(default_factory=asyncio.Lock, init=False)

    def write_named(self, name: str) -> Write | None:
        return self.offered[name].write if name in self.offered else None

    def turn_of(self, context: RunContext[Any], own: ModelCall) -> tuple[list[ModelCall], list[str]]:
        """The writes that go with this one, and the ids of those that the framework has refused or was denied."""
        response = next((it for it in reversed(context.messages) if isinstance(it, ModelResponse)), None)
        parts = response.tool_calls if response else []
        calls = [
            ModelCall(part.tool_call_id, write, part.args or {})
            for part in parts
            if (write := own.write if part.tool_call_id == own.id else self.write_named(part.tool_name))
        ]
        if not any(call.id == own.id for call in calls):
            # Another tool made this call.
            return [own], []
        skipped = [call.id for call in calls if call.id not in self.valid_ids and call.id != own.id]
        return [call for call in calls if call.id not in skipped], skipped

    async def standing(self, context: RunContext[Any], calls: list[ModelCall], own: ModelCall) -> Standing:
        """The first of a turn's calls to arrive asks for all of them."""
        async with self.staging:
            if own.id not in self.standings:
                metadata = self.metadata(context) if self.metadata else None
                standing = await Turn(self.gate, _conversation_of(context), calls, metadata).stage()
                self.standings |= dict.fromkeys([call.id for call in calls], standing)
            # A handler of deferred calls may bring the call back within this run, and the gate must be asked anew.
            return self.standings.pop(own.id)


@dataclass
class _Toolset(WrapperToolset[Any]):
    run: _Run

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        outer = _validation_context.set(ctx.validation_context)
        try:
            return await self._call(self.run.offered[getattr(tool, "original_name", None) or name], tool_args, ctx)
        finally:
            _validation_context.reset(outer)

    async def _call(self, offer: Offer, tool_args: dict[str, Any], ctx: RunContext[Any]) -> Any:
        call = _Call(ctx)
        if offer.write is None:
            answer = await _turn.read(offer, tool_args)
        else:
            if not ctx.tool_call_id:
                raise ValueError(f"{offer.name} needs a model's tool call")
            own = ModelCall(ctx.tool_call_id, offer.write, to_jsonable_python(tool_args))
            calls, skipped = self.run.turn_of(ctx, own)
            standing = await self.run.standing(ctx, calls, own)
            if standing.refusal:
                raise ToolFailed(standing.refusal)
            if standing.card:
                raise _pause(standing.card)
            answer = await _turn.answer(offer.write, _conversation_of(ctx), own.id, call, skipped)
        if answer.card:
            raise _pause(answer.card)
        if answer.is_error:
            raise ToolFailed(answer.text)
        return (
            replace(call.returned, return_value=answer.text) if isinstance(call.returned, ToolReturn) else answer.text
        )


def _pause(card: Card) -> ApprovalRequired:
    return ApprovalRequired({"countersign": card.model_dump(by_alias=True)})


@dataclass
class Gated(AbstractCapability[Any]):
    """Made by `gated`. A toolset alone would not hear of a denial."""

    _run: _Run
    tools: list[Tool[Any]]
    """For a worker."""

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    async def for_run(self, ctx: RunContext[Any]) -> "Gated":
        return replace(self, _run=replace(self._run))

    def get_toolset(self) -> WrapperToolset[Any]:
        return _Toolset(FunctionToolset(self.tools), self._run)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        self._run.standings.clear()
        self._run.valid_ids.clear()
        if parts := [part for part in response.tool_calls if self._run.write_named(part.tool_name)]:
            ids = [part.tool_call_id for part in parts]
            for part, id in zip(
                parts, await _turn.unused_ids(self._run.gate, _conversation_of(ctx), ids, ()), strict=True
            ):
                part.tool_call_id = id
        return response

    async def wrap_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        self._run.valid_ids.discard(call.tool_call_id)
        try:
            validated = await handler(args)
        except SkipToolValidation as skip:
            validated = skip.validated_args
        self._run.valid_ids.add(call.tool_call_id)
        return validated

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        if isinstance(node, CallToolsNode) and node.tool_call_results:
            for part in node.model_response.tool_calls:
                decision = node.tool_call_results.get(part.tool_call_id)
                if isinstance(decision, ToolApproved) and self._run.write_named(part.tool_name):
                    self._run.approved_ids.append(part.tool_call_id)
                elif isinstance(decision, ToolDenied) and self._run.write_named(part.tool_name):
                    await _turn.withdraw(self._run.gate, _conversation_of(ctx), part.tool_call_id)
        return node

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        # Only now has the turn come, in its batch, of each call that was denied, or refused since it was staged.
        refused = set(self._run.approved_ids) - self._run.valid_ids
        self._run.approved_ids.clear()
        requests = takewhile(lambda it: not isinstance(it, ModelResponse), reversed(request_context.messages))
        parts = [part for request in requests for part in request.parts if isinstance(part, ToolReturnPart)]
        denied = {
            part.tool_call_id for part in parts if part.outcome == "denied" and self._run.write_named(part.tool_name)
        }
        late = (
            await _turn.deny_all(self._run.gate, _conversation_of(ctx), denied | refused) if denied or refused else {}
        )
        for part in parts:
            if text := late.get(part.tool_call_id):
                part.content, part.outcome = text, "success"
        return request_context
