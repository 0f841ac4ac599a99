//! The one path by which anything is staged.

use std::collections::HashMap;

use countersign_domain::action::{Proposal, Staged, is_in_doubt};
use countersign_domain::ids::{ActionId, BatchId};
use countersign_domain::intake::json_size;
use countersign_domain::keys::restaging_key;
use countersign_domain::left_out::LeftOut;
use countersign_domain::policy::deleted_count;
use countersign_domain::view;
use countersign_providers::Previewed;
use countersign_service::telemetry::traceparent;
use countersign_store::{Staging, Superseded};
use countersign_types::{Code, OriginKind, Prepared, PreparedBatch, Result, Status, Tier};
use uuid::Uuid;

use crate::Prepare;
use crate::calls::Checked;
use crate::lineage::Lineage;
use crate::repeat::Found;
use crate::submission::Submission;

pub const NO_PREVIEW: &str = "There is no preview of this call. Its whole input is shown instead.";

/// Each lost race means that another request made progress, and the next look finds what it did.
const MAX_RACES: usize = 16;

impl Prepare {
    pub async fn prepare(&self, submission: &Submission) -> Result<Prepared> {
        let (proposal, collapsed) = self.stage(submission).await?;
        Ok(self.gate.views.prepared(proposal.into_first(), collapsed))
    }

    pub async fn prepare_batch(&self, submission: &Submission) -> Result<PreparedBatch> {
        let (proposal, collapsed) = self.stage(submission).await?;
        Ok(self.gate.views.prepared_batch(proposal, collapsed))
    }

    /// The proposal, and whether it was there already.
    async fn stage(&self, submission: &Submission) -> Result<(Proposal, bool)> {
        let (checked, was_seen) = match self.check(submission).await {
            Ok(checked) => checked,
            Err(refusal) if refusal.code == Code::Unavailable => return Err(refusal),
            Err(refusal) => return Ok((self.find_replayed(submission).await?.ok_or(refusal)?, true)),
        };
        let mut refused = None;
        for round in 0..MAX_RACES {
            let is_new = round == 0 && !was_seen;
            let found = if is_new { Found::New { previous: None } } else { self.find_repeat(&checked).await? };
            let previous = match found {
                Found::Same(proposal) => return Ok((proposal, true)),
                Found::New { previous } => previous,
                Found::Raced => continue,
            };
            // A twin of this call may get in first, so that the preview finds nothing to change, or the original
            // is already superseded. So a refusal stands only once a second look shows that no twin came in between.
            let seen = previous.as_ref().map(|previous| (previous.id(), previous.first().status()));
            if let Some((_, error)) = refused.take().filter(|(seen_before, _)| *seen_before == seen) {
                return Err(error);
            }
            match async { self.insert(&checked, self.preview(&checked).await?, previous.as_ref()).await }.await {
                Ok(Some(proposal)) => {
                    self.gate.bus.staged(&proposal.first().staged);
                    return Ok((proposal, false));
                }
                Ok(None) => {}
                Err(error) => refused = Some((seen, error)),
            }
        }
        Err(Code::Unavailable.error("too many requests are changing this action at once"))
    }

    async fn preview(&self, checked: &Checked<'_>) -> Result<Vec<Previewed>> {
        let Checked { submission, calls, .. } = checked;
        let (mut previews, mut room) = (Vec::new(), self.gate.config.limits.answer_bytes());
        for (position, call) in calls.iter().enumerate() {
            let request = call.preview_request(submission, position > 0);
            let mut previewed =
                call.tool.preview(&request).await.map_err(|error| submission.blame(call.sent, error))?;
            checked.access.check_tables(call.tool.tool, &previewed.groups)?;
            let preview = &mut previewed.preview;
            if preview.records.is_empty() {
                let own_words =
                    preview.side_effects_summary.take().map(|summary| format!(" {summary}")).unwrap_or_default();
                preview.side_effects_summary = Some(format!("{NO_PREVIEW}{own_words}"));
            } else if let Some(Lineage { keep, .. }) = &submission.lineage {
                preview.records.retain(|record| keep.keeps(record));
                if preview.records.is_empty() {
                    return Err(Code::NoChange.error("none of the records is left to change"));
                }
            }
            if submission.is_batch {
                let too_large = || Code::LimitExceeded.error("the previews are too large together; split the batch");
                room = room.checked_sub(json_size(preview)).ok_or_else(too_large)?;
            }
            previews.push(previewed);
        }
        refuse_overlaps(checked, &previews)?;
        // The caps bound what an agent may ask for. An undo only reverses that, at a person's request.
        if submission.undoes().is_none() {
            let sizes = calls
                .iter()
                .zip(&previews)
                .map(|(call, one)| (call.tool.tool, one.preview.records.len(), &*one.groups));
            checked.access.check_caps(sizes)?;
        }
        Ok(previews)
    }

