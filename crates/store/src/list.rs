//! The actions that a caller may see, and which of them have changed.

use countersign_domain::action::StoredAction;
use countersign_domain::caller::{AUDIT, Caller, Person};
use countersign_domain::config::Config;
use countersign_receipts::sql_state;
use countersign_types::{Changes, Code, ListFilter, Result};
use futures::TryStreamExt;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection};
use uuid::Uuid;

use crate::{Store, failed, json_text, parse_action, planner};

/// Which actions a caller may see, in the terms that the queries filter by.
pub struct Viewer<'a> {
    tenant_id: &'a str,
    organization_id: Option<&'a str>,
    user_id: &'a str,
    /// An agent sees only what it staged itself.
    agent_id: Option<&'a str>,
    approval_features: Value,
    /// The calls whose present approval rule the person meets, as JSON.
    ruled_calls: String,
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
                ruled_calls: "[]".into(),
                is_auditor: false,
            },
        }
    }

    fn person(person: &'a Person, config: &Config) -> Self {
        // Wildcards only expand over the configuration's features; exact grants also cover a rule since removed.
        let held = config.approval_features().filter(|feature| person.features.has(feature));
        let ruled = config.ruled_calls().into_iter();
        let met = ruled.filter(|(_, rule)| person.features.first_missing(&rule.features).is_none());
        Self {
            ruled_calls: json_text(&met.map(|(call, _)| call).collect::<Vec<_>>()),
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
            viewer.ruled_calls,
        );
        let page = self.pool.run_untidy(async |db| {
            // Never committed: that would wait for the rest of a page that is cut short.
            let mut transaction = db.begin_with(AssertSqlSafe(planner::begin_replanned())).await?;
            let (mut rows, mut page, mut bytes) = (query.fetch(&mut *transaction), Vec::new(), 0);
            while let Some(row) = rows.try_next().await? {
                if page.len() == page_size as usize || bytes > PAGE_BYTES {
                    return Ok((page, true));
                }
                bytes += row.len();
                page.push(row);
            }
            Ok((page, false))
        });
        let (rows, has_more) = page.await.map_err(failed)?;
        Ok((rows.iter().map(|row| parse_action(row)).collect::<Result<_>>()?, has_more))
    }

    /// Those of the tenants in which some action has changed since `cursor`, or all without one, and the next cursor.
    pub async fn changed_tenants(&self, tenant_ids: &[String], cursor: Option<&str>) -> Result<(Vec<String>, String)> {
        let query = sqlx::query_file!("queries/changed_tenants.sql", tenant_ids, cursor);
        self.run(async |db| query.fetch_one(db).await).await.map(|row| (row.tenant_ids, row.cursor))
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
            viewer.ruled_calls,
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
