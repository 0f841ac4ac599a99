"""The API's routes. Both clients get their methods from here."""

import math
import time
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from ._connection import Connection, route
from ._models import (
    Action,
    ActionPage,
    AgentPolicy,
    Batch,
    BatchCall,
    BatchOutcome,
    DomainEvents,
    HistoryEntry,
    MutationPolicy,
    Outcome,
    Prepared,
    PreparedBatch,
    Preview,
    QueueMode,
    SearchPage,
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
    metadata: Mapping[str, Any] | None = None,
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
        **({} if metadata is None else {"metadata": metadata}),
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


async def staged_as(gate: Connection, conversation_id: str, call_id: str) -> list[Action]:
    """A call's action and its revisions, newest first."""
    page = await gate.get("actions", {"conversationId": conversation_id, "callId": call_id})
    return parse(ActionPage, page).actions


async def find(gate: Connection, /, conversation_id: str, call_id: str) -> Action | None:
    """The newest version of a call's action, if the call was staged. A repeat finds the action that it repeats."""
    return next(iter(await staged_as(gate, conversation_id, call_id)), None)


async def search(
    gate: Connection,
    /,
    *,
    record_id: str | None = None,
    entity_type: str | None = None,
    user_id: str | None = None,
    label: str | None = None,
    since: date | None = None,
    until: date | None = None,
    status: Status | None = None,
    past: bool | None = None,
    agent_id: str | None = None,
    tool_name: str | None = None,
    conversation_id: str | None = None,
    page_size: int | None = None,
    page_token: str | None = None,
) -> SearchPage:
    """The actions that meet every condition. `since` and `until` are dates in UTC, or times with a zone."""
    query = {
        "recordId": record_id,
        "entityType": entity_type,
        "userId": user_id,
        "label": label,
        "from": since and since.isoformat(),
        "to": until and until.isoformat(),
        "status": status,
        "past": past,
        "agentId": agent_id,
        "toolName": tool_name,
        "conversationId": conversation_id,
        "pageSize": page_size,
        "pageToken": page_token,
    }
    return parse(SearchPage, await gate.get("search", query))


async def history(gate: Connection, /, action_id: str) -> list[HistoryEntry]:
    """Each step that the action has taken, oldest first."""
    return [parse(HistoryEntry, entry) for entry in (await gate.get(route("actions", action_id, "history")))["entries"]]


async def domain_events(gate: Connection, /, action_id: str) -> DomainEvents:
    """What a confirmed action's write published. Only a person may ask."""
    return parse(DomainEvents, await gate.get(route("actions", action_id, "events")))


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


def _waiting(path: str, wait_seconds: int | None) -> str:
    return path if wait_seconds is None else f"{path}?waitSeconds={wait_seconds:d}"


async def confirm(
    gate: Connection, /, action_id: str, *, record_ids: Sequence[str] | None = None, wait_seconds: int | None = None
) -> Outcome:
    """Approves an action, or some of its records, and waits for the run. Only a person may.

    Without `wait_seconds`, it waits only about a second for a gated function that no process claims.
    """
    path = _waiting(route("actions", action_id, "confirm"), wait_seconds)
    return parse(Outcome, await gate.post(path, {} if record_ids is None else {"recordIds": record_ids}))


async def cancel(gate: Connection, /, action_id: str, *, reason: str | None = None) -> Outcome:
    """Cancels a pending action. The model is told the reason."""
    return parse(Outcome, await gate.post(route("actions", action_id, "cancel"), {"reason": reason}))


async def revise(gate: Connection, /, action_id: str, input: Mapping[str, Any]) -> Prepared:
    """Stages the action again with other input. Only a person may, and the new action needs its own confirm."""
    return parse(Prepared, await gate.post(route("actions", action_id, "revise"), {"input": input}))


async def refresh(gate: Connection, /, action_id: str) -> Prepared:
    """Stages the same call again, as after it expired. Only a person may, and the new action needs its own confirm."""
    return parse(Prepared, await gate.post(route("actions", action_id, "refresh"), {}))


async def undo(gate: Connection, /, action_id: str) -> Prepared:
    """Stages the reverse of a confirmed write. Only a person may, and the new action needs its own confirm."""
    return parse(Prepared, await gate.post(route("actions", action_id, "undo"), {}))


async def confirm_batch(
    gate: Connection, /, batch_id: str, *, approved_call_ids: Sequence[str], wait_seconds: int | None = None
) -> BatchOutcome:
    """Runs the named calls of a batch and cancels the others, or runs a whole plan. Only a person may."""
    path = _waiting(route("batches", batch_id, "confirm"), wait_seconds)
    return parse(BatchOutcome, await gate.post(path, {"approvedCallIds": approved_call_ids}))


async def cancel_batch(gate: Connection, /, batch_id: str, *, reason: str | None = None) -> BatchOutcome:
    """Cancels every call of a pending batch."""
    return parse(BatchOutcome, await gate.post(route("batches", batch_id, "cancel"), {"reason": reason}))


async def policies(gate: Connection, /) -> list[AgentPolicy]:
    """Each agent's policy in the person's scope."""
    return [parse(AgentPolicy, policy) for policy in (await gate.get("agents"))["policies"]]


async def get_policy(gate: Connection, /, agent_id: str) -> AgentPolicy:
    """One agent's policy in the person's scope."""
    return parse(AgentPolicy, await gate.get(route("agents", agent_id, "mutation-policy")))


async def set_policy(
    gate: Connection,
    /,
    agent_id: str,
    policy: MutationPolicy,
    *,
    notes: str | None = None,
    if_revision: int | None = None,
) -> AgentPolicy:
    """Tightens an agent's policy in a manager's scope. With `if_revision`, a change made since is `stale_version`."""
    body = {"mutationPolicy": policy, "notes": notes, "ifRevision": if_revision}
    return parse(AgentPolicy, await gate.post(route("agents", agent_id, "mutation-policy"), body))


async def clear_policy(gate: Connection, /, agent_id: str, *, if_revision: int | None = None) -> AgentPolicy:
    """Removes what `set_policy` set."""
    return parse(
        AgentPolicy, await gate.delete(route("agents", agent_id, "mutation-policy"), {"ifRevision": if_revision})
    )
