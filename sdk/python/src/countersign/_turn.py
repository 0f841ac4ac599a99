"""One model turn's writes, from staging to what the model is told. Every adapter goes through here.

A framework's approval is only a cue to ask the gate again, so nothing here takes one.
"""

import json
import math
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from . import _api, _runtime
from ._connection import Connection
from ._errors import CountersignError, ToolError
from ._function import invalid_input
from ._models import Action, BatchCall, Card, Outcome, Prepared, PreparedBatch
from ._toolbox import Offer
from ._write import Write

DENIED = "The user denied it in the conversation."
# How long a call waits behind one that nobody claims, as when the framework never started that one.
UNCLAIMED_SECONDS = 15


@dataclass(frozen=True)
class ModelCall:
    id: str
    """As the gate knows it."""
    write: Write
    arguments: Mapping[str, Any] | str
    """Perhaps still as JSON text."""

    def input(self) -> dict[str, Any]:
        arguments = _parsed(self.arguments)
        return self.write.function.input(arguments) if self.write.function else arguments


@dataclass(frozen=True)
class Standing:
    """Where a turn stands. With neither a card nor a refusal, it has been decided."""

    card: Card | None = None
    refusal: str | None = None
    action: Action | None = None
    ui_part: dict[str, Any] | None = None
    """Only if the turn was staged just now."""


@dataclass(frozen=True)
class Answer:
    """What the model is told of one call. With a card, it is still open, and a framework that can should pause."""

    text: str
    is_error: bool
    card: Card | None = None


def _parsed(arguments: Mapping[str, Any] | str) -> dict[str, Any]:
    try:
        parsed = json.loads(arguments or "{}") if isinstance(arguments, str) else dict(arguments)
        # Python reads NaN, which can't be sent on.
        json.dumps(parsed, allow_nan=False, default=str)
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise invalid_input([], "the arguments must be a JSON object")
    return parsed


def for_model(error: CountersignError | ToolError) -> str:
    """A refusal is the model's to act on. An outage or a bad token fails the run, which can then be tried again."""
    if isinstance(error, ToolError):
        return f"Nothing was staged or written ({error.code}): {error.message}"
    if error.is_transient or error.code in ("unauthenticated", "internal"):
        raise error
    return error.model_message


async def card_of(gate: Connection, action: Action) -> Card:
    if action.batch_id is None:
        return Card(action_id=action.id, batch_id=None, approval_url=action.approval_url)
    batch = await _api.get_batch(gate, action.batch_id)
    return Card(action_id=batch.actions[0].id, batch_id=batch.id, approval_url=batch.approval_url)


def new_id() -> str:
    # Nine letters and digits are what the strictest model provider accepts.
    return uuid4().hex[:9]


async def unused_ids(gate: Connection, conversation_id: str, ids: Iterable[str], used: Collection[str]) -> list[str]:
    """For a new turn's calls. Some models say `call_0` every time, which the gate would take for a replay."""
    fresh: list[str] = []
    for id in ids:
        is_used = not id or id in used or id in fresh or await _api.find(gate, conversation_id, id)
        fresh.append(new_id() if is_used else id)
    return fresh


@dataclass(frozen=True)
class Turn:
    gate: Connection
    conversation_id: str
    calls: Sequence[ModelCall]
    metadata: Mapping[str, Any] | None = None

    async def stage(self) -> Standing:
        """Finds the turn at the gate, or else stages all of its writes or none."""
        ui_part = None
        try:
            if (action := await _api.find(self.gate, self.conversation_id, self.calls[0].id)) is None:
                staged = await self.send(with_previews=True)
                action = staged.pending_action if isinstance(staged, Prepared) else staged.batch.actions[0]
                ui_part = staged.ui_part
        except (CountersignError, ToolError) as error:
            together = f"None of this turn's {len(self.calls)} writes was staged or written, as they go together. "
            return Standing(refusal=(together if len(self.calls) > 1 else "") + for_model(error))
        card = await card_of(self.gate, action) if action.status == "pending" else None
        return Standing(card=card, action=action, ui_part=ui_part)

    async def reuse_refusal(self) -> str | None:
        """For ids that may be reused: `stage` would answer a later call with the outcome of the first."""
        try:
            if await _api.find(self.gate, self.conversation_id, self.calls[0].id):
                await self.send(with_previews=False)
        except CountersignError as error:
            told = for_model(error)
            return told if error.code == "call_id_reused" else None
        return None

    async def send(self, *, with_previews: bool) -> Prepared | PreparedBatch:
        calls = []
        for call in self.calls:
            input, preview = call.input(), None
            if with_previews:
                preview = await call.write.preview(input, self.conversation_id, call.id, self.metadata)
            metadata = None if self.metadata is None else dict(self.metadata)
            calls.append(
                BatchCall(call_id=call.id, tool_name=call.write.name, input=input, preview=preview, metadata=metadata)
            )
        if len(calls) == 1:
            return await _api.prepare(
                self.gate,
                calls[0].tool_name,
                calls[0].input,
                write_gate=self.calls[0].write.write_gate,
                conversation_id=self.conversation_id,
                call_id=calls[0].call_id,
                preview=calls[0].preview,
                metadata=self.metadata,
            )
        is_plan = all(call.write.write_gate == "plan-reviewed" for call in self.calls)
        return await _api.prepare_batch(
            self.gate,
            calls,
            write_gate="plan-reviewed" if is_plan else "per-write",
            conversation_id=self.conversation_id,
            title=f"{len(calls)} changes" if is_plan else None,
        )


