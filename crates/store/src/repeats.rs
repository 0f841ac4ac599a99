//! What the store knows of a call before it is staged.

use countersign_domain::action::Proposal;
use countersign_domain::caller::Requester;
use countersign_domain::ids::{ActionId, BatchId, ProposalId};
use countersign_domain::policy::read_override;
use countersign_types::{MutationPolicy, Result};
use sqlx::PgConnection;

use crate::grouped::{Company, Member, column};
use crate::stage::lost_a_race;
use crate::{Store, failed, uuids};

/// The action that a call id was seen with.
pub struct Earlier {
    pub call_key: String,
    pub idempotency_key: String,
    pub proposal_id: ProposalId,
}

pub struct Background {
    /// Never cached, so that an override holds on all replicas at once.
    pub overrides: Vec<MutationPolicy>,
    /// Some action has this idempotency key, or one of these call keys.
    pub was_seen: bool,
}

pub struct Asked {
    requester: Requester,
    idempotency_key: Option<String>,
    /// They are hex, so commas can part them.
    call_keys: String,
}

impl Member for Asked {
    type Answer = Background;

    async fn run(db: &mut PgConnection, members: &[&Self], _: Company) -> sqlx::Result<Vec<Option<Background>>> {
        let query = sqlx::query_file!(
            "queries/background.sql",
            column(members, |asked| &*asked.requester.tenant_id) as _,
            column(members, |asked| &*asked.requester.agent_id) as _,
            column(members, |asked| asked.requester.organization_id.as_deref()) as _,
            column(members, |asked| asked.idempotency_key.as_deref()) as _,
            column(members, |asked| &*asked.call_keys) as _,
        );
        let query = query.map(|row| {
            let overrides = row.overrides.iter().map(|stored| read_override(stored)).collect();
            Some(Background { overrides, was_seen: row.was_seen })
        });
        query.fetch_all(db).await
    }
}

impl Store {
    pub async fn background(
        &self,
        requester: &Requester,
        idempotency_key: Option<&str>,
        call_keys: &[String],
    ) -> Result<Background> {
        let (requester, idempotency_key) = (requester.clone(), idempotency_key.map(Into::into));
        let asked = Asked { requester, idempotency_key, call_keys: call_keys.join(",") };
        let found = self.groups.backgrounds.ask(&self.pool, asked).await;
        found.and_then(|found| found.ok_or(sqlx::Error::RowNotFound)).map_err(failed)
    }

    pub async fn find_by_calls(&self, call_keys: &[String]) -> Result<Vec<Earlier>> {
        let query = sqlx::query_file!("queries/find_by_calls.sql", call_keys).map(|row| Earlier {
            call_key: row.call_key,
            idempotency_key: row.idempotency_key,
            proposal_id: ProposalId::of(ActionId(row.id), row.batch_id.map(BatchId)),
        });
        self.run(async |db| query.fetch_all(db).await).await
    }

    /// The newest proposal that holds an action with this key.
    pub async fn find_latest(&self, tenant_id: &str, idempotency_key: &str) -> Result<Option<Proposal>> {
        let query = sqlx::query_file!("queries/find_latest.sql", idempotency_key);
        let Some(row) = self.run(async |db| query.fetch_optional(db).await).await? else { return Ok(None) };
        self.load(tenant_id, ProposalId::of(ActionId(row.id), row.batch_id.map(BatchId))).await.map(Some)
    }

    /// Ties call ids to the actions that they collapsed onto. False if another prepare took one of them first.
    pub async fn remember_calls(&self, call_keys: &[String], action_ids: &[ActionId]) -> Result<bool> {
        let query = sqlx::query_file!("queries/insert_calls.sql", call_keys, &uuids(action_ids));
        match self.pool.run(async |db| query.execute(db).await).await {
            Ok(_) => Ok(true),
            Err(error) if lost_a_race(&error) => Ok(false),
            Err(error) => Err(failed(error)),
        }
    }
}
