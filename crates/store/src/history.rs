use countersign_domain::action::StoredAction;
use countersign_domain::ids::ActionId;
use countersign_types::{ExecutionResult, HistoryEntry, Result, Step};
use serde_json::Value;

use crate::{Store, json_text, uuids};

impl Store {
    /// Oldest first.
    pub async fn history(&self, action_id: ActionId) -> Result<Vec<HistoryEntry>> {
        let query = sqlx::query_file!("queries/history.sql", action_id.0).map(|row| HistoryEntry {
            at: row.at,
            step: row.step,
            user_id: row.user_id,
            reason: row.reason,
            detail: row.detail.unwrap_or_default(),
        });
        self.run(async |db| query.fetch_all(db).await).await
    }

    /// For a result that came after its lease was lost.
    pub async fn note_late_result(&self, action: &StoredAction, result: &ExecutionResult) -> Result<()> {
        let (id, tenant_id) = (action.id().0, &action.staged.requester.tenant_id);
        let query = sqlx::query_file!("queries/note_late_result_if_new.sql", id, tenant_id, json_text(result));
        self.run(async |db| query.execute(db).await).await.map(drop)
    }

    /// For steps that change no state. A transition writes its own step in the same statement.
    pub async fn note(
        &self,
        action_ids: &[ActionId],
        step: Step,
        user_id: Option<&str>,
        reason: Option<&str>,
        detail: Option<Value>,
    ) -> Result<()> {
        let detail = detail.map(|detail| detail.to_string());
        let query = sqlx::query_file!(
            "queries/append_history.sql",
            &uuids(action_ids),
            step.to_string(),
            user_id,
            reason,
            detail
        );
        self.run(async |db| query.execute(db).await).await.map(drop)
    }
}
