//! An executing action's way to its end. Every step is fenced by the lease's token.

use countersign_domain::action::{ProposalId, StoredAction, may_become};
use countersign_domain::bindings;
use countersign_domain::config::Timing;
use countersign_domain::ending::Ending;
use countersign_domain::schema::InputSchema;
use countersign_types::{Code, Error, ExecutionResult, Result};
use serde_json::{Map, Value, json};
use sqlx::types::Json;
use uuid::Uuid;

use crate::{Approved, Store, json_text};

/// The right to carry one approved action forward, for as long as it is renewed.
#[derive(Debug)]
pub struct Lease {
    action: StoredAction,
    pub(crate) token: Uuid,
    pub(crate) timing: Timing,
}

impl Lease {
    pub(crate) fn new(action: StoredAction, token: Uuid, timing: &Timing) -> Self {
        Self { action, token, timing: timing.clone() }
    }

    /// As it was when the lease was taken.
    pub fn action(&self) -> &StoredAction {
        &self.action
    }
}

pub enum Start {
    Started(Box<Approved>),
    /// The provider may not be called: a binding failed, or the deadline has passed.
    Barred(Error),
    LeaseLost,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Renewal {
    Held,
    PastDeadline,
    Lost,
}

impl Renewal {
    pub(crate) fn new(past_deadline: Option<bool>) -> Self {
        past_deadline.map_or(Self::Lost, |past| if past { Self::PastDeadline } else { Self::Held })
    }
}

pub struct Finished {
    pub action: StoredAction,
    /// On the batch's next call.
    pub next: Option<Lease>,
}

impl Store {
    /// Fills in the bindings, checks the input once more, and commits that the provider is about to be called.
    pub async fn start(&self, lease: &Lease, schema: &InputSchema) -> Result<Start> {
        let (approved, detail) = match self.fill_in(&lease.action, schema).await? {
            Ok(filled) => filled,
            Err(refusal) => return Ok(Start::Barred(refusal)),
        };
        let query = sqlx::query_file_scalar!(
            "queries/start_if_leased.sql",
            lease.action.id(),
            lease.token,
            lease.timing.lease().as_secs_f64(),
            detail
        );
        Ok(match self.run(async |db| query.fetch_optional(db).await).await? {
            Some(true) => Start::Started(approved.into()),
            Some(false) => Start::Barred(countersign_domain::action::past_deadline()),
            None => Start::LeaseLost,
        })
    }

    /// The proof to hand out once the start is committed, and what the history says of the bindings.
    pub(crate) async fn fill_in(
        &self,
        action: &StoredAction,
        schema: &InputSchema,
    ) -> Result<Result<(Approved, Option<String>)>> {
        let Some(batch_id) = action.staged.batch_id.filter(|_| !action.staged.bindings.is_empty()) else {
            return Ok(Ok((Approved::new(action, &Map::new()), None)));
        };
        let batch = self.load(&action.staged.requester.tenant_id, ProposalId::Batch(batch_id)).await?;
        let result_of = |call_id: &str| batch.call(call_id)?.execution_result.as_ref();
        Ok(bindings::resolve(&action.staged.bindings, result_of).and_then(|values| {
            let approved = Approved::new(action, &values);
            schema.validate(approved.input(), &[]).map_err(|error| Code::BindingFailed.error(error.message))?;
            Ok((approved, Some(json!({"bound": Value::Object(values)}).to_string())))
        }))
    }

    pub async fn renew(&self, lease: &Lease) -> Result<Renewal> {
        let query = sqlx::query_file_scalar!(
            "queries/renew_if_leased.sql",
            lease.action.id(),
            lease.token,
            lease.timing.lease().as_secs_f64()
        );
        self.run(async |db| query.fetch_optional(db).await).await.map(Renewal::new)
    }

    /// Commits the action's end with its events. None if the lease was lost.
    pub async fn finish(&self, lease: &Lease, ending: &Ending) -> Result<Option<Finished>> {
        if !may_become(lease.action.status, ending.status()) {
            return Ok(None);
        }
        let call_id = lease.action.staged.call_id.as_deref().unwrap_or_default();
        let what = if ending.result.error.is_some() { "failed" } else { "left some of its records unwritten" };
        let stopped = Code::EarlierCallFailed.failure(format_args!("not run, because call {call_id:?} {what}"));
        let query = sqlx::query_file!(
            "queries/finish_if_leased.sql",
            lease.action.id(),
            lease.token,
            ending.status().to_string(),
            json_text(&ending.result),
            json_text(&ending.failed_records),
            json_text(&ending.written),
            json_text(&ending.events),
            json_text(&ExecutionResult { error: Some(stopped), ..ExecutionResult::default() }),
            lease.timing.lease().as_secs_f64(),
            lease.timing.deadline().as_secs_f64(),
            ending.lets_later_calls_run(),
        );
        Ok(self.run(async |db| query.fetch_optional(db).await).await?.map(|row| Finished {
            action: StoredAction {
                status: ending.status(),
                execution_result: Some(ending.result.clone()),
                failed_records: ending.failed_records.clone(),
                written_versions: ending.written.clone(),
                resolved_at: row.resolved_at,
                attempts: row.attempts,
                offered: row.offered,
                claim_id: row.claim_id,
                ..lease.action.clone()
            },
            next: row.next.map(|Json(next)| Lease::new(next, lease.token, &lease.timing)),
        }))
    }

    /// Takes over up to `limit` actions whose lease has lapsed.
    pub async fn take_lapsed(&self, limit: u32, timing: &Timing) -> Result<Vec<Lease>> {
        let token = Uuid::now_v7();
        let query =
            sqlx::query_file_scalar!("queries/take_lapsed.sql", i64::from(limit), token, timing.lease().as_secs_f64());
        let actions = self.run(async |db| query.fetch_all(db).await).await?;
        Ok(actions.into_iter().map(|Json(action)| Lease::new(action, token, timing)).collect())
    }
}
