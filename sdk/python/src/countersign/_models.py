"""The API's objects, with their fields in snake case."""

from datetime import datetime
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

WriteGate = Literal["per-write", "plan-reviewed"]
QueueMode = Literal["inline", "stack"]
Status = Literal["pending", "executing", "confirmed", "failed", "cancelled", "expired"]


class Model(BaseModel):
    # Extra fields are forbidden because a misspelt `record_version` would silently turn the stale check off.
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, frozen=True, extra="forbid", ser_json_inf_nan="constants"
    )


M = TypeVar("M", bound=Model)


def parse(model: type[M], answer: Any) -> M:
    """The gate's answers have more fields than these models, and may gain others."""
    return model.model_validate(answer, extra="ignore")


class FieldDiff(Model):
    """One field's change. The label and the display texts are only ever shown."""

    field: str
    before: Any = None
    after: Any = None
    field_label: str | None = None
    before_display: str | None = None
    after_display: str | None = None


class RecordChange(Model):
    """What an action does to one record. With a `record_version`, it runs only while the record has that version."""

    record_id: str
    entity_type: str = ""
    label: str = ""
    field_diff: list[FieldDiff] = []
    record_version: str | None = None


class RecordGroup(Model):
    """What one statement of a SQL change does to one table. It covers the action's next `record_count` records."""

    statement: int
    """Counted from 1."""
    table: str
    operation: Literal["create", "update", "delete"]
    record_count: int
    summary: str
    cascade_from: str | None = None
    """The table whose change reaches these rows through a foreign key."""
    is_whole_table: bool = False


class Preview(Model):
    """What a call would change."""

    records: list[RecordChange] = []
    side_effects_summary: str | None = None


class Binding(Model):
    """In a plan: fills `pointer` in this call's input from `result_pointer` in an earlier call's result."""

    pointer: str
    from_call_id: str
    result_pointer: str


class BatchCall(Model):
    call_id: str
    tool_name: str
    input: dict[str, Any]
    bindings: list[Binding] = []
    preview: Preview | None = None


class ToolInfo(Model):
    name: str
    description: str
    tier: Literal["read", "write", "danger"]
    input_schema: dict[str, Any]
    runs_in_runtime: bool


class Failure(Model):
    code: str
    message: str


class FailedRecord(Model):
    record_id: str
    error: Failure


class ExecutionResult(Model):
    """What a run came to. It has `error` exactly when the action failed."""

    record_id: str | None = None
    record_ids: list[str] = []
    output: Any = None
    truncated: bool = False
    error: Failure | None = None


class Intent(Model):
    kind: Literal["create", "update", "delete"]
    label: str


class HttpRequest(Model):
    """A write to an HTTP API as it will be sent, less its credentials and its idempotency key."""

    method: str
    target: str
    """The path and the query, after the API's base URL."""
    headers: dict[str, str] = {}
    body: str | None = None


class Action(Model):
    """A staged write and what has become of it."""

    id: str
    agent_id: str
    tool_name: str
    conversation_id: str | None
    call_id: str | None
    status: Status
    tier: Literal["read", "write", "danger"]
    intent: Intent
    approval_url: str
    input: dict[str, Any]
    input_notes: list[str] = []
    """Where the input was taken in a way that its sender may not have meant."""
    server_defaults: dict[str, Any] = {}
    """The defaults that an MCP server or an HTTP API declares for fields that are not sent, by JSON Pointer."""
    http_request: HttpRequest | None = None
    records: list[RecordChange]
    record_groups: list[RecordGroup] = []
    """Only a SQL change has these. They are in the order of `records`."""
    side_effects_summary: str | None
    claimable: bool
    batch_id: str | None
    approved_by_name: bool
    repeat_of: str | None
    superseded_by: str | None
    cancel_reason: str | None
    failed_records: list[FailedRecord]
    execution_result: ExecutionResult | None
    created_by_user_id: str
    created_at: datetime
    expires_at: datetime
    resolved_at: datetime | None
    resolved_by_user_id: str | None

    @property
    def has_ended(self) -> bool:
        return self.status not in ("pending", "executing")


class ActionPage(Model):
    actions: list[Action]
    next_page_token: str | None


class Batch(Model):
    """One model turn's calls, or a plan, in the order that they run."""

    id: str
    title: str | None
    approval_url: str
    actions: list[Action]

    @property
    def has_ended(self) -> bool:
        return all(action.has_ended for action in self.actions)


class Prepared(Model):
    pending_action: Action
    ui_part: dict[str, Any]
    collapsed: bool
    """The call repeats an earlier one: this is that action, and nothing new was staged."""
    model_message: str


class PreparedBatch(Model):
    batch: Batch
    ui_part: dict[str, Any]
    collapsed: bool
    model_message: str


class Outcome(Model):
    """Where an action stands. After a time-out it may still be pending or executing."""

    pending_action: Action
    model_message: str

    @property
    def status(self) -> Status:
        return self.pending_action.status

    @property
    def output(self) -> Any:
        """The tool's answer, as JSON values."""
        result = self.pending_action.execution_result
        return result.output if result else None

    @property
    def error(self) -> Failure | None:
        """Why the action failed, if it did."""
        result = self.pending_action.execution_result
        return result.error if result else None


class BatchOutcome(Model):
    batch: Batch
    model_message: str


class Claim(Model):
    granted: bool
    input: Any
    idempotency_key: str | None
    lease_seconds: int
    pending_action: Action
