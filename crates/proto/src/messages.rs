//! Pairs each type with its message. Both sides are struct literals, so a field missing here doesn't compile.

use countersign_types::{self as types, Result};

use crate::v1;
use crate::wire::{Wire, missing};

/// An enum whose variants have the same names on both sides. Protobuf's zero is `None`, or an error.
macro_rules! enums {
    ($($name:ident { $($variant:ident),* })*) => {$(
        impl Wire<i32> for types::$name {
            fn into_wire(self) -> i32 {
                match self { $(Self::$variant => v1::$name::$variant.into()),* }
            }

            fn from_wire(wire: i32) -> Result<Self> {
                match v1::$name::try_from(wire) {
                    $(Ok(v1::$name::$variant) => Ok(Self::$variant),)*
                    Ok(v1::$name::Unspecified) | Err(_) => Err(missing()),
                }
            }
        }

        impl Wire<i32> for Option<types::$name> {
            fn into_wire(self) -> i32 {
                self.map_or(0, Wire::into_wire)
            }

            fn from_wire(wire: i32) -> Result<Self> {
                (wire != 0).then(|| Wire::from_wire(wire)).transpose()
            }
        }
    )*};
}

/// `Type = Message { fields of the same name; field = its name on the wire }`
macro_rules! messages {
    ($($name:ident = $message:ident { $($same:ident),* $(; $($field:ident = $wire:ident),*)? })*) => {$(
        impl Wire<v1::$message> for types::$name {
            fn into_wire(self) -> v1::$message {
                v1::$message {
                    $($same: self.$same.into_wire(),)*
                    $($($wire: self.$field.into_wire(),)*)?
                }
            }

            fn from_wire(wire: v1::$message) -> Result<Self> {
                Ok(Self {
                    $($same: field(wire.$same, stringify!($same))?,)*
                    $($($field: field(wire.$wire, stringify!($wire))?,)*)?
                })
            }
        }

        impl Wire<Option<v1::$message>> for types::$name {
            fn into_wire(self) -> Option<v1::$message> {
                Some(self.into_wire())
            }

            fn from_wire(wire: Option<v1::$message>) -> Result<Self> {
                Self::from_wire(wire.ok_or_else(missing)?)
            }
        }
    )*};
}

/// For types that are non-exhaustive: `Type = Message, constructor(its fields) { the other fields, as above }`
macro_rules! open_messages {
    ($($name:ident = $message:ident, $new:ident($($given:ident),*) { $($set:ident),* $(; $field:ident = $wire:ident)? })*) => {$(
        impl Wire<v1::$message> for types::$name {
            fn into_wire(self) -> v1::$message {
                v1::$message {
                    $($given: self.$given.into_wire(),)*
                    $($set: self.$set.into_wire(),)*
                    $($wire: self.$field.into_wire(),)?
                }
            }

            fn from_wire(wire: v1::$message) -> Result<Self> {
                #[allow(unused_mut, reason = "some constructors take every field")]
                let mut value = Self::$new($(field(wire.$given, stringify!($given))?),*);
                $(value.$set = field(wire.$set, stringify!($set))?;)*
                $(value.$field = field(wire.$wire, stringify!($wire))?;)?
                Ok(value)
            }
        }
    )*};
}

pub(crate) fn field<P, T: Wire<P>>(wire: P, name: &str) -> Result<T> {
    T::from_wire(wire).map_err(|error| error.context(name))
}

enums! {
    Status { Pending, Executing, Confirmed, Failed, Cancelled, Expired }
    Tier { Read, Write, Danger }
    WriteGate { PerWrite, PlanReviewed }
    QueueMode { Inline, Stack }
    IntentKind { Create, Update, Delete }
    OriginKind { Revise, Refresh, Undo }
    MutationPolicy { ReadOnly, DestructiveConfirmRequired, ConfirmRequired }
}

