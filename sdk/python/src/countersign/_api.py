"""The API's routes. Both clients get their methods from here."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ._connection import Connection, route
from ._models import (
    Action,
    ActionPage,
    Batch,
    BatchCall,
    BatchOutcome,
    Outcome,
    Prepared,
    PreparedBatch,
    Preview,
    QueueMode,
    Status,
    ToolInfo,
    WriteGate,
    parse,
)


def deadline_after(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


async def tools(gate: Connection, /) -> list[ToolInfo]:
    """The tools that this agent may use now."""
    return [parse(ToolInfo, tool) for tool in (await gate.get("tools"))["tools"]]


async def read(gate: Connection, /, tool_name: str, input: Mapping[str, Any]) -> Any:
    """Runs a tool of the `read` tier, and returns its output."""
    return (await gate.post(route("tools", tool_name, "read"), {"input": input}))["output"]


async def prepare(
    gate: Connection,
    /,
    tool_name: str,
    input: Mapping[str, Any],
    *,
    write_gate: WriteGate,
    conversation_id: str | None = None,
    call_id: str | None = None,
    queue_mode: QueueMode | None = None,
    preview: Preview | None = None,
) -> Prepared:
    """Stages a write. The same `call_id` in the same conversation always answers with the same action."""
    body = {
        "toolName": tool_name,
        "input": input,
        "writeGate": write_gate,
        "conversationId": conversation_id,
        "callId": call_id,
        "queueMode": queue_mode,
        "preview": preview,
    }
    return parse(Prepared, await gate.post("actions", body))


async def prepare_batch(
    gate: Connection,
    /,
    calls: Sequence[BatchCall],
    *,
    write_gate: WriteGate,
    conversation_id: str,
    title: str | None = None,
    queue_mode: QueueMode | None = None,
) -> PreparedBatch:
    """Stages all of the calls behind one card, or none of them. A plan is a titled batch under `plan-reviewed`."""
    body = {
        "calls": calls,
        "writeGate": write_gate,
        "conversationId": conversation_id,
        "title": title,
        "queueMode": queue_mode,
    }
    return parse(PreparedBatch, await gate.post("batches", body))


async def get(gate: Connection, /, action_id: str) -> Action:
    """The action as it is now."""
    return parse(Action, await gate.get(route("actions", action_id)))


async def get_batch(gate: Connection, /, batch_id: str) -> Batch:
    """The batch as it is now."""
    return parse(Batch, await gate.get(route("batches", batch_id)))


async def actions(
    gate: Connection,
    /,
    *,
    status: Status | None = None,
    agent_id: str | None = None,
    tool_name: str | None = None,
    conversation_id: str | None = None,
    page_size: int | None = None,
    page_token: str | None = None,
) -> ActionPage:
    """A page of the actions that the caller may see, newest first."""
    query = {
        "status": status,
        "agentId": agent_id,
        "toolName": tool_name,
        "conversationId": conversation_id,
        "pageSize": page_size,
        "pageToken": page_token,
    }
    return parse(ActionPage, await gate.get("actions", query))


async def wait_until(gate: Connection, action_id: str, deadline: float, *, or_claimable: bool = False) -> Outcome:
    while True:
        answer = await gate.long_poll(route("actions", action_id, "wait"), deadline, {"untilClaimable": or_claimable})
        outcome = parse(Outcome, answer)
        action = outcome.pending_action
        if action.has_ended or (or_claimable and action.claimable) or time.monotonic() >= deadline:
            return outcome
        action_id = action.id


async def wait(gate: Connection, /, action_id: str, *, timeout: float | None = None) -> Outcome:
    """Waits until the action, or the one that superseded it, has ended. After `timeout` seconds it answers as it is."""
    return await wait_until(gate, action_id, deadline_after(timeout))


async def wait_batch(gate: Connection, /, batch_id: str, *, timeout: float | None = None) -> BatchOutcome:
    """Waits until every call of the batch has ended. After `timeout` seconds it answers as it is."""
    deadline = deadline_after(timeout)
    while True:
        outcome = parse(BatchOutcome, await gate.long_poll(route("batches", batch_id, "wait"), deadline))
        if outcome.batch.has_ended or time.monotonic() >= deadline:
            return outcome
        batch_id = outcome.batch.id


async def confirm(
    gate: Connection, /, action_id: str, *, record_ids: Sequence[str] | None = None, wait_seconds: int = 25
) -> Outcome:
    """Approves an action, or some of its records, and waits up to `wait_seconds` for the run. Only a person may."""
    path = f"{route('actions', action_id, 'confirm')}?waitSeconds={wait_seconds:d}"
    return parse(Outcome, await gate.post(path, {} if record_ids is None else {"recordIds": record_ids}))


async def cancel(gate: Connection, /, action_id: str, *, reason: str | None = None) -> Outcome:
    """Cancels a pending action. The model is told the reason."""
    return parse(Outcome, await gate.post(route("actions", action_id, "cancel"), {"reason": reason}))


async def revise(gate: Connection, /, action_id: str, input: Mapping[str, Any]) -> Prepared:
    """Stages the action again with other input. Only a person may, and the new action needs its own confirm."""
    return parse(Prepared, await gate.post(route("actions", action_id, "revise"), {"input": input}))


async def confirm_batch(gate: Connection, /, batch_id: str, *, approved_call_ids: Sequence[str]) -> BatchOutcome:
    """Runs the named calls of a batch and cancels the others, or runs a whole plan. Only a person may."""
    body = {"approvedCallIds": approved_call_ids}
    return parse(BatchOutcome, await gate.post(route("batches", batch_id, "confirm"), body))


async def cancel_batch(gate: Connection, /, batch_id: str, *, reason: str | None = None) -> BatchOutcome:
    """Cancels every call of a pending batch."""
    return parse(BatchOutcome, await gate.post(route("batches", batch_id, "cancel"), {"reason": reason}))
