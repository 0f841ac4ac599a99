"""The API's objects, with their fields in snake case."""

from datetime import datetime
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

WriteGate = Literal["per-write", "plan-reviewed"]
QueueMode = Literal["inline", "stack"]
Status = Literal["pending", "executing", "confirmed", "failed", "cancelled", "expired"]
MutationPolicy = Literal["read-only", "destructive-confirm-required", "confirm-required"]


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
    bound_at: str | None = Field(default=None, exclude=True)
    """In a plan: where a binding fills this field into the input. Only the gate sets it."""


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
    metadata: dict[str, Any] | None = Field(default=None, exclude_if=lambda metadata: metadata is None)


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


class ApprovalRule(Model):
    features: list[str]
    count: int
    allow_self_approval: bool


class Approval(Model):
    """One person's yes."""

    user_id: str
    at: datetime
    features: list[str] = []
    call_declined: bool = False
    declined_record_ids: list[str] = []


class Origin(Model):
    """The action from which a person staged this one."""

    kind: Literal["revise", "refresh", "undo"]
    action_id: str
    user_id: str
    input_changes: list[FieldDiff] = []
    """How the input differs from what the agent asked for. Each field is a JSON Pointer."""
    not_undone_count: int = 0


class Repeat(Model):
    """How an earlier, identical call ended."""

    status: Status
    error_code: str | None = None


class FollowUp(Model):
    """A later action, and where it stands."""

    action_id: str
    status: Status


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
    tenant_id: str = ""
    organization_id: str | None = None
    metadata: dict[str, Any] = {}
    write_gate: WriteGate | None = None
    queue_mode: QueueMode = "inline"
    runs_in_runtime: bool = False
    awaits_runtime: bool = False
    """Approved, and not yet claimed. Unlike `claimable`, it is true while the call waits its turn in a batch."""
    skips_records: bool = False
    undoable: bool = False
    bindings: list[Binding] = []
    approval_rule: ApprovalRule | None = None
    approvals: list[Approval] = []
    origin: Origin | None = None
    repeat: Repeat | None = None
    restaged: FollowUp | None = None
    undo: FollowUp | None = None
    undone_record_count: int = 0
    new_record_ids: dict[str, str] = {}
    revised_by_user_ids: list[str] = []
    left_out_record_ids: list[str] = []
    call_left_out: bool = False

    @property
    def has_ended(self) -> bool:
        return self.status not in ("pending", "executing")


class ActionPage(Model):
    actions: list[Action]
    next_page_token: str | None


class SearchPage(ActionPage):
    total: int
    """On all pages. The count stops at 10,000."""
    total_is_exact: bool


class HistoryEntry(Model):
    at: datetime
    step: str
    user_id: str | None = None
    reason: str | None = None
    detail: Any = None


class DomainEvent(Model):
    """What a write published, such as `catalog.product.updated`."""

    event_id: str
    subject: str
    payload: Any


class DomainEvents(Model):
    events: list[DomainEvent]
    truncated: bool


class PolicyOverride(Model):
    organization_id: str | None = None
    mutation_policy: MutationPolicy
    notes: str | None = None
    updated_by_user_id: str
    updated_at: datetime


class AgentPolicy(Model):
    agent_id: str
    code_declared: MutationPolicy
    """What the configuration declares."""
    override: PolicyOverride | None = None
    """That of the caller's own scope: their organization, or else the whole tenant."""
    effective: MutationPolicy
    revision: int


class Batch(Model):
    """One model turn's calls, or a plan, in the order that they run."""

    id: str
    title: str | None
    approval_url: str
    actions: list[Action]
    write_gate: WriteGate | None = None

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
    ok: bool = True
    """False if the action failed or expired, or someone else cancelled it. It is true while pending: see `written`."""

    @property
    def written(self) -> bool:
        """Whether the write is known to have happened. Any records that it skipped are in `failed_records`."""
        return self.status == "confirmed"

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
    ok: bool = True

    @property
    def written(self) -> bool:
        """Whether every call is known to have written."""
        return all(action.status == "confirmed" for action in self.batch.actions)


class Card(Model):
    """Where a person decides on a paused turn: one action, or a batch that starts with it."""

    action_id: str
    batch_id: str | None
    approval_url: str


class Claim(Model):
    granted: bool
    input: Any
    idempotency_key: str | None
    lease_seconds: int
    pending_action: Action
    record_ids: list[str] = []
    model_message: str = ""
