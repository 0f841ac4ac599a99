//! Leases that an agent's own runtime holds, for the tools that it runs itself.

use std::time::Duration;

use countersign_domain::action::StoredAction;
use countersign_domain::config::Timing;
use countersign_domain::schema::InputSchema;
use countersign_types::Result;
use uuid::Uuid;

use crate::{Lease, Renewal, Start, Store};

/// Any replica can act for a claim, so its token is derived. Recovery's tokens never equal an action's id.
fn claim_token(action: &StoredAction) -> Uuid {
    action.id()
}

impl Store {
    /// Lets a runtime claim the action within `ttl`. False if the lease is lost or the deadline has passed.
    pub async fn offer(&self, lease: &Lease, ttl: Duration) -> Result<bool> {
        let query =
            sqlx::query_file!("queries/offer_if_leased.sql", lease.action().id(), lease.token, ttl.as_secs_f64());
        Ok(self.run(async |db| query.execute(db).await).await?.rows_affected() > 0)
    }

    /// Takes an offered action back in order to fail it. None if it was claimed meanwhile.
    pub async fn take_offered(&self, action: &StoredAction, timing: &Timing) -> Result<Option<Lease>> {
        let token = Uuid::now_v7();
        let query = sqlx::query_file!("queries/take_if_offered.sql", action.id(), token, timing.lease().as_secs_f64());
        let taken = self.run(async |db| query.execute(db).await).await?.rows_affected() > 0;
        Ok(taken.then(|| Lease::new(action.clone(), token, timing)))
    }

    /// Starts the action for the first claim id that asks, and again for that same id while its lease holds.
    pub async fn claim(
        &self,
        action: &StoredAction,
        claim_id: &str,
        schema: &InputSchema,
        timing: &Timing,
    ) -> Result<Start> {
        let (approved, detail) = match self.fill_in(action, schema).await? {
            Ok(filled) => filled,
            Err(refusal) => return Ok(Start::Barred(refusal)),
        };
        let query = sqlx::query_file!(
            "queries/claim_if_offered.sql",
            action.id(),
            claim_id,
            claim_token(action),
            timing.lease().as_secs_f64(),
            timing.deadline().as_secs_f64(),
            detail,
        );
        let is_granted = self.run(async |db| query.execute(db).await).await?.rows_affected() > 0
            || self.renew_claim(action, claim_id, timing).await? == Renewal::Held;
        Ok(if is_granted { Start::Started(approved.into()) } else { Start::LeaseLost })
    }

    pub async fn renew_claim(&self, action: &StoredAction, claim_id: &str, timing: &Timing) -> Result<Renewal> {
        let query = sqlx::query_file_scalar!(
            "queries/renew_if_claimed.sql",
            action.id(),
            claim_id,
            claim_token(action),
            timing.lease().as_secs_f64()
        );
        self.run(async |db| query.fetch_optional(db).await).await.map(Renewal::new)
    }

    /// The lease under which a claim's report is committed. None if the claim id never held the action.
    pub fn claimed_lease(action: &StoredAction, claim_id: &str, timing: &Timing) -> Option<Lease> {
        (action.claim_id.as_deref() == Some(claim_id)).then(|| Lease::new(action.clone(), claim_token(action), timing))
    }
}