    async fn insert(
        &self,
        checked: &Checked<'_>,
        previews: Vec<Previewed>,
        previous: Option<&Proposal>,
    ) -> Result<Option<Proposal>> {
        let Checked { submission, calls, call_keys, .. } = checked;
        let by_user_id = submission.lineage.as_ref().map(|lineage| lineage.user_id.as_str());
        let original = match &submission.lineage {
            Some(lineage) => Some((lineage, self.gate.store.reload(&lineage.original).await?)),
            None => None,
        };
        let pending = previous.filter(|previous| previous.is_pending()).map(Proposal::actions).unwrap_or_default();
        let (mut superseded, mut keys) = (Vec::from_iter(pending), call_keys.clone());
        if let Some((lineage, now)) = &original {
            lineage.check_still_holds(now, &superseded)?;
            superseded.retain(|other| other.id() != now.id());
            match now.status() {
                Status::Pending => superseded.push(now),
                Status::Confirmed => {}
                _ => keys.push(restaging_key(now)),
            }
        }
        let ended = match &original {
            Some((lineage, now)) if lineage.kind != OriginKind::Undo && now.status().has_ended() => {
                vec![(0, now.clone())]
            }
            Some(_) => Vec::new(),
            None => self.left_unfinished(previous).await?,
        };
        let with_left_out = |staged: Staged| {
            let earlier = superseded.iter().map(|action| (action.staged.batch_position, *action));
            let earlier = earlier.chain(ended.iter().map(|(position, action)| (*position, action)));
            let earlier = earlier.filter(|(position, _)| *position == staged.batch_position);
            let carried = earlier.map(|(_, earlier)| earlier.carried_to(&staged.records, submission.is_batch));
            let left_out = carried.fold(LeftOut::default(), LeftOut::and);
            (staged, left_out)
        };
        let staging = Staging {
            actions: self.actions(checked, previews, previous).into_iter().map(with_left_out).collect(),
            call_keys: &keys,
            ttl: calls
                .iter()
                .map(|call| call.tool.tool.ttl.unwrap_or(self.default_ttl))
                .min()
                .unwrap_or(self.default_ttl),
            max_pending: self.gate.config.limits.pending_actions,
            superseded: (!superseded.is_empty()).then_some(Superseded { actions: superseded, by_user_id }),
            traceparent: traceparent(),
        };
        self.gate.store.stage(staging).await
    }

    fn actions(&self, checked: &Checked<'_>, previews: Vec<Previewed>, previous: Option<&Proposal>) -> Vec<Staged> {
        let Checked { submission, calls, idempotency_keys, .. } = checked;
        let batch_id = submission.is_batch.then(|| BatchId(Uuid::now_v7()));
        let touched = calls.iter().zip(&previews).map(|(call, one)| (call.sent.tool_name.as_str(), &*one.groups));
        let approval_rule = self.gate.config.approval_rule(&submission.requester.agent_id, touched);

        let continued = submission.lineage.as_ref().and_then(Lineage::continued);
        let actions =
            calls.iter().zip(previews).zip(idempotency_keys).zip(0..).map(|(((call, previewed), key), position)| {
                let Previewed { preview, input_notes, groups, plan, http_request, is_indivisible, is_undoable } =
                    previewed;
                let deletes = deleted_count(&groups) > 0;
                let earlier = previous.and_then(|previous| previous.call_at(position));
                // An original that may have written is worth a warning even if its input was changed, or it was a batch's call.
                let original = submission.lineage.as_ref().and_then(|lineage| lineage.original.warning_for_repeat());
                let in_doubt = original.filter(|(_, repeat)| is_in_doubt(repeat));
                let (repeat_of, repeat) = in_doubt.or_else(|| earlier?.warning_for_repeat()).unzip();
                let described = &call.tool.contract.described;
                let origin = submission.lineage.as_ref().map(|lineage| lineage.origin(&call.input, &preview.records));
                Staged {
                    id: ActionId(Uuid::now_v7()),
                    requester: submission.requester.clone(),
                    tool_name: call.sent.tool_name.clone(),
                    conversation_id: submission.conversation_id.clone(),
                    call_id: continued.map_or(&call.sent.call_id, |original| &original.call_id).clone(),
                    metadata: continued.map_or(&call.metadata, |original| &original.metadata).clone(),
                    tier: if deletes { Tier::Danger } else { call.tool.tool.tier },
                    write_gate: submission.write_gate,
                    queue_mode: submission.queue_mode,
                    intent: view::intent(
                        described.intent,
                        call.tool.tool,
                        call.tool.traits().is_opaque,
                        &preview.records,
                        &groups,
                    ),
                    normalized_input: call.input.clone(),
                    records: preview.records,
                    side_effects_summary: preview.side_effects_summary,
                    input_notes,
                    record_groups: groups,
                    http_request,
                    server_defaults: call.tool.server_defaults(&call.input),
                    plan,
                    target_fingerprint: call.tool.contract.fingerprint.clone(),
                    runs_in_runtime: call.tool.traits().runs_in_runtime,
                    skips_records: described.skips_records && !is_indivisible,
                    undoable: is_undoable,
                    idempotency_key: key.clone(),
                    generation: earlier.map_or(0, |earlier| earlier.staged.generation + 1),
                    batch_id,
                    batch_position: position,
                    batch_title: submission.title.clone(),
                    approved_by_name: call.approved_by_name || deletes,
                    bindings: call.sent.bindings.clone(),
                    approval_rule: approval_rule.clone(),
                    revised_by_user_ids: match &submission.lineage {
                        Some(lineage) => lineage.revisers(),
                        None => earlier.map(|earlier| earlier.staged.revised_by_user_ids.clone()).unwrap_or_default(),
                    },
                    origin,
                    repeat_of,
                    repeat,
                }
            });
        actions.collect()
    }
}

/// The first call would make the second one stale.
fn refuse_overlaps(checked: &Checked<'_>, previews: &[Previewed]) -> Result<()> {
    let mut first_call = HashMap::new();
    for (call, Previewed { preview, .. }) in checked.calls.iter().zip(previews) {
        for record in preview.records.iter().filter(|record| record.record_version.is_some()) {
            if let Some(other) =
                first_call.insert(call.tool.identity_of(record), call.sent.call_id.as_deref().unwrap_or_default())
            {
                let error = Code::OverlappingRecords
                    .error(format_args!("record {} is also changed by call {other}", record.record_id));
                return Err(checked.submission.blame(call.sent, error));
            }
        }
    }
    Ok(())
}
