//! The ways out of `pending`.

use countersign_domain::action::{Proposal, StoredAction};
use countersign_domain::caller::Person;
use countersign_domain::config::Timing;
use countersign_domain::ids::{ActionId, ProposalId};
use countersign_domain::phase::Phase;
use countersign_domain::verdict::{CallVerdict, Verdict};
use countersign_types::{Approval, FailedRecord, Result, Status};
use serde::Serialize;
use serde_json::Map;
use sqlx::PgConnection;
use time::OffsetDateTime;
use tokio::time::Instant;
use uuid::Uuid;

use crate::grouped::{Company, MAX_SHARED_BYTES, Member, json_array};
use crate::{Approved, Lease, Store, Superseded, failed, json_text, uuids};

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

/// A row of the statement's `verdicts`.
#[derive(Serialize)]
struct CallRow<'a> {
    id: ActionId,
    proposal: Uuid,
    seen: i64,
    status: Status,
    approvals: &'a [Approval],
    failed_records: &'a [FailedRecord],
    keeps_receipts: bool,
    user_id: &'a str,
    lease_token: Option<Uuid>,
    lease: Option<f64>,
    deadline: Option<f64>,
    attempts: u8,
    traceparent: Option<&'a str>,
}

pub struct Decision {
    proposal: ProposalId,
    ids: Vec<Uuid>,
    calls: String,
}

pub struct DecidedRow {
    id: Uuid,
    resolved_by_user_id: Option<String>,
    resolved_at: Option<OffsetDateTime>,
    cancel_reason: Option<String>,
    traceparent: Option<String>,
    read_at: OffsetDateTime,
}

impl Member for Decision {
    /// In the proposal's order.
    type Answer = Vec<DecidedRow>;

    async fn run(
        db: &mut PgConnection,
        members: &[&Self],
        company: Company,
    ) -> sqlx::Result<Vec<Option<Self::Answer>>> {
        let ids: Vec<_> = members.iter().flat_map(|decision| &decision.ids).copied().collect();
        let calls = json_array(members, |decision| &decision.calls);
        let query =
            sqlx::query_file_as!(DecidedRow, "queries/decide_if_pending.sql", &ids, calls, company.lock_timeout());
        let mut rows = query.fetch_all(db).await?;
        let mut row_of = |id: &Uuid| Some(rows.swap_remove(rows.iter().position(|row| row.id == *id)?));
        Ok(members.iter().map(|decision| decision.ids.iter().map(&mut row_of).collect()).collect())
    }

    fn subject(&self) -> Option<ProposalId> {
        Some(self.proposal)
    }

    fn is_large(&self) -> bool {
        self.calls.len() > MAX_SHARED_BYTES
    }
}

impl Store {
    /// None if the proposal is no longer as the verdict found it, in which case nothing has changed.
    pub async fn decide(
        &self,
        verdict: &Verdict<'_>,
        timing: &Timing,
        traceparent: Option<String>,
    ) -> Result<Option<Decided>> {
        let (token, deadline) = (Uuid::now_v7(), Instant::now() + timing.deadline());
        let (before, first_to_run, starts) = (verdict.proposal(), verdict.first_to_run(), verdict.starts_at_once());
        let row = |(action, call): (&StoredAction, &CallVerdict)| {
            let is_first = Some(call.id) == first_to_run;
            json_text(&CallRow {
                id: call.id,
                proposal: before.id().uuid(),
                seen: action.decisions_seen(),
                status: call.status,
                approvals: &call.approvals,
                failed_records: &call.failed_records,
                keeps_receipts: call.keeps_receipts,
                user_id: &verdict.person().user_id,
                lease_token: is_first.then_some(token),
                lease: is_first.then(|| timing.lease().as_secs_f64()),
                deadline: is_first.then(|| timing.deadline().as_secs_f64()),
                attempts: (is_first && starts).into(),
                traceparent: traceparent.as_deref(),
            })
        };
        let calls = before.actions().iter().zip(verdict.calls()).map(row).collect::<Vec<_>>().join(",");
        let decision = Decision { proposal: before.id(), ids: uuids(&before.ids()), calls };
        let rows = self.groups.decisions.ask(&self.pool, decision).await.map_err(failed)?.unwrap_or_default();
        let Some(read_at) = rows.first().map(|row| row.read_at) else { return Ok(None) };

        let actions =
            before.actions().iter().zip(verdict.calls()).zip(rows).map(|((before, call), row)| StoredAction {
                phase: match call.status {
                    Status::Pending => Phase::Pending,
                    Status::Executing => Phase::Queued,
                    ended => Phase::Ended(ended, None),
                },
                approvals: call.approvals.clone(),
                failed_records: call.failed_records.clone(),
                keeps_receipts: call.keeps_receipts,
                resolved_by_user_id: row.resolved_by_user_id,
                resolved_at: row.resolved_at,
                cancel_reason: row.cancel_reason,
                traceparent: row.traceparent,
                ..before.clone()
            });
        Ok(Proposal::new(actions.collect(), read_at).map(|proposal| {
            let leased = proposal.actions().iter().find(|action| Some(action.id()) == first_to_run);
            let lease = leased.map(|action| Lease::new(action.clone(), token, timing));
            let started = leased.filter(|_| starts).map(|action| Approved::new(action, &Map::new(), deadline));
            Decided { proposal, lease, started }
        }))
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

/// Whether all the actions were still pending, with the approvals and ticks that their successor was made from.
pub(crate) async fn supersede(
    connection: &mut PgConnection,
    superseded: &Superseded<'_>,
    successor: ProposalId,
) -> sqlx::Result<bool> {
    let cancellation = Cancellation {
        user_id: superseded.by_user_id,
        superseded_by: Some(successor.uuid()),
        ..Cancellation::default()
    };
    let (ids, seen): (Vec<_>, Vec<_>) =
        superseded.actions.iter().map(|action| (action.id(), action.decisions_seen())).unzip();
    let ended = end_if_pending(connection, &ids, Some(cancellation)).await?;
    Ok(ended.len() == ids.len() && ended.into_iter().map(i64::from).sum::<i64>() == seen.iter().sum::<i64>())
}

/// Gives `decisions_seen` of each that it ended.
async fn end_if_pending(
    connection: &mut PgConnection,
    ids: &[ActionId],
    cancellation: Option<Cancellation<'_>>,
) -> sqlx::Result<Vec<i32>> {
    let cancels = cancellation.is_some();
    let Cancellation { user_id, reason, superseded_by, traceparent } = cancellation.unwrap_or_default();
    let query = sqlx::query_file_scalar!(
        "queries/end_if_pending.sql",
        &uuids(ids),
        cancels,
        user_id,
        reason,
        superseded_by,
        traceparent
    );
    query.fetch_all(connection).await
}
