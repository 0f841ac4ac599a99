//! What a person does with actions.

use std::time::Duration;

use countersign_proto::{Wire, v1};
use countersign_types::{Action, Batch, BatchOutcome, HistoryEntry, JsonText, Outcome, Prepared, Result};
use uuid::Uuid;

use crate::Client;
use crate::client::{answer, message, whole_seconds};

/// How to confirm, for [`Client::confirm_with`].
#[derive(Debug, Clone, Default)]
pub struct Confirm {
    /// Approves these records only; the rest fail as `declined`.
    pub record_ids: Option<Vec<String>>,
    /// Waits no longer than this for the run.
    pub wait: Option<Duration>,
}

impl Client {
    /// Approves an action and waits a while for its run. Sending it again is safe.
    pub async fn confirm(&self, action_id: Uuid) -> Result<Outcome> {
        self.confirm_with(action_id, Confirm::default()).await
    }

    pub async fn confirm_with(&self, action_id: Uuid, how: Confirm) -> Result<Outcome> {
        let request = v1::ConfirmRequest {
            action_id: action_id.into(),
            only: how.record_ids.map(|record_ids| v1::RecordSelection { record_ids }),
            wait_seconds: how.wait.map(whole_seconds),
        };
        answer(self.execution_service().confirm(self.request(request)).await)
    }

    /// In a batch, runs the named calls and cancels the others. In a plan, runs all if each `danger` call is named.
    pub async fn confirm_batch(&self, batch_id: Uuid, approved_call_ids: &[impl AsRef<str>]) -> Result<BatchOutcome> {
        self.confirm_batch_with(batch_id, approved_call_ids, None).await
    }

    /// `wait` is as in [`Confirm`].
    pub async fn confirm_batch_with(
        &self,
        batch_id: Uuid,
        approved_call_ids: &[impl AsRef<str>],
        wait: Option<Duration>,
    ) -> Result<BatchOutcome> {
        let approved_call_ids = approved_call_ids.iter().map(|id| id.as_ref().to_owned()).collect();
        let wait_seconds = wait.map(whole_seconds);
        let request = v1::ConfirmBatchRequest { batch_id: batch_id.into(), approved_call_ids, wait_seconds };
        answer(self.execution_service().confirm_batch(self.request(request)).await)
    }

    /// An agent may cancel its own actions too.
    pub async fn cancel(&self, action_id: Uuid, reason: Option<&str>) -> Result<Outcome> {
        let request = v1::CancelRequest { action_id: action_id.into(), reason: reason.map(Into::into) };
        answer(self.execution_service().cancel(self.request(request)).await)
    }

    pub async fn cancel_batch(&self, batch_id: Uuid, reason: Option<&str>) -> Result<BatchOutcome> {
        let request = v1::CancelBatchRequest { batch_id: batch_id.into(), reason: reason.map(Into::into) };
        answer(self.execution_service().cancel_batch(self.request(request)).await)
    }

    /// Stages the action again with other input. The new action needs its own confirm.
    pub async fn revise(&self, action_id: Uuid, input: impl Into<JsonText>) -> Result<Prepared> {
        let request = v1::ReviseRequest { action_id: action_id.into(), input_json: input.into().0 };
        answer(self.prepare_service().revise(self.request(request)).await)
    }

    /// Stages what went stale again, with a fresh diff.
    pub async fn refresh(&self, action_id: Uuid) -> Result<Prepared> {
        answer(self.prepare_service().refresh(self.request(v1::RefreshRequest { action_id: action_id.into() })).await)
    }

    /// Stages the inverse of a confirmed table update.
    pub async fn undo(&self, action_id: Uuid) -> Result<Prepared> {
        answer(self.prepare_service().undo(self.request(v1::UndoRequest { action_id: action_id.into() })).await)
    }

    /// Unticks or ticks records for everyone who decides the action. It approves nothing.
    pub async fn change_selection(&self, action_id: Uuid, leave_out: &[String], put_back: &[String]) -> Result<Action> {
        let (leave_out, put_back) = (leave_out.into(), put_back.into());
        let request = v1::ChangeSelectionRequest { action_id: action_id.into(), leave_out, put_back };
        answer(self.execution_service().change_selection(self.request(request)).await)
    }

    /// The same for a batch's calls, by their call ids.
    pub async fn change_batch_selection(
        &self,
        batch_id: Uuid,
        leave_out: &[String],
        put_back: &[String],
    ) -> Result<Batch> {
        let (leave_out, put_back) = (leave_out.into(), put_back.into());
        let request = v1::ChangeBatchSelectionRequest { batch_id: batch_id.into(), leave_out, put_back };
        answer(self.execution_service().change_batch_selection(self.request(request)).await)
    }

    /// Notes whether an action of unknown outcome turned out to have written, and gives its history.
    pub async fn record_finding(
        &self,
        action_id: Uuid,
        written: bool,
        note: Option<&str>,
    ) -> Result<Vec<HistoryEntry>> {
        let request = v1::RecordFindingRequest {
            action_id: action_id.into(),
            written: Some(written),
            note: note.map(Into::into),
        };
        Wire::from_wire(message(self.execution_service().record_finding(self.request(request)).await)?.entries)
    }
}
