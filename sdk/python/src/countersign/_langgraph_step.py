"""What one tool call can learn of the model's turn from a running graph."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.config import get_config

from ._io import BlockingIo, Io
from ._langchain_function import Run, message_in
from ._turn import ModelCall
from ._write import Write

# Such as `call_0` or `functions.refund:0`.
_COUNTER = re.compile(r"(^|[\W_]|^call)\d{1,6}$")


@dataclass(frozen=True)
class Step:
    """The writes of one message from the model."""

    message: AIMessage
    suffix: str
    """Makes an id unique to this message."""
    calls: Sequence[ModelCall]
    own: Sequence[ModelCall]
    """Which of them the running call is. There are several only if nothing tells them apart."""
    model_ids: Mapping[str, str]
    """By the gate's id, for each call that has an id to itself."""

    async def answered(self, io: Io) -> list[str]:
        """The calls whose tasks have ended, as when a middleware answered. The state has them only after the step."""
        if len(self.calls) == 1:
            return []
        written = await _pending_writes(io)
        return [id for id, model_id in self.model_ids.items() if message_in(written, model_id)]


def step_of(run: Run, reached: ModelCall, name: str, writes: Mapping[str, Write]) -> Step | None:
    """`reached` is the call as it came to the tool `name`. None if the state doesn't have it."""
    if (found := next(_messages_with(run), None)) is None:
        return None
    before, message, after = found
    used = {call["id"] for other in before if isinstance(other, AIMessage) for call in other.tool_calls}
    answered = {other.tool_call_id for other in after if isinstance(other, ToolMessage)}
    uses = Counter(call["id"] for call in message.tool_calls)
    suffix = "@" + hashlib.sha256((message.id or str(len(before))).encode()).hexdigest()[:12]
    calls, same_id, model_ids = [], [], {}
    for position, call in enumerate(message.tool_calls):
        if not (id := call["id"]) or uses[id] > 1:
            id = f"{id or ''}{suffix}.{position}"
        else:
            # The gate would take a reused id for a replay. A counter's earlier use may have left the history.
            model_id, id = id, id + suffix if id in used or _COUNTER.search(id) else id
            model_ids[id] = model_id
        if call["id"] == run.call_id and (call["name"] == name or uses[run.call_id] == 1):
            is_as_asked = call["name"] == name
            same_id.append(ModelCall(id, reached.write, call["args"] if is_as_asked else reached.arguments))
            calls.append(same_id[-1])
        elif call["name"] in writes and call["id"] not in answered:
            calls.append(ModelCall(id, writes[call["name"]], call["args"]))
    if not same_id:
        return None
    own = [call for call in same_id if call.arguments == reached.arguments] or same_id
    if len(calls) == 1:
        # What reached the tool, which a middleware may have changed.
        calls = own = [replace(reached, id=calls[0].id)]
    staged_ids = {call.id: model_ids[call.id] for call in calls if call.id in model_ids}
    return Step(message, suffix, calls, own, staged_ids)


def _messages_with(run: Run) -> Iterator[tuple[Sequence[Any], AIMessage, Sequence[Any]]]:
    """The model's message that has this call, with those before and after it."""
    state = run.runtime.state if run.runtime else []
    fields = state if isinstance(state, Mapping) else getattr(state, "__dict__", {"messages": state})
    for messages in [fields.get("messages"), *fields.values()]:
        if isinstance(messages, list | tuple):
            at = max((at for at, message in enumerate(messages) if isinstance(message, AIMessage)), default=None)
            if at is not None and any(call["id"] == run.call_id for call in messages[at].tool_calls):
                yield messages[:at], messages[at], messages[at + 1 :]


async def _pending_writes(io: Io) -> list[Any]:
    task = get_config()["configurable"]
    namespace = task.get("checkpoint_ns", "").rpartition("|")[0]
    saver, checkpoint_id = task.get("__pregel_checkpointer"), task.get("checkpoint_map", {}).get(namespace)
    if not (saver and checkpoint_id):
        return []
    at = {"configurable": {"thread_id": task["thread_id"], "checkpoint_ns": namespace, "checkpoint_id": checkpoint_id}}
    saved = saver.get_tuple(at) if isinstance(io, BlockingIo) else await saver.aget_tuple(at)
    return [value for _, _, value in (saved and saved.pending_writes) or []]
