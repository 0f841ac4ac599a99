use std::collections::HashSet;

use countersign_domain::action::{StoredAction, past_deadline};
use countersign_domain::bindings;
use countersign_domain::caller::Requester;
use countersign_domain::ids::ActionId;
use countersign_types::{RecordChange, Result};
use serde_json::{Map, Value};
use tokio::time::Instant;

/// Proof that a person approved a write, and that the store has committed its start.
///
/// Running a provider consumes one. Only this crate makes one, and it can't be cloned:
///
/// ```compile_fail,E0624
/// fn forge(action: &countersign_domain::action::StoredAction) -> countersign_store::Approved {
///     countersign_store::Approved::new(action, &Default::default(), tokio::time::Instant::now())
/// }
/// ```
///
/// ```compile_fail,E0599
/// fn copy(approved: countersign_store::Approved) {
///     let _ = approved.clone();
/// }
/// ```
#[derive(Debug)]
pub struct Approved {
    action_id: ActionId,
    tool_name: String,
    deadline: Instant,
    requester: Requester,
    approved_by: Vec<String>,
    decided_by: String,
    input: Value,
    records: Vec<RecordChange>,
    plan: Option<String>,
    traceparent: Option<String>,
    pub(crate) is_retry: bool,
}

impl Approved {
    pub(crate) fn new(action: &StoredAction, bound_values: &Map<String, Value>, deadline: Instant) -> Self {
        let mut input = action.staged.normalized_input.clone();
        bindings::fill(&mut input, bound_values);

        let left_out: HashSet<_> = action.failed_records.iter().map(|record| &record.record_id).collect();
        let mut records: Vec<_> =
            action.staged.records.iter().filter(|record| !left_out.contains(&record.record_id)).cloned().collect();
        bindings::fill_diffs(&mut records, &input);

        let mut approved_by: Vec<_> = action.approvals.iter().map(|approval| approval.user_id.clone()).collect();
        approved_by.sort();
        approved_by.dedup();
        let (requester, traceparent) = (action.staged.requester.clone(), action.traceparent.clone());
        let decided_by = action.resolved_by_user_id.clone().unwrap_or_default();
        Self {
            action_id: action.id(),
            tool_name: action.staged.tool_name.clone(),
            deadline,
            requester,
            approved_by,
            decided_by,
            input,
            records,
            plan: action.staged.plan.clone(),
            traceparent,
            is_retry: false,
        }
    }

    pub fn action_id(&self) -> ActionId {
        self.action_id
    }

    /// The one tool that it is good for.
    pub fn tool_name(&self) -> &str {
        &self.tool_name
    }

    /// Whether an earlier attempt may have written.
    pub fn is_retry(&self) -> bool {
        self.is_retry
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// For a provider that has had to wait: no write may begin after the deadline.
    pub fn check_deadline(&self) -> Result<()> {
        if Instant::now() < self.deadline { Ok(()) } else { Err(past_deadline()) }
    }

    pub fn requester(&self) -> &Requester {
        &self.requester
    }

    pub fn approved_by(&self) -> &[String] {
        &self.approved_by
    }

    /// The person whose approval was the last one needed.
    pub fn decided_by(&self) -> &str {
        &self.decided_by
    }

    /// The trace of the confirm.
    pub fn traceparent(&self) -> Option<&str> {
        self.traceparent.as_deref()
    }

    /// With its bindings filled in.
    pub fn input(&self) -> &Value {
        &self.input
    }

    /// What the provider planned at the preview, if it did.
    pub fn plan(&self) -> Option<&str> {
        self.plan.as_deref()
    }

    /// Those that were shown, less the stale and the declined.
    pub fn records(&self) -> &[RecordChange] {
        &self.records
    }
}
