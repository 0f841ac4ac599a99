use countersign_domain::ids::ActionId;
use countersign_types::{HistoryEntry, Result, Step};
use serde_json::Value;

use crate::{Store, uuids};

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
