//! Recognises a call that was made before.

use countersign_domain::action::{Proposal, StoredAction};
use countersign_domain::ids::{ActionId, ProposalId};
use countersign_providers::Previewed;
use countersign_store::Earlier;
use countersign_types::{Code, Result, Status};

use crate::Prepare;
use crate::calls::{Call, Checked};
use crate::lineage::Lineage;
use crate::submission::Submission;

pub enum Found {
    /// Answer with this, and stage nothing.
    Same(Proposal),
    /// Stage, after the newest proposal with the same key, if there is one. If that is pending, it is superseded.
    New { previous: Option<Proposal> },
    /// Another request changed things while this one looked.
    Raced,
}

impl Prepare {
    pub async fn find_repeat(&self, checked: &Checked<'_>) -> Result<Found> {
        let (store, tenant_id) = (&self.gate.store, &checked.submission.requester.tenant_id);
        if let Some((id, seen_keys)) = self.find_by_call_ids(checked).await? {
            return self.collapse(checked, store.load(tenant_id, id).await?, &seen_keys).await;
        }
        let Some(previous) = store.find_latest(tenant_id, &checked.idempotency_keys[0]).await? else {
            return Ok(Found::New { previous: None });
        };
        if previous.any(Status::Pending) && previous.is_overdue() {
            store.expire_if_overdue(&previous).await?;
            return Ok(Found::Raced);
        }
        let is_same = match &checked.submission.lineage {
            Some(lineage) => self.repeats_restaging(checked, lineage, &previous).await?,
            None if previous.any(Status::Executing)
                || previous.actions().iter().any(StoredAction::goes_on_as_another) =>
            {
                true
            }
            // A new call id is how a model asks anew for something that has ended.
            None if previous.has_ended() && (!checked.call_keys.is_empty() || previous.is_overdue()) => false,
            None => self.is_as_left(checked, &previous).await?,
        };
        if is_same { self.collapse(checked, previous, &[]).await } else { Ok(Found::New { previous: Some(previous) }) }
    }

    /// If a proposal expired, failed or went stale, the newest version of each of its calls, with the call's position.
    /// A call that was cancelled or went through, and is made again, is a new request.
    pub async fn left_unfinished(&self, previous: Option<&Proposal>) -> Result<Vec<(i32, StoredAction)>> {
        let previous = previous.filter(|previous| previous.actions().iter().any(StoredAction::is_unfinished));
        let mut newest = Vec::new();
        for call in previous.map(Proposal::actions).unwrap_or_default() {
            let version = match call.restaged() {
                Some(later) => {
                    let id = ActionId(later.action_id);
                    self.gate.store.load_action(&call.staged.requester.tenant_id, id).await?
                }
                None => call.clone(),
            };
            newest.push((call.staged.batch_position, version));
        }
        Ok(newest)
    }

    /// The proposal that these very calls were staged as, under the same call ids. It asks for no permission, since
    /// a replay stages nothing, and the policy may have tightened after the write.
    pub async fn find_replayed(&self, submission: &Submission) -> Result<Option<Proposal>> {
        let (store, call_keys) = (&self.gate.store, submission.call_keys());
        let seen = if call_keys.is_empty() { Vec::new() } else { store.find_by_calls(&call_keys).await? };
        let Some(first) = seen.first().filter(|_| seen.len() == submission.calls.len()) else { return Ok(None) };
        let Ok(keys) = self.unchecked_keys(submission).await else { return Ok(None) };
        let is_same = |earlier: &Earlier| {
            let mut own = call_keys.iter().zip(&keys);
            earlier.proposal_id == first.proposal_id
                && own.any(|own| own == (&earlier.call_key, &earlier.idempotency_key))
        };
        if !seen.iter().all(is_same) {
            return Ok(None);
        }
        store.load(&submission.requester.tenant_id, first.proposal_id).await.map(Some)
    }

