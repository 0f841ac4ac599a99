//! The ways out of `pending`.

use countersign_domain::action::{Proposal, StoredAction};
use countersign_domain::caller::Person;
use countersign_domain::config::Timing;
use countersign_domain::verdict::Verdict;
use countersign_types::{Approval, FailedRecord, Result, Status};
use serde_json::Map;
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use crate::{Approved, Lease, Store, Superseded, failed, json_text};

pub struct Decided {
    pub proposal: Proposal,
    /// On the first action to run, if the approvals were enough.
    pub lease: Option<Lease>,
    /// If that action's start was committed too.
    pub started: Option<Approved>,
}

#[derive(Default)]
struct Cancellation<'a> {
    user_id: Option<&'a str>,
    reason: Option<&'a str>,
    superseded_by: Option<Uuid>,
    traceparent: Option<String>,
}

impl Store {
    /// None if the proposal is no longer as the verdict found it, in which case nothing has changed.
    pub async fn decide(
        &self,
        verdict: &Verdict<'_>,
        timing: &Timing,
        traceparent: Option<String>,
    ) -> Result<Option<Decided>> {
        let token = Uuid::now_v7();
        let first_to_run = verdict.first_to_run();
        let query = sqlx::query_file!(
            "queries/decide_if_pending.sql",
            &verdict.proposal().ids(),
            json_text(&verdict.calls()),
            i32::try_from(verdict.proposal().first().approvals.len()).unwrap_or(i32::MAX),
            verdict.person().user_id,
            first_to_run,
            token,
            timing.lease().as_secs_f64(),
            timing.deadline().as_secs_f64(),
            traceparent,
            verdict.starts_at_once(),
        );
        let rows = self.run(async |db| query.fetch_all(db).await).await?;
        let Some(read_at) = rows.first().map(|row| row.read_at) else { return Ok(None) };
        let actions = rows.into_iter().filter_map(|row| {
            let before = verdict.proposal().actions().iter().find(|action| action.id() == row.id)?;
            Some(StoredAction {
                status: row.status.0,
                approvals: row.approvals.0,
                failed_records: row.failed_records.0,
                keeps_receipts: row.keeps_receipts,
                resolved_by_user_id: row.resolved_by_user_id,
                resolved_at: row.resolved_at,
                cancel_reason: row.cancel_reason,
                attempts: row.attempts,
                traceparent: row.traceparent,
                ..before.clone()
            })
        });
        let Some(proposal) = Proposal::new(actions.collect(), read_at) else { return Ok(None) };
        let leased = proposal.actions().iter().find(|action| Some(action.id()) == first_to_run);
        let lease = leased.map(|action| Lease::new(action.clone(), token, timing));
        let started = leased.filter(|action| action.attempts > 0).map(|action| Approved::new(action, &Map::new()));
        Ok(Some(Decided { proposal, lease, started }))
    }

    /// Cancels what is still pending, or expires it if it is overdue.
    /// Without a person, the agent is withdrawing its own request.
    pub async fn cancel(
        &self,
        proposal: &Proposal,
        person: Option<&Person>,
        reason: Option<&str>,
        traceparent: Option<String>,
    ) -> Result<()> {
        let user_id = person.map(|person| person.user_id.as_str());
        let cancellation = Cancellation { user_id, reason, superseded_by: None, traceparent };
        self.run(async |db| end_if_pending(db, &proposal.ids(), Some(cancellation)).await).await.map(drop)
    }

    pub async fn expire_if_overdue(&self, proposal: &Proposal) -> Result<()> {
        self.run(async |db| end_if_pending(db, &proposal.ids(), None).await).await.map(drop)
    }

    /// Expires up to `limit` overdue actions of any tenant, and says how many.
    pub async fn expire_overdue(&self, limit: u32) -> Result<u64> {
        let query = sqlx::query_file!("queries/expire_overdue.sql", i64::from(limit));
        Ok(self.run(async |db| query.execute(db).await).await?.rows_affected())
    }
}

/// Whether all the actions were still pending.
pub(crate) async fn supersede(
    connection: &mut PgConnection,
    superseded: &Superseded<'_>,
    successor: Option<Uuid>,
) -> Result<bool> {
    let cancellation =
        Cancellation { user_id: superseded.by_user_id, superseded_by: successor, ..Cancellation::default() };
    let ended = end_if_pending(connection, &superseded.ids, Some(cancellation)).await.map_err(failed)?;
    Ok(ended == superseded.ids.len() as u64)
}

async fn end_if_pending(
    connection: &mut PgConnection,
    ids: &[Uuid],
    cancellation: Option<Cancellation<'_>>,
) -> sqlx::Result<u64> {
    let cancels = cancellation.is_some();
    let Cancellation { user_id, reason, superseded_by, traceparent } = cancellation.unwrap_or_default();
    let query =
        sqlx::query_file!("queries/end_if_pending.sql", ids, cancels, user_id, reason, superseded_by, traceparent);
    Ok(query.execute(connection).await?.rows_affected())
}