messages! {
    Action = Action {
        id, tenant_id, organization_id, agent_id, tool_name, conversation_id, call_id, status, tier, write_gate,
        queue_mode, intent, approval_url, records, target_entity_type, target_record_id, field_diff, record_version,
        side_effects_summary, runs_in_runtime, skips_records, undoable, batch_id, approved_by_name, bindings,
        approval_rule, approvals, origin, repeat_of, repeat, superseded_by, cancel_reason, failed_records,
        execution_result, created_by_user_id, created_at, expires_at, resolved_at, resolved_by_user_id, claimable,
        input_notes, record_groups, revised_by_user_ids, left_out_record_ids, call_left_out, restaged, undo,
        undone_record_count, new_record_ids, http_request, awaits_runtime;
        input = input_json, server_defaults = server_defaults_json, metadata = metadata_json
    }
    Batch = Batch { id, title, write_gate, approval_url, actions }
    Intent = Intent { kind, label }
    RecordChange = RecordChange { record_id, entity_type, label, field_diff, record_version }
    FieldDiff = FieldDiff {
        field, field_label, before_display, after_display, bound_at; before = before_json, after = after_json
    }
    RecordVersion = RecordVersion { record_id, version }
    Binding = Binding { pointer, from_call_id, result_pointer }
    ApprovalRule = ApprovalRule { features, count, allow_self_approval }
    Approval = Approval { user_id, at, features, call_declined, declined_record_ids }
    Origin = Origin { kind, action_id, user_id, input_changes, not_undone_count }
    Repeat = Repeat { status, error_code }
    Failure = Failure { code, message }
    FailedRecord = FailedRecord { record_id, error }
    ExecutionResult = ExecutionResult { record_id, record_ids, truncated, error; output = output_json }

    ToolInfo = ToolInfo { name, description, tier, runs_in_runtime; input_schema = input_schema_json }
    UiPart = UiPart { component_id; props = props_json }
    Prepared = Prepared { pending_action, ui_part, collapsed, model_message }
    PreparedBatch = PreparedBatch { batch, ui_part, collapsed, model_message }

    Outcome = Outcome { ok, pending_action, mutation_result, model_message }
    BatchOutcome = BatchOutcome { ok, batch, model_message }
    Claim = ClaimResponse {
        granted, idempotency_key, lease_seconds, pending_action, model_message, record_ids; input = input_json
    }
    ListFilter = ListRequest { status, past, agent_id, tool_name, conversation_id, page_size, page_token }
    ActionPage = ListResponse { actions, next_page_token }
    HistoryEntry = HistoryEntry { at, step, user_id, reason; detail = detail_json }
    Changes = WaitForChangesResponse { action_ids, reset, cursor }
    Identity = WhoAmIResponse { user_id, tenant_id, organization_id, features, now }
    AgentPolicy = AgentPolicy { agent_id, code_declared, own_override, effective, revision }
    PolicyOverride = PolicyOverride { organization_id, mutation_policy, notes, updated_by_user_id, updated_at }

    ToolDescription = DescribeResponse {
        description, intent, keeps_receipts, skips_records, revision; input_schema = input_schema_json
    }
    Preview = PreviewResponse { records, side_effects_summary }
    Receipt = Receipt { error, written, failed_records, events; output = output_json }
    DomainEvent = DomainEvent { subject; payload = payload_json }
}

open_messages! {
    RecordGroup = RecordGroup, default() { statement, table, operation, record_count, summary, cascade_from, is_whole_table }
    HttpRequest = HttpRequest, default() { method, target, headers, body }
    Requester = Requester, default() { tenant_id, organization_id, user_id, agent_id }
    FollowUp = FollowUp, new(action_id, status) {}
    PolicyChange = PolicyChange, new(at, user_id) { organization_id, mutation_policy, notes }
    Search = SearchRequest, default() {
        record_id, entity_type, user_id, from, to, agent_id, tool_name, conversation_id, status, past, label, page_size,
        page_token
    }
    SearchPage = SearchResponse, default() { actions, next_page_token, total, total_is_exact }
    PublishedEvent = PublishedEvent, default() { event_id, subject; payload = payload_json }
    DomainEventPage = ListDomainEventsResponse, default() { events, truncated }
}
