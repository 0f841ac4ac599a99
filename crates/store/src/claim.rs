//! Leases that an agent's own runtime holds, for the tools that it runs itself.

use std::time::Duration;

use countersign_domain::action::StoredAction;
use countersign_domain::config::Timing;
use countersign_domain::ids::ClaimId;
use countersign_domain::phase::claim_token;
use countersign_domain::schema::InputSchema;
use countersign_types::Result;
use tokio::time::Instant;
use uuid::Uuid;

use crate::{Approved, Lease, Renewal, Start, Store};

impl Store {
    /// Lets a runtime claim the action within `ttl`. False if the lease is lost or the deadline has passed.
    pub async fn offer(&self, lease: &Lease, ttl: Duration) -> Result<bool> {
        let query =
            sqlx::query_file!("queries/offer_if_leased.sql", lease.action().id().0, lease.token, ttl.as_secs_f64());
        Ok(self.run(async |db| query.execute(db).await).await?.rows_affected() > 0)
    }

    /// Takes an offered action back in order to fail it. None if it was claimed meanwhile.
    pub async fn take_offered(&self, action: &StoredAction, timing: &Timing) -> Result<Option<Lease>> {
        let (token, seconds) = (Uuid::now_v7(), timing.lease().as_secs_f64());
        let query = sqlx::query_file!("queries/take_if_offered.sql", action.id().0, token, seconds);
        let taken = self.run(async |db| query.execute(db).await).await?.rows_affected() > 0;
        Ok(taken.then(|| Lease::new(action.clone(), token, timing)))
    }

    /// Starts the action for the first claim id that asks, and again for that same id while its lease holds.
    pub async fn claim(
        &self,
        action: &StoredAction,
        claim: &ClaimId,
        schema: &InputSchema,
        timing: &Timing,
    ) -> Result<Start> {
        let bound = match self.bind(action, schema).await? {
            Ok(bound) => bound,
            Err(refusal) => return Ok(Start::Barred(refusal)),
        };
        let query = sqlx::query_file!(
            "queries/claim_if_offered.sql",
            action.id().0,
            claim.as_str(),
            claim_token(action.id()),
            timing.lease().as_secs_f64(),
            timing.deadline().as_secs_f64(),
            bound.for_history(),
        );
        let is_granted = self.run(async |db| query.execute(db).await).await?.rows_affected() > 0
            || self.renew_claim(action, claim, timing).await? == Renewal::Held;
        let approved = || Approved::new(action, &bound.0, Instant::now() + timing.deadline());
        Ok(if is_granted { Start::Started(approved().into()) } else { Start::LeaseLost })
    }

    pub async fn renew_claim(&self, action: &StoredAction, claim: &ClaimId, timing: &Timing) -> Result<Renewal> {
        let query = sqlx::query_file_scalar!(
            "queries/renew_if_claimed.sql",
            action.id().0,
            claim.as_str(),
            claim_token(action.id()),
            timing.lease().as_secs_f64()
        );
        self.run(async |db| query.fetch_optional(db).await).await.map(Renewal::new)
    }

    /// The lease under which a claim's report is committed. None if the claim never held the action.
    pub fn claimed_lease(action: &StoredAction, claim: &ClaimId, timing: &Timing) -> Option<Lease> {
        (action.phase.claim() == Some(claim)).then(|| Lease::new(action.clone(), claim_token(action.id()), timing))
    }
}
