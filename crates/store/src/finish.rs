//! The one way out of `executing`, whoever ran the action.

use countersign_domain::action::StoredAction;
use countersign_domain::ending::Ending;
use countersign_domain::ids::{ActionId, ProposalId};
use countersign_domain::phase::Phase;
use countersign_types::{Code, DomainEvent, ExecutionResult, FailedRecord, RecordVersion, Result, Status};
use serde::Serialize;
use sqlx::PgConnection;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::grouped::{Company, MAX_SHARED_BYTES, Member, column, json_array};
use crate::{Guarded, Lease, Store, failed, json_text, parse};

pub struct Finished {
    pub action: StoredAction,
    /// On the batch's next call.
    pub next: Option<Lease>,
}

#[derive(Serialize)]
struct EndRow<'a> {
    id: ActionId,
    token: Uuid,
    status: Status,
    result: &'a ExecutionResult,
    failed_records: &'a [FailedRecord],
    written: &'a [RecordVersion],
    events: &'a [DomainEvent],
    /// The result for the batch's later calls, if they may not run.
    stopped: Option<ExecutionResult>,
    lease: f64,
    deadline: f64,
}

pub struct End {
    id: ActionId,
    json: String,
}

pub struct EndedRow {
    id: Uuid,
    resolved_at: Option<OffsetDateTime>,
    next: Option<String>,
}

impl Member for End {
    type Answer = EndedRow;

    async fn run(db: &mut PgConnection, members: &[&Self], company: Company) -> sqlx::Result<Vec<Option<EndedRow>>> {
        let (ids, json) = (column(members, |end| end.id.0), json_array(members, |end| &end.json));
        let query = sqlx::query_file_as!(EndedRow, "queries/finish_if_leased.sql", &ids, json, company.lock_timeout());
        let mut rows = query.fetch_all(db).await?;
        Ok(ids.iter().map(|id| Some(rows.swap_remove(rows.iter().position(|row| row.id == *id)?))).collect())
    }

    fn subject(&self) -> Option<ProposalId> {
        Some(ProposalId::Action(self.id))
    }

    fn is_large(&self) -> bool {
        self.json.len() > MAX_SHARED_BYTES
    }
}

impl Store {
    /// Commits the action's end with its events. It is refused if the lease was lost.
    pub async fn finish(&self, lease: &Lease, ending: &Ending) -> Result<Guarded<Finished>> {
        let action = lease.action();
        let stopped = (!ending.lets_later_calls_run()).then(|| {
            let call_id = action.staged.call_id.as_deref().unwrap_or_default();
            let what = if ending.result.error.is_some() { "failed" } else { "left some of its records unwritten" };
            let why = Code::EarlierCallFailed.failure(format_args!("not run, because call {call_id:?} {what}"));
            ExecutionResult { error: Some(why), ..ExecutionResult::default() }
        });
        let json = json_text(&EndRow {
            id: action.id(),
            token: lease.token,
            status: ending.status(),
            result: &ending.result,
            failed_records: &ending.failed_records,
            written: &ending.written,
            events: &ending.events,
            stopped,
            lease: lease.timing.lease().as_secs_f64(),
            deadline: lease.timing.deadline().as_secs_f64(),
        });
        let ended = self.groups.endings.ask(&self.pool, End { id: action.id(), json }).await.map_err(failed)?;
        let Some(row) = ended else { return Ok(Guarded::Refused(self.reload(action).await?.into())) };
        let next = row.next.as_deref().map(parse).transpose()?;
        let action = StoredAction {
            phase: Phase::Ended(ending.status(), action.phase.claim().cloned()),
            execution_result: Some(ending.result.clone()),
            failed_records: ending.failed_records.clone(),
            written_versions: ending.written.clone(),
            resolved_at: row.resolved_at,
            ..action.clone()
        };
        Ok(Guarded::Applied(Finished { action, next: next.map(|next| Lease::new(next, lease.token, &lease.timing)) }))
    }
}
