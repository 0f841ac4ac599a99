"""One write tool's way from a call to its outcome, whether the gate runs it or a function here does."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from . import _api, _runtime
from ._call import Call, during
from ._connection import Connection
from ._function import Function, PlainFunction
from ._models import Outcome, Prepared, Preview, QueueMode, WriteGate


@dataclass(frozen=True)
class Write:
    gate: Connection
    name: str
    write_gate: WriteGate
    function: Function | None = None

    async def call(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Outcome:
        if isinstance(self.function, PlainFunction):
            kwargs = self.function.signature.bind(*args, **kwargs).arguments
        elif args:
            raise TypeError(f"{self.name} takes its input as keyword arguments")
        prepared = await self.prepare(kwargs)
        action = prepared.pending_action
        if action.has_ended and not action.superseded_by:
            # Only this message says that nothing ran again.
            return Outcome(pending_action=action, model_message=prepared.model_message, ok=action.status == "confirmed")
        return await self.finish(action.id)

    async def prepare(
        self,
        input: Mapping[str, Any],
        *,
        conversation_id: str | None = None,
        call_id: str | None = None,
        queue_mode: QueueMode | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Prepared:
        """Stages a call and returns at once. The same `call_id` in the same conversation finds the same action."""
        if self.function:
            input = self.function.input(input)
        try:
            preview = await self.preview(input, conversation_id, call_id, metadata)
        except Exception:
            # A replayed call needs no preview, and its own write may be why there can't be one.
            if not (conversation_id and call_id and await _api.find(self.gate, conversation_id, call_id)):
                raise
            preview = None
        return await _api.prepare(
            self.gate,
            self.name,
            input,
            write_gate=self.write_gate,
            conversation_id=conversation_id,
            call_id=call_id,
            queue_mode=queue_mode,
            preview=preview,
            metadata=metadata,
        )

    async def preview(
        self,
        input: Mapping[str, Any],
        conversation_id: str | None,
        call_id: str | None,
        metadata: Mapping[str, Any] | None,
    ) -> Preview | None:
        if not (self.function and self.function.preview):
            return None
        requester = await self.gate.requester()
        call = Call(
            tool_name=self.name,
            tenant_id=requester["tenantId"],
            organization_id=requester.get("organizationId"),
            user_id=requester["userId"],
            conversation_id=conversation_id,
            call_id=call_id,
            metadata=metadata or {},
        )
        arguments = self.function.arguments(input)
        with during(call):
            preview: Preview = await self.function.call(self.gate.io, partial(self.function.preview, **arguments))
        return preview

    async def finish(self, action_id: str, *, timeout: float | None = None) -> Outcome:
        """Waits for the action's end, and runs the gated function if it is approved and nobody else has.

        `timeout` bounds the waiting, and never stops the function.
        """
        return await self.finish_by(action_id, _api.deadline_after(timeout))

    async def finish_by(self, action_id: str, deadline: float, context: Any = None) -> Outcome:
        outcome = await _api.wait_until(self.gate, action_id, deadline, or_claimable=self.function is not None)
        action = outcome.pending_action
        if action.tool_name != self.name:
            raise ValueError(f"action {action.id} is a call of {action.tool_name}, not of {self.name}")
        if not (self.function and action.claimable):
            return outcome
        if self.function.needs_framework and context is None:
            raise TypeError(f"{self.name} takes its framework's context, so only the framework can run it")
        ended = await _runtime.run(self.gate, self.function, action, context)
        return ended or await _api.wait_until(self.gate, action.id, deadline)