async def read(offer: Offer, arguments: Mapping[str, Any] | str) -> Answer:
    try:
        output = await _api.read(offer.gate, offer.gate_name, _parsed(arguments))
    except CountersignError as error:
        return Answer(for_model(error), is_error=True)
    return Answer(json.dumps(output, ensure_ascii=False), is_error=False)


async def answer(
    write: Write,
    conversation_id: str,
    call_id: str,
    context: Any,
    is_denied: Callable[[Action], bool] = lambda _: False,
) -> Answer:
    """Takes a staged call as far as the gate allows. `is_denied` says which calls the framework won't run."""
    if (action := await _api.find(write.gate, conversation_id, call_id)) is None:
        return Answer("Nothing was written: the gate has no record of this call.", is_error=True)
    outcome = await write.finish_by(action.id, time.monotonic(), context)
    unclaimed_since: dict[str, float] = {}
    while outcome.status == "executing":
        action = outcome.pending_action
        if action.batch_id and (ahead := await _unclaimed_ahead(write.gate, action.batch_id, action.id)):
            if is_denied(ahead):
                await _runtime.refuse(write.gate, ahead, "declined", DENIED)
            elif time.monotonic() - unclaimed_since.setdefault(ahead.id, time.monotonic()) > UNCLAIMED_SECONDS:
                break
        outcome = await write.finish_by(action.id, time.monotonic() + 1 if action.batch_id else math.inf, context)
    card = None if outcome.pending_action.has_ended else await card_of(write.gate, outcome.pending_action)
    return Answer(text_of(outcome), is_error=not outcome.written, card=card)


async def _unclaimed_ahead(gate: Connection, batch_id: str, action_id: str) -> Action | None:
    actions = (await _api.get_batch(gate, batch_id)).actions
    return next((action for action in actions if action.claimable and action.id != action_id), None)


def text_of(outcome: Outcome) -> str:
    if not outcome.written or outcome.output is None:
        return outcome.model_message
    return f"{outcome.model_message}\nResult: {json.dumps(outcome.output, ensure_ascii=False)}"


async def withdraw(gate: Connection, conversation_id: str, call_id: str) -> Action | None:
    """Does what a denial can do without waiting. Answers with the action if that isn't settled as unwritten."""
    action = await _api.find(gate, conversation_id, call_id)
    if action and action.status == "pending":
        try:
            # An agent can cancel a batch only whole.
            if action.batch_id:
                await _api.cancel_batch(gate, action.batch_id, reason=DENIED)
            else:
                await _api.cancel(gate, action.id, reason=DENIED)
        except CountersignError as error:
            if error.code not in ("invalid_status", "expired"):
                raise
        # A person may have approved or revised it first.
        later = await _api.find(gate, conversation_id, call_id)
        if later and later.id != action.id:
            return await withdraw(gate, conversation_id, call_id)
        action = later
    if action and action.claimable and await _runtime.refuse(gate, action, "declined", DENIED):
        return None
    return None if action is None or action.status in ("cancelled", "expired") else action


async def deny(gate: Connection, conversation_id: str, call_id: str) -> str | None:
    """Sees a denial through. If it came too late to keep the call from running, answers with what to tell the model."""
    while action := await withdraw(gate, conversation_id, call_id):
        outcome = await _api.wait_until(gate, action.id, math.inf, or_claimable=True)
        if outcome.pending_action.has_ended:
            may_have_written = outcome.written or (outcome.error and outcome.error.code == "outcome_unknown")
            return f"The denial came too late. {text_of(outcome)}" if may_have_written else None
    return None
