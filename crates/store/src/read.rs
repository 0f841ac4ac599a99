use countersign_domain::action::{Proposal, ProposalId, StoredAction, not_found};
use countersign_domain::caller::{AUDIT, Caller, Person};
use countersign_domain::config::Config;
use countersign_domain::policy::read_override;
use countersign_receipts::sql_state;
use countersign_types::{Changes, Code, ListFilter, MutationPolicy, Result};
use futures::TryStreamExt;
use serde_json::{Value, json};
use sqlx::Connection;
use sqlx::types::Json;
use uuid::Uuid;

use crate::{BEGIN_REPLANNED, Store, failed};

/// Which actions a caller may see, in the terms that the queries filter by.
pub struct Viewer<'a> {
    tenant_id: &'a str,
    organization_id: Option<&'a str>,
    user_id: &'a str,
    /// An agent sees only what it staged itself.
    agent_id: Option<&'a str>,
    approval_features: Value,
    is_auditor: bool,
}

impl<'a> Viewer<'a> {
    pub fn new(caller: &'a Caller, config: &Config) -> Self {
        match caller {
            Caller::Person(person) => Self::person(person, config),
            Caller::Agent(agent) => Self {
                tenant_id: &agent.requester.tenant_id,
                organization_id: agent.requester.organization_id.as_deref(),
                user_id: &agent.requester.user_id,
                agent_id: Some(&agent.requester.agent_id),
                approval_features: json!([]),
                is_auditor: false,
            },
        }
    }

    fn person(person: &'a Person, config: &Config) -> Self {
        // Wildcards only expand over the configuration's features; exact grants also cover a rule since removed.
        let held = config.approval_features().filter(|feature| person.features.has(feature));
        Self {
            tenant_id: &person.tenant_id,
            organization_id: person.organization_id.as_deref(),
            user_id: &person.user_id,
            agent_id: None,
            approval_features: held.chain(person.features.0.iter().map(String::as_str)).collect(),
            is_auditor: person.features.has(AUDIT),
        }
    }
}

impl Store {
    /// By an action's id this is that action alone, even if it belongs to a batch.
    pub async fn load(&self, tenant_id: &str, id: ProposalId) -> Result<Proposal> {
        Ok(self.load_with_overrides(tenant_id, id).await?.0)
    }

    /// Also the policy overrides that apply to the proposal's agent now.
    pub async fn load_with_overrides(
        &self,
        tenant_id: &str,
        id: ProposalId,
    ) -> Result<(Proposal, Vec<MutationPolicy>)> {
        let (action_id, batch_id) = match id {
            ProposalId::Action(id) => (Some(id), None),
            ProposalId::Batch(id) => (None, Some(id)),
        };
        let query = sqlx::query_file!("queries/load.sql", tenant_id, action_id, batch_id);
        let rows = self.run(async |db| query.fetch_all(db).await).await?;
        let overrides =
            rows.iter().take(1).flat_map(|row| &row.overrides).map(|stored| read_override(stored)).collect();
        let read_at = rows.first().ok_or_else(not_found)?.read_at;
        let actions = rows.into_iter().map(|row| row.action.0).collect();
        Ok((Proposal::new(actions, read_at).ok_or_else(not_found)?, overrides))
    }

    pub async fn reload(&self, action: &StoredAction) -> Result<StoredAction> {
        Ok(self.load(&action.staged.requester.tenant_id, ProposalId::Action(action.id())).await?.into_first())
    }

    /// A page, newest first, and whether there is more.
    pub async fn list(
        &self,
        viewer: &Viewer<'_>,
        filter: &ListFilter,
        before: Option<Uuid>,
    ) -> Result<(Vec<StoredAction>, bool)> {
        const PAGE_BYTES: usize = 4 << 20;
        if viewer.agent_id.zip(filter.agent_id.as_deref()).is_some_and(|(own, wanted)| own != wanted) {
            return Ok((Vec::new(), false));
        }
        let page_size = filter.page_size.filter(|size| *size > 0).unwrap_or(50).min(200);
        let query = sqlx::query_file_scalar!(
            "queries/list.sql",
            viewer.tenant_id,
            viewer.organization_id,
            viewer.agent_id.is_some() && viewer.organization_id.is_none(),
            viewer.user_id,
            viewer.approval_features,
            viewer.is_auditor,
            filter.status.map(|status| status.to_string()),
            filter.past.unwrap_or(false),
            viewer.agent_id.or(filter.agent_id.as_deref()),
            filter.tool_name,
            filter.conversation_id,
            before,
            i64::from(page_size) + 1,
        );
        // Never committed: that would wait for the rest of a page that is cut short.
        let mut connection = self.pool.acquire().await.map_err(failed)?;
        let mut transaction = connection.begin_with(BEGIN_REPLANNED).await.map_err(failed)?;
        let mut rows = query.fetch(&mut *transaction);

        let (mut actions, mut bytes) = (Vec::new(), 0);
        while let Some(row) = rows.try_next().await.map_err(failed)? {
            if actions.len() == page_size as usize || bytes > PAGE_BYTES {
                return Ok((actions, true));
            }
            bytes += row.len();
            actions.push(serde_json::from_str(&row).map_err(|error| failed(sqlx::Error::decode(error)))?);
        }
        Ok((actions, false))
    }

    pub async fn changes(&self, person: &Person, config: &Config, cursor: Option<&str>) -> Result<Changes> {
        const MAX_LISTED: u16 = 200;
        let viewer = Viewer::person(person, config);
        let query = sqlx::query_file!(
            "queries/changes.sql",
            viewer.tenant_id,
            viewer.organization_id,
            viewer.user_id,
            viewer.approval_features,
            viewer.is_auditor,
            cursor,
            i64::from(MAX_LISTED) + 1,
        );
        let row =
            self.replanned(async |db| query.fetch_one(db).await).await.map_err(|error| match sql_state(&error) {
                Some(state) if state.starts_with("22") => {
                    Code::InvalidRequest.error("the cursor is not one that the gate gave out")
                }
                _ => failed(error),
            })?;
        let reset = row.action_ids.len() > MAX_LISTED.into();
        Ok(Changes { action_ids: if reset { Vec::new() } else { row.action_ids }, reset, cursor: row.cursor })
    }
}
