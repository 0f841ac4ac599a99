//! The actions that a caller may see, and which of them have changed.

use countersign_domain::action::StoredAction;
use countersign_domain::caller::Person;
use countersign_domain::config::Config;
use countersign_receipts::sql_state;
use countersign_types::{Changes, Code, ListFilter, Result};
use serde_json::json;
use uuid::Uuid;

use crate::{Store, Viewer, failed, json_text};

pub(crate) fn page_size(asked: Option<u32>) -> u32 {
    asked.filter(|size| *size > 0).unwrap_or(50).min(200)
}

impl Store {
    /// A page, newest first, and whether there is more.
    pub async fn list(
        &self,
        viewer: &Viewer<'_>,
        filter: &ListFilter,
        before: Option<Uuid>,
    ) -> Result<(Vec<StoredAction>, bool)> {
        if viewer.agent_id.zip(filter.agent_id.as_deref()).is_some_and(|(own, wanted)| own != wanted) {
            return Ok((Vec::new(), false));
        }
        let page_size = page_size(filter.page_size);
        let query = sqlx::query_file_scalar!(
            "queries/list.sql",
            viewer.tenant_id,
            viewer.organization_id,
            viewer.sees_no_organization(),
            viewer.user_id,
            json!(viewer.approval_features),
            viewer.is_auditor,
            filter.status.map(|status| status.to_string()),
            filter.past.unwrap_or(false),
            viewer.agent_id.or(filter.agent_id.as_deref()),
            filter.tool_name,
            filter.conversation_id,
            before,
            i64::from(page_size) + 1,
            json_text(&viewer.ruled_calls),
        );
        let ids = self.replanned(async |db| query.fetch_all(db).await).await.map_err(failed)?;
        self.page(&ids, page_size as usize).await
    }

    /// Newest first, and not yet narrowed to what the viewer may see. `call_keys` are those that the call could have.
    pub async fn find_call(
        &self,
        viewer: &Viewer<'_>,
        conversation_id: &str,
        call_id: &str,
        call_keys: &[String],
    ) -> Result<Vec<StoredAction>> {
        let (tenant_id, user_id, limit) = (viewer.tenant_id, viewer.user_id, i64::from(page_size(None)));
        let query = sqlx::query_file_scalar!(
            "queries/find_call.sql",
            tenant_id,
            conversation_id,
            call_id,
            user_id,
            call_keys,
            limit
        );
        let ids = self.run(async |db| query.fetch_all(db).await).await?;
        Ok(self.page(&ids, ids.len()).await?.0)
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
            json!(viewer.approval_features),
            viewer.is_auditor,
            cursor,
            i64::from(MAX_LISTED) + 1,
            json_text(&viewer.ruled_calls),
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
