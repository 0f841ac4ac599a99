//! The lease on an executing action. Each step names its token, so a replica that has lost it changes nothing.

use std::time::Duration;

use countersign_domain::action::{StoredAction, past_deadline};
use countersign_domain::bindings;
use countersign_domain::config::Timing;
use countersign_domain::ids::ProposalId;
use countersign_domain::schema::InputSchema;
use countersign_types::{Code, Error, Result};
use serde_json::{Map, Value, json};
use sqlx::types::Json;
use tokio::time::Instant;
use uuid::Uuid;

use crate::planner::BEGIN;
use crate::{Approved, Store, failed};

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

/// In the order that a lease goes through.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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

/// What a plan's earlier calls have put into an action's input, by pointer.
pub(crate) struct Bound(pub Map<String, Value>);

impl Bound {
    pub fn for_history(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| json!({"bound": self.0}).to_string())
    }
}

impl Store {
    /// Fills in the bindings, checks the input once more, and commits that the provider is about to be called.
    pub async fn start(&self, lease: &Lease, schema: &InputSchema, is_retry: bool) -> Result<Start> {
        let bound = match self.bind(&lease.action, schema).await? {
            Ok(bound) => bound,
            Err(refusal) => return Ok(Start::Barred(refusal)),
        };
        let (id, seconds, asked_at) = (lease.action.id().0, lease.timing.lease().as_secs_f64(), Instant::now());
        let query = sqlx::query_file!("queries/start_if_leased.sql", id, lease.token, seconds, bound.for_history());
        Ok(match self.run(async |db| query.fetch_optional(db).await).await? {
            Some(row) if row.started => {
                let deadline = asked_at + Duration::try_from_secs_f64(row.seconds_left).unwrap_or_default();
                let mut approved = Approved::new(&lease.action, &bound.0, deadline);
                approved.is_retry = is_retry;
                Start::Started(approved.into())
            }
            Some(_) => Start::Barred(past_deadline()),
            None => Start::LeaseLost,
        })
    }

    /// The inner error is the action's own: a value is missing, or doesn't fit.
    pub(crate) async fn bind(&self, action: &StoredAction, schema: &InputSchema) -> Result<Result<Bound>> {
        let staged = &action.staged;
        let Some(batch_id) = staged.batch_id.filter(|_| !staged.bindings.is_empty()) else {
            return Ok(Ok(Bound(Map::new())));
        };
        let batch = self.load(&staged.requester.tenant_id, ProposalId::Batch(batch_id)).await?;
        let result_of = |call_id: &str| batch.call(call_id)?.execution_result.as_ref();
        Ok(bindings::resolve(&staged.bindings, result_of).and_then(|values| {
            let mut input = staged.normalized_input.clone();
            bindings::fill(&mut input, &values);
            schema.validate(&input, &[]).map_err(|error| Code::BindingFailed.error(error.message))?;
            Ok(Bound(values))
        }))
    }

    pub async fn renew(&self, lease: &Lease) -> Result<Renewal> {
        let query = sqlx::query_file_scalar!(
            "queries/renew_if_leased.sql",
            lease.action.id().0,
            lease.token,
            lease.timing.lease().as_secs_f64()
        );
        self.run(async |db| query.fetch_optional(db).await).await.map(Renewal::new)
    }

    /// Takes over up to `limit` actions whose lease has lapsed.
    pub async fn take_lapsed(&self, limit: u32, timing: &Timing) -> Result<Vec<Lease>> {
        let token = Uuid::now_v7();
        let query =
            sqlx::query_file_scalar!("queries/take_lapsed.sql", i64::from(limit), token, timing.lease().as_secs_f64());
        // If this is given up while the store is stalled, it must not take effect later, with a token that nobody holds.
        let actions = self.in_transaction(BEGIN, async |db| query.fetch_all(db).await).await.map_err(failed)?;
        Ok(actions.into_iter().map(|Json(action)| Lease::new(action, token, timing)).collect())
    }
}
