use countersign_domain::action::StoredAction;
use countersign_domain::caller::Person;
use countersign_domain::left_out::LeftOut;
use countersign_types::{Result, Step};
use serde_json::{Value, json};

use crate::{Store, json_text};

impl Store {
    /// False if the action is no longer pending, or someone else changed its ticks first.
    pub async fn leave_out(&self, action: &StoredAction, mut new: LeftOut, person: &Person) -> Result<bool> {
        let old = &action.left_out;
        let step = |step: Step, is_call: bool, ids: Vec<&String>| {
            let detail = if is_call { Value::Null } else { json!({"recordIds": ids}) };
            (is_call || !ids.is_empty()).then(|| json!({"step": step.to_string(), "detail": detail}))
        };
        let steps = [
            step(Step::LeftOut, new.is_call && !old.is_call, new.record_ids.difference(&old.record_ids).collect()),
            step(Step::PutBack, old.is_call && !new.is_call, old.record_ids.difference(&new.record_ids).collect()),
        ];
        let steps: Vec<_> = steps.into_iter().flatten().collect();
        if steps.is_empty() {
            return Ok(true);
        }
        new.revision = old.revision + 1;
        let query = sqlx::query_file!(
            "queries/leave_out_if_current.sql",
            action.id().0,
            json_text(&new),
            old.revision,
            person.user_id,
            json_text(&steps),
        );
        Ok(self.run(async |db| query.execute(db).await).await?.rows_affected() > 0)
    }
}
