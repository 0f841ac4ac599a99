//! An action as it is stored. Field names are column names.

use std::collections::{BTreeMap, HashMap, HashSet};

use countersign_types::{
    Approval, ApprovalRule, Binding, Code, Error, ExecutionResult, FailedRecord, Failure, FieldDiff, HttpRequest,
    Intent, Origin, QueueMode, RecordChange, RecordGroup, RecordVersion, Repeat, Result, Status, Tier, WriteGate,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use time::OffsetDateTime;
use uuid::Uuid;

use crate::caller::Requester;
use crate::follow_ups::Descendant;
use crate::ids::{ActionId, BatchId, ProposalId};
use crate::left_out::LeftOut;
use crate::phase::Phase;

/// The edges of an action's life. Postgres enforces the same ones.
pub fn may_become(from: Status, to: Status) -> bool {
    use Status::*;
    matches!((from, to), (Pending, Executing | Cancelled | Expired) | (Executing, Confirmed | Failed))
}

/// What is fixed when an action is staged, and never changes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Staged {
    pub id: ActionId,
    #[serde(flatten)]
    pub requester: Requester,
    pub tool_name: String,
    pub conversation_id: Option<String>,
    pub call_id: Option<String>,
    pub metadata: Map<String, Value>,
    pub tier: Tier,
    pub write_gate: WriteGate,
    pub queue_mode: QueueMode,
    pub intent: Intent,
    pub normalized_input: Value,
    pub records: Vec<RecordChange>,
    pub side_effects_summary: Option<String>,
    pub input_notes: Vec<String>,
    pub record_groups: Vec<RecordGroup>,
    pub http_request: Option<HttpRequest>,
    pub server_defaults: Map<String, Value>,
    /// How its provider will bring the records about, all of them or none. Only the provider reads it.
    pub plan: Option<String>,
    /// Identifies what the tool pointed at. If that changes, the same input means something else.
    pub target_fingerprint: String,
    pub runs_in_runtime: bool,
    pub skips_records: bool,
    pub undoable: bool,
    pub idempotency_key: String,
    /// Counts the actions under this key. It is unique with the key, so of two racing prepares one loses.
    pub generation: i32,
    pub batch_id: Option<BatchId>,
    pub batch_position: i32,
    pub batch_title: Option<String>,
    pub approved_by_name: bool,
    pub bindings: Vec<Binding>,
    pub approval_rule: Option<ApprovalRule>,
    /// Those who shaped the input, and so count as the requester when self-approval is barred.
    pub revised_by_user_ids: Vec<String>,
    pub origin: Option<Origin>,
    pub repeat_of: Option<ActionId>,
    pub repeat: Option<Repeat>,
}

impl Staged {
    /// Says which call an error is about, if there can be several.
    pub fn blame(&self, error: Error) -> Error {
        blame_call(self.call_id.as_deref().filter(|_| self.batch_id.is_some()), error)
    }

    /// Whether its other records may run when one is stale. A plan, and a SQL change, go whole.
    pub fn skips_stale_records(&self) -> bool {
        let is_in_plan = self.batch_id.is_some() && self.write_gate == WriteGate::PlanReviewed;
        self.skips_records && !is_in_plan && self.plan.is_none()
    }

    pub fn only_record(&self) -> Option<&RecordChange> {
        self.records.first().filter(|_| self.records.len() == 1)
    }
    pub fn versions(&self) -> impl Iterator<Item = RecordVersion> {
        versions_of(&self.records).filter(|record| record.version.is_some())
    }
}

pub fn blame_call(call_id: Option<&str>, error: Error) -> Error {
    call_id.into_iter().fold(error, |error, call_id| error.context(format_args!("call {call_id:.100}")))
}

pub fn versions_of(records: &[RecordChange]) -> impl Iterator<Item = RecordVersion> {
    records
        .iter()
        .map(|record| RecordVersion { record_id: record.record_id.clone(), version: record.record_version.clone() })
}

/// How a record is, if nothing but its action has touched it.
#[derive(Debug)]
pub struct Expected<'a> {
    pub record_id: &'a str,
    pub version: Option<&'a str>,
    is_written: bool,
    diffs: &'a [FieldDiff],
}

