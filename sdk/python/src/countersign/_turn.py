"""One model turn's writes, from staging to what the model is told. Every adapter goes through here.

A framework's approval is only a cue to ask the gate again, so nothing here takes one.
"""

import asyncio
import hashlib
import json
import math
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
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
SKIPPED = "It was denied or stopped in the conversation."
# How long a call waits behind one that nobody claims, as when the framework never started that one.
UNCLAIMED_SECONDS = 15
# The most that the gate takes.
MAX_ID_BYTES = 512


@dataclass(frozen=True)
class ModelCall:
    id: str
    """As the adapter knows it. `_at_gate` gives the gate's."""
    write: Write
    arguments: Mapping[str, Any] | str
    """Perhaps still as JSON text."""

    def input(self) -> dict[str, Any]:
        arguments = _parsed(self.arguments)
        return self.write.function.input(arguments) if self.write.function else arguments

    def was_staged_as(self, action: Action) -> bool:
        """As far as this process can tell: the gate may have added defaults."""
        function = self.write.function
        try:
            arguments = _parsed(self.arguments)
            is_same = arguments == action.input or (function is not None and function.gave(arguments, action.input))
        except CountersignError:
            return False
        return is_same and action.tool_name == self.write.name


@dataclass(frozen=True)
class Standing:
    """Where a turn stands. With neither a card nor a refusal, it has been decided."""

    card: Card | None = None
    refusal: str | None = None
    is_id_reused: bool = False
    """The refusal is because the gate knows one of the ids as another call's."""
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


def _at_gate(call_id: str) -> str:
    """An id that the gate wouldn't take is hashed. The model must get its own back, which may carry a signature."""
    encoded = call_id.encode(errors="surrogatepass")
    if len(encoded) <= MAX_ID_BYTES and call_id.isprintable():
        return call_id
    return f"sha256:{hashlib.sha256(encoded).hexdigest()}"


async def find(gate: Connection, conversation_id: str, call_id: str) -> Action | None:
    return await _api.find(gate, conversation_id, _at_gate(call_id))


def new_id() -> str:
    # Nine letters and digits are what the strictest model provider accepts.
    return uuid4().hex[:9]


async def unused_ids(gate: Connection, conversation_id: str, ids: Iterable[str], used: Collection[str]) -> list[str]:
    """For a new turn's calls. Some models say `call_0` every time, which the gate would take for a replay."""
    fresh: list[str] = []
    for id in ids:
        is_used = not id or id in used or id in fresh or await find(gate, conversation_id, id)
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
            if (action := await self._replayed()) is None:
                staged = await self.send(with_previews=True)
                action = staged.pending_action if isinstance(staged, Prepared) else staged.batch.actions[0]
                ui_part = staged.ui_part
        except (CountersignError, ToolError) as error:
            together = f"None of this turn's {len(self.calls)} writes was staged or written, as they go together. "
            refusal = (together if len(self.calls) > 1 else "") + for_model(error)
            return Standing(refusal=refusal, is_id_reused=error.code == "call_id_reused")
        card = await card_of(self.gate, action) if action.status == "pending" else None
        return Standing(card=card, action=action, ui_part=ui_part)

    async def _replayed(self) -> Action | None:
        """The first call's action, if this very turn was staged. An id alone doesn't show that: models reuse them."""
        first_id, *other_ids = (_at_gate(call.id) for call in self.calls)
        if not (first := await _api.staged_as(self.gate, self.conversation_id, first_id)):
            return None
        found = [first, *[await _api.staged_as(self.gate, self.conversation_id, id) for id in other_ids]]
        if not all(found):
            raise CountersignError("call_id_reused", f"the call id {first_id} was used in another turn")
        if not all(call.was_staged_as(versions[-1]) for call, versions in zip(self.calls, found, strict=True)):
            # For ids that it knows, the gate stages nothing. It refuses them if the input is another.
            await self.send(with_previews=False)
        return first[0]

    async def send(self, *, with_previews: bool) -> Prepared | PreparedBatch:
        calls = []
        for call in self.calls:
            id, input = _at_gate(call.id), call.input()
            preview = (
                await call.write.preview(input, self.conversation_id, id, self.metadata) if with_previews else None
            )
            metadata = None if self.metadata is None else dict(self.metadata)
            calls.append(
                BatchCall(call_id=id, tool_name=call.write.name, input=input, preview=preview, metadata=metadata)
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
    write: Write, conversation_id: str, call_id: str, context: Any, skipped: Collection[str] = ()
) -> Answer:
    """Takes a staged call as far as the gate allows. `skipped` has the ids of calls that the framework won't run."""
    if (action := await find(write.gate, conversation_id, call_id)) is None:
        return Answer("Nothing was written: the gate has no record of this call.", is_error=True)
    # A repeat's action has the first call's id, so each is looked up.
    found = [await find(write.gate, conversation_id, id) for id in skipped if action.batch_id]
    unwanted = {each.id for each in found if each}
    outcome = await write.finish_by(action.id, time.monotonic(), context)
    unclaimed_since: dict[str, float] = {}
    while outcome.status == "executing":
        action = outcome.pending_action
        if (ahead := await _next_unclaimed(write.gate, action, unwanted)) and ahead.id != action.id:
            since = unclaimed_since.setdefault(ahead.id, time.monotonic())
            if time.monotonic() - since > UNCLAIMED_SECONDS:
                break
        outcome = await write.finish_by(action.id, time.monotonic() + 1 if action.batch_id else math.inf, context)
    if unwanted:
        # The turn of one of them may have come just now.
        await _next_unclaimed(write.gate, action, unwanted)
    card = None if outcome.pending_action.has_ended else await card_of(write.gate, outcome.pending_action)
    return Answer(text_of(outcome), is_error=not outcome.written, card=card)


async def _next_unclaimed(gate: Connection, action: Action, unwanted: Collection[str]) -> Action | None:
    """The call that this action's batch waits for. An unwanted one is declined instead."""
    actions = (await _api.get_batch(gate, action.batch_id)).actions if action.batch_id else []
    due = next((each for each in actions if each.claimable), None)
    if due and due.id in unwanted:
        await _runtime.refuse(gate, due, "declined", SKIPPED)
        return None
    return due


def text_of(outcome: Outcome) -> str:
    if not outcome.written or outcome.output is None:
        return outcome.model_message
    return f"{outcome.model_message}\nResult: {json.dumps(outcome.output, ensure_ascii=False)}"


async def withdraw(gate: Connection, conversation_id: str, call_id: str) -> Action | None:
    """Does what a denial can do without waiting. Answers with the action if that isn't settled as unwritten."""
    action = await find(gate, conversation_id, call_id)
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
        later = await find(gate, conversation_id, call_id)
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


async def deny_all(gate: Connection, conversation_id: str, call_ids: Collection[str]) -> dict[str, str | None]:
    """`deny` under asyncio, for calls in any order: one of a batch can be declined only in its turn."""
    texts = await asyncio.gather(*(deny(gate, conversation_id, call_id) for call_id in call_ids))
    return dict(zip(call_ids, texts, strict=True))
