"""What a gated function can learn about the call that it serves."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from ._models import Action, RecordChange


@dataclass(frozen=True, kw_only=True)
class Call:
    """A call of a gated function. The preview that stages it sees only the fields before `action_id`."""

    tool_name: str
    tenant_id: str
    organization_id: str | None
    user_id: str
    """For whom the agent asked, which need not be who approved."""
    conversation_id: str | None
    call_id: str | None
    metadata: Mapping[str, Any]
    action_id: str | None = None
    records: Sequence[RecordChange] = ()
    """What the person was shown."""
    record_ids: Sequence[str] = ()
    """Once claimed: the records that may be written. With `skips_records`, the function must leave the others."""
    idempotency_key: str | None = None
    """Once claimed: a key to pass to whatever the function calls, so that that too can drop a repeat."""

    @property
    def versions(self) -> dict[str, str]:
        """The versions that were shown, by record id. A write on this condition closes the gap after the check."""
        return {record.record_id: record.record_version for record in self.records if record.record_version is not None}


_current: ContextVar[Call] = ContextVar("countersign_call")


def current_call() -> Call:
    """Inside a gated function, its preview or its versions function: the call that it serves."""
    if (call := _current.get(None)) is None:
        raise LookupError("no gated function is running")
    return call


def idempotency_key() -> str:
    """Inside a gated function: a key to pass to whatever it calls, so that that too can drop a repeat."""
    if (key := current_call().idempotency_key) is None:
        raise LookupError("no gated function is running")
    return key


def call_of(action: Action) -> Call:
    return Call(
        tool_name=action.tool_name,
        tenant_id=action.tenant_id,
        organization_id=action.organization_id,
        user_id=action.created_by_user_id,
        conversation_id=action.conversation_id,
        call_id=action.call_id,
        metadata=action.metadata,
        action_id=action.id,
        records=action.records,
    )


@contextmanager
def during(call: Call) -> Iterator[None]:
    previous = _current.set(call)
    try:
        yield
    finally:
        _current.reset(previous)