impl Expected<'_> {
    /// The changed fields, for a provider whose versions may not cover them.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Value)> {
        let known = self.diffs.iter().filter(|diff| !(self.is_written && diff.bound_at.is_some()));
        known.map(|diff| (diff.field.as_str(), if self.is_written { &diff.after } else { &diff.before }))
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct StoredAction {
    #[serde(flatten)]
    pub staged: Staged,
    #[serde(flatten)]
    pub phase: Phase,
    pub approvals: Vec<Approval>,
    pub left_out: LeftOut,
    /// What was staged from it after it had ended, at any remove. It is no column, and only a read fills it in.
    #[serde(skip)]
    pub descendants: Vec<Descendant>,
    pub failed_records: Vec<FailedRecord>,
    pub execution_result: Option<ExecutionResult>,
    /// The written records, as the write left them.
    pub written_versions: Vec<RecordVersion>,
    pub superseded_by: Option<Uuid>,
    pub cancel_reason: Option<String>,
    pub resolved_by_user_id: Option<String>,
    /// Whether the provider kept receipts when the action was approved.
    pub keeps_receipts: bool,
    /// The trace of the request that staged it, and then of the one that decided it.
    pub traceparent: Option<String>,
    #[serde(with = "time::serde::rfc3339")]
    pub created_at: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339")]
    pub expires_at: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339::option")]
    pub resolved_at: Option<OffsetDateTime>,
}

impl StoredAction {
    /// As it is stored at first.
    pub fn pending(
        staged: Staged,
        left_out: LeftOut,
        created_at: OffsetDateTime,
        expires_at: OffsetDateTime,
        traceparent: Option<String>,
    ) -> Self {
        Self {
            staged,
            phase: Phase::Pending,
            approvals: Vec::new(),
            left_out,
            descendants: Vec::new(),
            failed_records: Vec::new(),
            execution_result: None,
            written_versions: Vec::new(),
            superseded_by: None,
            cancel_reason: None,
            resolved_by_user_id: None,
            keeps_receipts: false,
            traceparent,
            created_at,
            expires_at,
            resolved_at: None,
        }
    }

    pub fn id(&self) -> ActionId {
        self.staged.id
    }

    pub fn status(&self) -> Status {
        self.phase.status()
    }

    pub fn was_approved(&self) -> bool {
        matches!(self.status(), Status::Executing | Status::Confirmed | Status::Failed)
    }

    /// Every record was declined by some approver, or went stale.
    pub fn has_nothing_left(&self) -> bool {
        !self.failed_records.is_empty() && self.failed_records.len() == self.staged.records.len()
    }

    /// Its records as it left them, or as they were shown if it hasn't written them.
    pub fn expected_records(&self) -> Vec<Expected<'_>> {
        let shown = &self.staged.records;
        let diffs: HashMap<_, _> =
            shown.iter().map(|record| (&record.record_id, record.field_diff.as_slice())).collect();
        let written_ids: HashSet<_> = self.written_versions.iter().map(|record| &record.record_id).collect();
        let untouched =
            shown.iter().filter(|record| record.record_version.is_some() && !written_ids.contains(&record.record_id));
        let untouched = untouched.map(|record| (&record.record_id, &record.record_version, false));
        let written = self.written_versions.iter().map(|record| (&record.record_id, &record.version, true));
        let records = untouched.chain(written).map(|(record_id, version, is_written)| Expected {
            record_id,
            version: version.as_deref(),
            is_written,
            diffs: diffs.get(record_id).copied().unwrap_or_default(),
        });
        records.collect()
    }

    /// Those that haven't failed. Of a confirmed action, they are in the order of `written_versions`.
    pub fn written_records(&self) -> Vec<&RecordChange> {
        let failed: HashSet<_> = self.failed_records.iter().map(|record| &record.record_id).collect();
        self.staged.records.iter().filter(|record| !failed.contains(&record.record_id)).collect()
    }

    /// The ids that created records got, by those under which they were shown.
    pub fn new_record_ids(&self) -> BTreeMap<String, String> {
        if self.staged.records.iter().all(|record| record.record_version.is_some()) {
            return BTreeMap::new();
        }
        let mut unplaced: Vec<_> = self.written_records().into_iter().map(|record| &record.record_id).collect();
        let mut known: HashSet<_> = unplaced.iter().copied().collect();
        let written = self.written_versions.iter().map(|record| &record.record_id);
        let new: Vec<_> = written.filter(|id| !known.remove(id)).cloned().collect();
        unplaced.retain(|id| known.contains(id));
        // A module may report other records than it showed, and then nothing says which is which.
        if unplaced.len() == new.len() { unplaced.into_iter().cloned().zip(new).collect() } else { BTreeMap::new() }
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.execution_result.as_ref()?.error.as_ref()
    }

    pub fn is_in_doubt(&self) -> bool {
        self.failure().is_some_and(|failure| failure.is(Code::OutcomeUnknown))
    }

    pub fn stale_record_ids(&self) -> impl Iterator<Item = &String> {
        self.failed_records.iter().filter(|record| record.error.is(Code::StaleVersion)).map(|record| &record.record_id)
    }

    pub fn awaits_runtime(&self) -> bool {
        self.staged.runs_in_runtime && matches!(self.phase, Phase::Queued | Phase::Offered)
    }

    pub fn invalid_status(&self) -> Error {
        match self.superseded_by {
            Some(successor) => Code::InvalidStatus.error(format_args!("the action was superseded by {successor}")),
            None => Code::InvalidStatus.error(format_args!("the action is {}", self.status())),
        }
    }
}