    /// The proposal that some of the call ids were seen with, and the keys of those ids.
    async fn find_by_call_ids(&self, checked: &Checked<'_>) -> Result<Option<(ProposalId, Vec<String>)>> {
        if checked.call_keys.is_empty() {
            return Ok(None);
        }
        let seen = self.gate.store.find_by_calls(&checked.call_keys).await?;
        let Some(id) = seen.first().map(|earlier| earlier.proposal_id) else { return Ok(None) };
        for ((call, call_key), key) in checked.calls.iter().zip(&checked.call_keys).zip(&checked.idempotency_keys) {
            if seen.iter().any(|earlier| {
                earlier.call_key == *call_key && (earlier.idempotency_key != *key || earlier.proposal_id != id)
            }) {
                let call_id = call.sent.call_id.as_deref().unwrap_or_default();
                return Err(Code::CallIdReused
                    .error(format_args!("callId {call_id:?} was used before, with other input or in another batch")));
            }
        }
        Ok(Some((id, seen.into_iter().map(|earlier| earlier.call_key).collect())))
    }

    /// A person's second click finds what their first one staged. Anyone else's action is not theirs to take over.
    async fn repeats_restaging(&self, checked: &Checked<'_>, lineage: &Lineage, previous: &Proposal) -> Result<bool> {
        let (found, original) = (previous.first(), &lineage.original);
        let is_successor = found.staged.origin.as_ref().is_some_and(|origin| origin.action_id == original.id().0);
        match found.status() {
            _ if original.superseded_by == Some(found.id().0) => Ok(true),
            Status::Executing if is_successor => Ok(true),
            Status::Executing => Err(Code::InvalidStatus.error("an action with this input is executing")),
            Status::Pending if is_successor || found.id() == original.id() => self.is_as_left(checked, previous).await,
            _ => Ok(false),
        }
    }

    /// Whether nothing but the proposal itself has touched its records, or its tools.
    async fn is_as_left(&self, checked: &Checked<'_>, previous: &Proposal) -> Result<bool> {
        for (call, action) in checked.calls.iter().zip(previous.actions()) {
            // Nothing shows whether the cause of such a failure is gone, so the call may be put to a person again.
            let failed_plainly = (action.expected_records().is_empty() || action.staged.plan.is_some())
                && action.status() == Status::Failed
                && !action.is_in_doubt();
            if call.tool.contract.fingerprint != action.staged.target_fingerprint
                || failed_plainly
                || runtime_sees_change(call, action)
                || !call.tool.changed_since(action).await?.is_empty()
                || (checked.submission.lineage.is_none() && needs_more_records(checked, call, action).await)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Ties new call ids to the proposal, so that they find it later in any state.
    async fn collapse(&self, checked: &Checked<'_>, onto: Proposal, seen_keys: &[String]) -> Result<Found> {
        let unseen = checked.call_keys.iter().cloned().zip(onto.ids()).filter(|(key, _)| !seen_keys.contains(key));
        let (keys, ids): (Vec<_>, Vec<_>) = unseen.unzip();
        Ok(if keys.is_empty() || self.gate.store.remember_calls(&keys, &ids).await? {
            Found::Same(onto)
        } else {
            Found::Raced
        })
    }
}

/// Whether a record that the action left out, as it needed no change then, needs one now.
async fn needs_more_records(checked: &Checked<'_>, call: &Call<'_>, action: &StoredAction) -> bool {
    let shown = &action.staged.records;
    if !call.tool.traits().patches_records
        || call.input["records"].as_array().is_none_or(|asked| asked.len() == shown.len())
    {
        return false;
    }
    let preview = call.tool.preview(&call.preview_request(checked.submission, action.staged.batch_position > 0)).await;
    preview.is_ok_and(|Previewed { preview, .. }| {
        preview.records.iter().any(|record| !shown.iter().any(|shown| shown.record_id == record.record_id))
    })
}

/// A runtime doesn't report the versions that it wrote, so only those that it showed can be compared.
fn runtime_sees_change(call: &Call<'_>, action: &StoredAction) -> bool {
    let mut sent = call.runtime_preview.iter().flat_map(|preview| &preview.records);
    sent.any(|record| {
        action
            .staged
            .versions()
            .any(|shown| shown.record_id == record.record_id && shown.version != record.record_version)
    })
}
