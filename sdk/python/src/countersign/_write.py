"""One write tool's way from a call to its outcome, whether the gate runs it or a function here does."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _api, _runtime
from ._connection import Connection
from ._function import Function
from ._models import Action, Outcome, Prepared, QueueMode, WriteGate


@dataclass(frozen=True)
class Write:
    gate: Connection
    name: str
    write_gate: WriteGate
    function: Function | None = None

    async def call(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Outcome:
        if self.function:
            kwargs = self.function.signature.bind(*args, **kwargs).arguments
        elif args:
            raise TypeError(f"{self.name} takes its input as keyword arguments")
        prepared = await self.prepare(kwargs)
        action = prepared.pending_action
        if action.has_ended and not action.superseded_by:
            # Only this message says that nothing ran again.
            return Outcome(pending_action=action, model_message=prepared.model_message)
        return await self.finish(action.id)

    async def prepare(
        self,
        input: Mapping[str, Any],
        *,
        conversation_id: str | None = None,
        call_id: str | None = None,
        queue_mode: QueueMode | None = None,
    ) -> Prepared:
        """Stages a call and returns at once. The same `call_id` in the same conversation finds the same action."""
        preview = None
        if self.function:
            input = self.function.input(input)
            if self.function.preview:
                try:
                    preview = await self.gate.io.call(self.function.preview, self.function.arguments(input))
                except Exception:
                    # A replayed call needs no preview, and its own write may be why there can't be one.
                    if not (conversation_id and call_id and await self._was_staged(conversation_id, call_id)):
                        raise
        return await _api.prepare(
            self.gate,
            self.name,
            input,
            write_gate=self.write_gate,
            conversation_id=conversation_id,
            call_id=call_id,
            queue_mode=queue_mode,
            preview=preview,
        )

    async def finish(self, action_id: str, *, timeout: float | None = None) -> Outcome:
        """Waits for the action's end, and runs the gated function if it is approved and nobody else has.

        `timeout` bounds the waiting, and never stops the function.
        """
        deadline = _api.deadline_after(timeout)
        outcome = await _api.wait_until(self.gate, action_id, deadline, or_claimable=self.function is not None)
        action = outcome.pending_action
        if action.tool_name != self.name:
            raise ValueError(f"action {action.id} is a call of {action.tool_name}, not of {self.name}")
        if not (self.function and action.claimable):
            return outcome
        return await self._run(self.function, action) or await _api.wait_until(self.gate, action.id, deadline)

    async def _was_staged(self, conversation_id: str, call_id: str) -> bool:
        token = None
        while True:
            page = await _api.actions(self.gate, tool_name=self.name, conversation_id=conversation_id, page_token=token)
            if any(action.call_id == call_id for action in page.actions):
                return True
            if not (token := page.next_page_token):
                return False

    async def _run(self, function: Function, action: Action) -> Outcome | None:
        try:
            versions = await _runtime.current_versions(self.gate, function, action)
        except Exception:
            # Another process may have run the action meanwhile, and removed what was to be read.
            if (await _api.get(self.gate, action.id)).claimable:
                raise
            return None
        return await _runtime.run_if_granted(self.gate, function, action.id, versions)