pub fn is_in_doubt(repeat: &Repeat) -> bool {
    repeat.error_code.as_ref().is_some_and(|code| code.parse() == Ok(Code::OutcomeUnknown))
}

/// What a person decides at once: one action, or all the calls of a batch in order.
#[derive(Debug, Clone)]
pub struct Proposal {
    actions: Vec<StoredAction>,
    /// The store's clock when the actions were read.
    pub read_at: OffsetDateTime,
}

impl Proposal {
    pub fn new(mut actions: Vec<StoredAction>, read_at: OffsetDateTime) -> Option<Self> {
        actions.sort_by_key(|action| action.staged.batch_position);
        (!actions.is_empty()).then_some(Self { actions, read_at })
    }

    /// Requester, gate, approval rule and expiry are the same for all the actions.
    pub fn first(&self) -> &StoredAction {
        &self.actions[0]
    }

    pub fn actions(&self) -> &[StoredAction] {
        &self.actions
    }

    pub fn into_first(mut self) -> StoredAction {
        self.actions.swap_remove(0)
    }

    pub fn into_actions(self) -> Vec<StoredAction> {
        self.actions
    }

    pub fn call(&self, call_id: &str) -> Option<&StoredAction> {
        self.actions.iter().find(|action| action.staged.call_id.as_deref() == Some(call_id))
    }

    pub fn call_at(&self, position: i32) -> Option<&StoredAction> {
        self.actions.iter().find(|action| action.staged.batch_position == position)
    }

    pub fn id(&self) -> ProposalId {
        ProposalId::of(self.first().id(), self.first().staged.batch_id)
    }

    pub fn requester(&self) -> &Requester {
        &self.first().staged.requester
    }

    pub fn ids(&self) -> Vec<ActionId> {
        self.actions.iter().map(StoredAction::id).collect()
    }

    pub fn any(&self, status: Status) -> bool {
        self.actions.iter().any(|action| action.status() == status)
    }

    pub fn is_pending(&self) -> bool {
        self.actions.iter().all(|action| action.status() == Status::Pending)
    }

    pub fn has_ended(&self) -> bool {
        self.actions.iter().all(|action| action.status().has_ended())
    }

    pub fn was_approved(&self) -> bool {
        self.actions.iter().any(StoredAction::was_approved)
    }

    pub fn is_overdue(&self) -> bool {
        self.first().expires_at <= self.read_at
    }

    /// Refuses a batch's member that was addressed by its own id.
    pub fn decided_by(self, id: ProposalId) -> Result<Self> {
        match (id, self.first().staged.batch_id) {
            (ProposalId::Action(_), Some(batch)) => {
                Err(Code::PartOfBatch
                    .error(format_args!("the action is part of batch {batch}, which is decided whole")))
            }
            _ => Ok(self),
        }
    }
}

/// The same for an action that doesn't exist and one that the caller may not see.
pub fn not_found() -> Error {
    Code::PendingActionNotFound.error("there is no such action")
}

pub fn expired() -> Error {
    Code::Expired.error("the action expired before it was decided")
}

pub fn past_deadline() -> Error {
    Code::DeadlineExceeded.error("the write could not be made before the action's deadline")
}
