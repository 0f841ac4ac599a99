use std::time::Duration;

use countersign_domain::ids::ActionId;
use countersign_domain::subject::APPROVED;
use countersign_types::{
    ActionEvent, DomainEvent, DomainEventPage, ExecutionResult, FailedRecord, PublishedEvent, Result, Status,
};
use serde_json::{Map, Value};
use sqlx::types::Json;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Store, failed};

pub struct OutboxEvent {
    pub row_id: i64,
    pub event_id: Uuid,
    pub traceparent: Option<String>,
    pub payload: Payload,
}

pub enum Payload {
    Action(Box<ActionEvent>),
    Domain { event: DomainEvent, action_id: Uuid, tenant_id: String, organization_id: Option<String> },
}

/// Outbox rows that may be read into memory at once, in order.
pub struct Portion(pub Vec<i64>);

/// `sized` has each row's id and bytes. A row that is larger than a portion gets one to itself.
fn in_portions(mut sized: Vec<(i64, i32)>) -> Vec<Portion> {
    const BYTES: i64 = 2 << 20;
    sized.sort_unstable();
    let (mut portions, mut room) = (Vec::new(), 0);
    for (row_id, bytes) in sized {
        room -= i64::from(bytes);
        match portions.last_mut() {
            Some(Portion(row_ids)) if room >= 0 => row_ids.push(row_id),
            _ => {
                portions.push(Portion(vec![row_id]));
                room = BYTES - i64::from(bytes);
            }
        }
    }
    portions
}

#[derive(Debug, Default)]
pub struct ReplayFilter {
    pub since: Option<OffsetDateTime>,
    pub tenant_id: Option<String>,
    pub action_id: Option<Uuid>,
}

/// What is waiting, over all tenants.
pub struct Backlog {
    pub pending_actions: i64,
    pub executing_actions: i64,
    /// The age of the oldest event that is not yet published.
    pub outbox_lag_seconds: f64,
}

impl Store {
    pub async fn backlog(&self) -> Result<Backlog> {
        let query = sqlx::query_file_as!(Backlog, "queries/backlog.sql");
        self.run(async |db| query.fetch_one(db).await).await
    }

    /// Takes unpublished events. Any that isn't marked comes due again after `retry_after`, longer each time.
    pub async fn take_due_events(&self, limit: u32, retry_after: Duration) -> Result<Vec<Portion>> {
        let query = sqlx::query_file!("queries/take_due_events.sql", i64::from(limit), retry_after.as_secs_f64());
        let query = query.map(|row| (row.id, row.bytes));
        self.run(async |db| query.fetch_all(db).await).await.map(in_portions)
    }

    pub async fn events_to_replay(&self, filter: &ReplayFilter, after_row_id: i64, limit: u32) -> Result<Vec<Portion>> {
        let query = sqlx::query_file!(
            "queries/events_to_replay.sql",
            after_row_id,
            filter.since,
            filter.tenant_id,
            filter.action_id,
            i64::from(limit)
        );
        let query = query.map(|row| (row.id, row.bytes));
        self.replanned(async |db| query.fetch_all(db).await).await.map(in_portions).map_err(failed)
    }

    pub async fn mark_published(&self, row_ids: &[i64]) -> Result<()> {
        let query = sqlx::query_file!("queries/mark_published.sql", row_ids);
        self.run(async |db| query.execute(db).await).await.map(drop)
    }

    pub async fn events(&self, Portion(row_ids): &Portion) -> Result<Vec<OutboxEvent>> {
        let query = sqlx::query_file!("queries/events.sql", row_ids).map(|row| {
            let Json(status) = row.status;
            let expired = status == Status::Expired;
            let payload = match (row.domain_event, row.resolved_at) {
                (None, None) => return None,
                (Some(Json(event)), _) => Payload::Domain {
                    event,
                    action_id: row.action_id,
                    tenant_id: row.tenant_id,
                    organization_id: row.organization_id,
                },
                (None, Some(resolved_at)) => Payload::Action(Box::new(ActionEvent {
                    event_id: row.event_id,
                    category: "system".into(),
                    entity: "ai_pending_action".into(),
                    pending_action_id: row.action_id,
                    agent_id: row.agent_id,
                    tool_name: row.tool_name,
                    status,
                    tenant_id: row.tenant_id,
                    organization_id: row.organization_id,
                    user_id: row.created_by_user_id,
                    conversation_id: row.conversation_id,
                    call_id: row.call_id,
                    metadata: row.metadata.map(|Json(metadata)| metadata).unwrap_or_default(),
                    resolved_by_user_id: row.resolved_by_user_id,
                    resolved_at,
                    execution_result: row.execution_result.map(|Json(result)| result),
                    failed_records: row.failed_records.map(|Json(records)| records).unwrap_or_default(),
                    batch_id: row.batch_id,
                    reason: row.cancel_reason,
                    superseded_by: row.superseded_by,
                    expires_at: expired.then_some(row.expires_at),
                    expired_at: expired.then_some(resolved_at),
                    truncated_fields: Vec::new(),
                })),
            };
            Some(OutboxEvent { row_id: row.id, event_id: row.event_id, traceparent: row.traceparent, payload })
        });
        Ok(self.run(async |db| query.fetch_all(db).await).await?.into_iter().flatten().collect())
    }

    /// Those that the action's provider gave, whether or not NATS has them yet.
    pub async fn domain_events(&self, id: ActionId) -> Result<DomainEventPage> {
        const MAX_EVENTS: u16 = 1000;
        const MAX_BYTES: i64 = 4 << 20;
        let limit = i64::from(MAX_EVENTS) + 1;
        let query = sqlx::query_file!("queries/domain_events.sql", id.0, APPROVED, limit, MAX_BYTES).map(|row| {
            let (Json(DomainEvent { subject, payload }), mut event) = (row.event?, PublishedEvent::default());
            (event.event_id, event.subject, event.payload) = (row.event_id, subject, payload);
            Some(event)
        });
        let rows = self.run(async |db| query.fetch_all(db).await).await?;
        let (found, mut page) = (rows.len(), DomainEventPage::default());
        page.events = rows.into_iter().flatten().take(MAX_EVENTS.into()).collect();
        page.truncated = page.events.len() < found;
        Ok(page)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_portion_has_two_mebibytes_or_else_one_row() {
        let sized =
            [(6, 9), (1, 1), (2, 1), (3, 1), (4, 8), (5, 0), (7, 0)].map(|(id, mebibytes)| (id, mebibytes << 20));
        let portions: Vec<_> = in_portions(sized.into()).into_iter().map(|portion| portion.0).collect();
        assert_eq!(portions, [&[1, 2][..], &[3], &[4], &[5], &[6], &[7]]);
    }
}
