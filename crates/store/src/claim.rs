//! Leases that an agent's own runtime holds, for the tools that it runs itself.

use std::time::Duration;

use countersign_domain::action::StoredAction;
use countersign_domain::caller::{Requester, Worker};
use countersign_domain::config::Timing;
use countersign_domain::ids::{ActionId, ClaimId};
use countersign_domain::phase::claim_token;
use countersign_domain::schema::InputSchema;
use countersign_domain::subject::APPROVED;
use countersign_types::Result;
use serde_json::{Value, json};
use tokio::time::Instant;
use uuid::Uuid;

use crate::{Approved, Lease, Renewal, Start, Store, json_text};

/// In the form of a provider's event, so it gets its ids and its tenant as those do.
fn approved_event(StoredAction { staged, resolved_by_user_id, .. }: &StoredAction) -> Value {
    let payload = json!({
        "agentId": staged.requester.agent_id,
        "userId": staged.requester.user_id,
        "toolName": staged.tool_name,
        "conversationId": staged.conversation_id,
        "callId": staged.call_id,
        "batchId": staged.batch_id,
        "resolvedByUserId": resolved_by_user_id,
        "metadata": staged.metadata,
    });
    json!({"subject": APPROVED, "payload": payload})
}

impl Store {
    /// Lets a runtime claim the action within `ttl`, and commits the event that says so. False if the lease is lost or
    /// the deadline has passed.
    pub async fn offer(&self, lease: &Lease, ttl: Duration) -> Result<bool> {
        let (id, event) = (lease.action().id().0, approved_event(lease.action()).to_string());
        let query = sqlx::query_file!("queries/offer_if_leased.sql", id, lease.token, ttl.as_secs_f64(), event);
        Ok(self.run(async |db| query.execute(db).await).await?.rows_affected() > 0)
    }

    /// The offers that lapse soonest. With a `user_id`, `scope` is exactly that user's, as for an agent's token.
    pub async fn claimable(
        &self,
        scope: &Worker,
        user_id: Option<&str>,
        tool_names: &[String],
        except: &[Uuid],
    ) -> Result<Vec<StoredAction>> {
        const AT_ONCE: u8 = 16;
        let query = sqlx::query_file_scalar!(
            "queries/claimable.sql",
            scope.agent_id,
            scope.tenant_id,
            scope.organization_id,
            user_id,
            tool_names,
            except,
            i64::from(AT_ONCE),
        );
        let ids = self.run(async |db| query.fetch_all(db).await).await?;
        Ok(if ids.is_empty() { Vec::new() } else { self.page(&ids, ids.len()).await?.0 })
    }

    /// Each with a tenant in which it has one.
    pub async fn agents_with_offers(&self, agent_ids: &[String]) -> Result<Vec<(String, String)>> {
        let query =
            sqlx::query_file!("queries/agents_with_offers.sql", agent_ids).map(|row| (row.agent_id, row.tenant_id));
        self.run(async |db| query.fetch_all(db).await).await
    }

    /// Whom the worker stands in for. None unless this is an approved runtime action within its scope.
    pub async fn requester_for(&self, worker: &Worker, id: ActionId) -> Result<Option<Requester>> {
        let query = sqlx::query_file_as!(
            Requester,
            "queries/requester_for_worker.sql",
            id.0,
            worker.agent_id,
            worker.tenant_id,
            worker.organization_id
        );
        self.run(async |db| query.fetch_optional(db).await).await
    }

    /// Takes an offered action back in order to fail it. None if it was claimed meanwhile.
    pub async fn take_offered(&self, action: &StoredAction, timing: &Timing) -> Result<Option<Lease>> {
        let (token, seconds) = (Uuid::now_v7(), timing.lease().as_secs_f64());
        let query = sqlx::query_file!("queries/take_if_offered.sql", action.id().0, token, seconds);
        let taken = self.run(async |db| query.execute(db).await).await?.rows_affected() > 0;
        Ok(taken.then(|| Lease::new(action.clone(), token, timing)))
    }

    /// Starts the action for the first claim id that asks, and again for that same id while its lease holds.
    /// The first stores the action's failed records too.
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
            json_text(&action.failed_records),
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
