use std::time::Duration;

use countersign_domain::action::{Proposal, ProposalId, Staged, StoredAction};
use countersign_domain::caller::Requester;
use countersign_domain::policy::read_override;
use countersign_types::{Code, FieldDiff, MutationPolicy, Result};
use serde::Serialize;
use sqlx::{Connection, PgConnection};
use uuid::Uuid;

use crate::{BEGIN, Store, failed, json_text};

/// The action that a call id was seen with.
pub struct Earlier {
    pub call_key: String,
    pub idempotency_key: String,
    pub proposal_id: ProposalId,
}

/// What the store knows that bears on a call.
pub struct Background {
    /// Never cached, so that an override holds on all replicas at once.
    pub overrides: Vec<MutationPolicy>,
    /// Some action has this idempotency key, or one of these call keys.
    pub was_seen: bool,
}

pub struct Staging<'a> {
    pub requester: &'a Requester,
    pub actions: &'a [Staged],
    /// One for each action, or none.
    pub call_keys: &'a [String],
    pub ttl: Duration,
    pub max_pending: u32,
    pub superseded: Option<Superseded<'a>>,
    pub traceparent: Option<String>,
}

/// Pending actions that end in the transaction that stages their successor.
pub struct Superseded<'a> {
    pub ids: Vec<Uuid>,
    pub by_user_id: Option<&'a str>,
}

#[derive(Serialize)]
struct NewRow<'a> {
    #[serde(flatten)]
    staged: &'a Staged,
    target_entity_type: Option<&'a str>,
    target_record_id: Option<&'a str>,
    field_diff: &'a [FieldDiff],
    record_version: Option<&'a str>,
}

impl<'a> NewRow<'a> {
    fn new(staged: &'a Staged) -> Self {
        let only = staged.only_record();
        Self {
            staged,
            target_entity_type: staged.records.first().map(|record| record.entity_type.as_str()),
            target_record_id: only.map(|record| record.record_id.as_str()),
            field_diff: only.map_or(&[], |record| &record.field_diff),
            record_version: only.and_then(|record| record.record_version.as_deref()),
        }
    }
}

fn lost_a_race(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some_and(|error| error.is_unique_violation())
}

impl Store {
    pub async fn background(
        &self,
        requester: &Requester,
        idempotency_key: Option<&str>,
        call_keys: &[String],
    ) -> Result<Background> {
        let Requester { tenant_id, organization_id, agent_id, .. } = requester;
        let query = sqlx::query_file!(
            "queries/background.sql",
            tenant_id,
            agent_id,
            organization_id.as_deref(),
            idempotency_key,
            call_keys
        );
        let row = self.run(async |db| query.fetch_one(db).await).await?;
        Ok(Background {
            overrides: row.overrides.iter().map(|stored| read_override(stored)).collect(),
            was_seen: row.was_seen,
        })
    }

    pub async fn find_by_calls(&self, call_keys: &[String]) -> Result<Vec<Earlier>> {
        let query = sqlx::query_file!("queries/find_by_calls.sql", call_keys).map(|row| Earlier {
            call_key: row.call_key,
            idempotency_key: row.idempotency_key,
            proposal_id: ProposalId::of(row.id, row.batch_id),
        });
        self.run(async |db| query.fetch_all(db).await).await
    }

    /// The newest proposal that holds an action with this key.
    pub async fn find_latest(&self, tenant_id: &str, idempotency_key: &str) -> Result<Option<Proposal>> {
        let query = sqlx::query_file!("queries/find_latest.sql", idempotency_key);
        match self.run(async |db| query.fetch_optional(db).await).await? {
            Some(row) => self.load(tenant_id, ProposalId::of(row.id, row.batch_id)).await.map(Some),
            None => Ok(None),
        }
    }

    /// Ties call ids to the actions that they collapsed onto. False if another prepare took one of them first.
    pub async fn remember_calls(&self, call_keys: &[String], action_ids: &[Uuid]) -> Result<bool> {
        let query = sqlx::query_file!("queries/insert_calls.sql", call_keys, action_ids);
        match self.pool.run(async |db| query.execute(db).await).await {
            Ok(_) => Ok(true),
            Err(error) if lost_a_race(&error) => Ok(false),
            Err(error) => Err(failed(error)),
        }
    }

    /// None if another request got there first, in which case nothing has changed.
    pub async fn stage(&self, staging: &Staging<'_>) -> Result<Option<Proposal>> {
        let mut connection = self.pool.acquire().await.map_err(failed)?;
        let Some(superseded) = &staging.superseded else {
            let staged = insert(&mut connection, staging).await?;
            if staged.is_some() {
                connection.keep_warm();
            }
            return Ok(staged);
        };
        let successor = staging.actions.first().map(|first| first.batch_id.unwrap_or(first.id));
        let mut transaction = connection.begin_with(BEGIN).await.map_err(failed)?;
        if !crate::decide::supersede(&mut transaction, superseded, successor).await? {
            return Ok(None);
        }
        let staged = insert(&mut transaction, staging).await?;
        if staged.is_some() {
            transaction.commit().await.map_err(failed)?;
        }
        Ok(staged)
    }
}

async fn insert(connection: &mut PgConnection, staging: &Staging<'_>) -> Result<Option<Proposal>> {
    let rows: Vec<_> = staging.actions.iter().map(NewRow::new).collect();
    let called: Vec<_> = staging.actions.iter().map(|action| action.id).take(staging.call_keys.len()).collect();
    let query = sqlx::query_file!(
        "queries/stage_if_room.sql",
        json_text(&rows),
        staging.ttl.as_secs_f64(),
        staging.traceparent,
        i64::from(staging.max_pending),
        staging.requester.tenant_id,
        staging.requester.user_id,
        staging.requester.agent_id,
        staging.call_keys,
        &called,
    );
    match query.fetch_optional(connection).await {
        Ok(Some(row)) => {
            let pending = |staged: &Staged| {
                StoredAction::pending(staged.clone(), row.created_at, row.expires_at, staging.traceparent.clone())
            };
            Ok(Proposal::new(staging.actions.iter().map(pending).collect(), row.read_at))
        }
        Ok(None) => {
            let limit = staging.max_pending;
            Err(Code::TooManyPending
                .error(format_args!("limits.pending_actions allows {limit} pending actions for one user and agent")))
        }
        Err(error) if lost_a_race(&error) => Ok(None),
        Err(error) => Err(failed(error)),
    }
}
