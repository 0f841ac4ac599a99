//! Each notifier's queue. A trigger fills it, and the service's replicas take its rows under a lease.

use std::time::Duration;

use countersign_domain::ids::{ActionId, BatchId, ProposalId};
use countersign_types::Result;
use serde::Serialize;
use serde_json::Value;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Store, json_text};

/// A proposal about which there may be something to tell.
pub struct Notification {
    pub proposal_id: ProposalId,
    pub tenant_id: String,
    /// What was last given to [`Store::advance_notification`]; at first, an empty object.
    pub told: Value,
    /// In a row.
    pub failures: u32,
    pub failing_for: Duration,
    steps: i32,
    lease_token: Uuid,
}

pub struct FailingNotifier {
    pub notifier: String,
    pub count: i64,
    pub last_error: String,
}

impl Store {
    /// Has notifications queued for this notifier, for `period` from now.
    pub async fn announce_notifier(&self, name: &str, tenant_id: Option<&str>, period: Duration) -> Result<()> {
        let query = sqlx::query_file!("queries/announce_notifier.sql", name, tenant_id, period.as_secs_f64());
        self.run(async |db| query.execute(db).await).await.map(drop)
    }

    pub async fn take_due_notification(&self, notifier: &str, lease: Duration) -> Result<Option<Notification>> {
        let (lease_token, seconds) = (Uuid::now_v7(), lease.as_secs_f64());
        let query = sqlx::query_file!("queries/take_due_notification.sql", notifier, lease_token, seconds);
        let query = query.map(|row| Notification {
            proposal_id: ProposalId::of(ActionId(row.proposal_id), row.is_batch.then_some(BatchId(row.proposal_id))),
            tenant_id: row.tenant_id,
            told: row.told,
            failures: row.failures.unsigned_abs(),
            failing_for: Duration::try_from_secs_f64(row.failing_seconds).unwrap_or_default(),
            steps: row.steps,
            lease_token,
        });
        self.run(async |db| query.fetch_optional(db).await).await
    }

    /// It comes due again at `due_at`, or with the proposal's next step.
    pub async fn advance_notification(
        &self,
        taken: &Notification,
        told: &impl Serialize,
        due_at: OffsetDateTime,
    ) -> Result<()> {
        let (id, told) = (taken.proposal_id.uuid(), json_text(told));
        let query = sqlx::query_file!(
            "queries/advance_notification_if_leased.sql",
            id,
            taken.lease_token,
            told,
            taken.steps,
            due_at
        );
        self.run(async |db| query.execute(db).await).await.map(drop)
    }

    pub async fn postpone_notification(&self, taken: &Notification, pause: Duration, error: &str) -> Result<()> {
        let (id, seconds) = (taken.proposal_id.uuid(), pause.as_secs_f64());
        let query =
            sqlx::query_file!("queries/postpone_notification_if_leased.sql", id, taken.lease_token, seconds, error);
        self.run(async |db| query.execute(db).await).await.map(drop)
    }

    pub async fn close_notification(&self, taken: &Notification) -> Result<()> {
        let query =
            sqlx::query_file!("queries/close_notification_if_leased.sql", taken.proposal_id.uuid(), taken.lease_token);
        self.run(async |db| query.execute(db).await).await.map(drop)
    }

    pub async fn failing_notifiers(&self) -> Result<Vec<FailingNotifier>> {
        let query = sqlx::query_file_as!(FailingNotifier, "queries/failing_notifications.sql");
        self.run(async |db| query.fetch_all(db).await).await
    }
}
