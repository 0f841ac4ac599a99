//! Stored actions as callers see them.

use std::sync::Arc;

use countersign_types::{
    Action, Batch, BatchOutcome, Intent, IntentKind, Outcome, Prepared, PreparedBatch, RecordChange, RecordGroup,
    Status, UiPart,
};
use serde_json::json;
use url::Url;

use crate::action::{Proposal, StoredAction};
use crate::approval::Approvers;
use crate::config::{Config, Tool, ToolKind};
use crate::message;
use crate::phase::Phase;

const PREVIEW_CARD: &str = "mutation-preview-card";

/// An action's headline. The gate words it, so an agent can't dress up a delete.
/// Of an opaque tool, the gate knows which record it touches but not what it does to it.
pub fn intent(
    kind: IntentKind,
    tool: &Tool,
    is_opaque: bool,
    records: &[RecordChange],
    groups: &[RecordGroup],
) -> Intent {
    let kind = groups.first().map_or(kind, |first| first.operation);
    if groups.iter().any(|group| group.operation != kind) {
        return mixed_intent(groups);
    }
    let label = match (records, &tool.kind) {
        (_, ToolKind::Runtime(own)) => runtime_label(&tool.name, own.label.as_deref(), records),
        ([], _) => format!("Run {}", tool.name),
        ([record], _) if is_opaque => format!("Run {} on “{:.80}”", tool.name, record.label),
        ([record], _) if record.label.is_empty() => format!("{kind} a record in {}", record.entity_type),
        ([record], _) => format!("{kind} “{:.80}” in {}", record.label, record.entity_type),
        ([first, ..], _) if records.iter().all(|record| record.entity_type == first.entity_type) => {
            format!("{kind} {} records in {}", records.len(), first.entity_type)
        }
        _ => format!("{kind} {} records", records.len()),
    };
    Intent { kind, label }
}

/// It begins with the configuration's words, since the records are only the runtime's.
fn runtime_label(tool_name: &str, label: Option<&str>, records: &[RecordChange]) -> String {
    let (what, link) = label.map_or_else(|| (format!("Run {tool_name}"), " on"), |label| (label.into(), ":"));
    match records {
        [record] if !record.label.is_empty() => format!("{what}{link} “{:.80}”", record.label),
        [] | [_] => what,
        _ => format!("{what}{link} {} records", records.len()),
    }
}

/// "Update 7 records and delete 1"
fn mixed_intent(groups: &[RecordGroup]) -> Intent {
    let count =
        |kind| groups.iter().filter(|group| group.operation == kind).map(|group| group.record_count).sum::<u32>();
    let kinds =
        [IntentKind::Create, IntentKind::Update, IntentKind::Delete].into_iter().filter(|&kind| count(kind) > 0);
    let mut parts: Vec<_> = kinds
        .enumerate()
        .map(|(index, kind)| match (index, count(kind)) {
            (0, 1) => format!("{kind} 1 record"),
            (0, count) => format!("{kind} {count} records"),
            (_, count) => format!("{kind} {count}").to_lowercase(),
        })
        .collect();
    let last = parts.pop().unwrap_or_default();
    let kind = if count(IntentKind::Delete) > 0 { IntentKind::Delete } else { IntentKind::Update };
    Intent { kind, label: format!("{} and {last}", parts.join(", ")) }
}

#[derive(Debug, Clone)]
pub struct Views {
    public_url: String,
    config: Arc<Config>,
}

impl Views {
    pub fn new(public_url: &Url, config: Arc<Config>) -> Self {
        Self { public_url: public_url.as_str().trim_end_matches('/').to_owned(), config }
    }

    pub fn action(&self, stored: StoredAction) -> Action {
        let (status, claimable, awaits_runtime) =
            (stored.status(), stored.phase == Phase::Offered, stored.awaits_runtime());
        let approval_rule = match status {
            Status::Pending => Approvers::of_action(&stored, &self.config).rule,
            _ => stored.staged.approval_rule.clone(),
        };
        let left_out_record_ids = stored.left_out_ids().into_iter().cloned().collect();
        let (call_left_out, new_record_ids) = (stored.is_call_left_out(), stored.new_record_ids());
        let (restaged, undo, undone_record_count) = (stored.restaged(), stored.undo(), stored.undone_count());
        let StoredAction { staged, .. } = stored;
        let only = staged.only_record();
        Action {
            id: staged.id.0,
            approval_url: match staged.batch_id {
                Some(batch) => format!("{}/batches/{batch}", self.public_url),
                None => format!("{}/actions/{}", self.public_url, staged.id),
            },
            target_entity_type: staged.records.first().map(|record| record.entity_type.clone()),
            target_record_id: only.map(|record| record.record_id.clone()),
            field_diff: only.map(|record| record.field_diff.clone()).unwrap_or_default(),
            record_version: only.and_then(|record| record.record_version.clone()),
            tenant_id: staged.requester.tenant_id,
            organization_id: staged.requester.organization_id,
            agent_id: staged.requester.agent_id,
            created_by_user_id: staged.requester.user_id,
            tool_name: staged.tool_name,
            conversation_id: staged.conversation_id,
            call_id: staged.call_id,
            metadata: staged.metadata,
            tier: staged.tier,
            write_gate: staged.write_gate,
            queue_mode: staged.queue_mode,
            intent: staged.intent,
            input: staged.normalized_input,
            records: staged.records,
            side_effects_summary: staged.side_effects_summary,
            input_notes: staged.input_notes,
            record_groups: staged.record_groups,
            http_request: staged.http_request,
            server_defaults: staged.server_defaults,
            runs_in_runtime: staged.runs_in_runtime,
            skips_records: staged.skips_records,
            undoable: staged.undoable,
            batch_id: staged.batch_id.map(|batch| batch.0),
            approved_by_name: staged.approved_by_name,
            bindings: staged.bindings,
            approval_rule,
            revised_by_user_ids: staged.revised_by_user_ids,
            left_out_record_ids,
            call_left_out,
            restaged,
            undo,
            undone_record_count,
            new_record_ids,
            origin: staged.origin,
            repeat_of: staged.repeat_of.map(|earlier| earlier.0),
            repeat: staged.repeat,
            claimable,
            awaits_runtime,
            status,
            approvals: stored.approvals,
            superseded_by: stored.superseded_by,
            cancel_reason: stored.cancel_reason,
            failed_records: stored.failed_records,
            execution_result: stored.execution_result,
            created_at: stored.created_at,
            expires_at: stored.expires_at,
            resolved_at: stored.resolved_at,
            resolved_by_user_id: stored.resolved_by_user_id,
        }
    }

    pub fn batch(&self, proposal: Proposal) -> Batch {
        let first = &proposal.first().staged;
        let (id, title, write_gate) = (proposal.id().uuid(), first.batch_title.clone(), first.write_gate);
        let rule = Approvers::of(&proposal, &self.config).rule;
        let mut actions: Vec<_> = proposal.into_actions().into_iter().map(|action| self.action(action)).collect();
        for call in actions.iter_mut().filter(|call| call.status == Status::Pending) {
            call.approval_rule.clone_from(&rule);
        }
        Batch { id, title, write_gate, approval_url: actions[0].approval_url.clone(), actions }
    }

    pub fn prepared(&self, stored: StoredAction, collapsed: bool) -> Prepared {
        let action = self.action(stored);
        let mut props = json!({
            "pendingActionId": action.id,
            "intent": action.intent,
            "expiresAt": action.expires_at.format(&time::format_description::well_known::Rfc3339).ok(),
            "sideEffectsSummary": action.side_effects_summary,
            "approvalUrl": action.approval_url,
        });
        match action.records.len() {
            0 => props["input"] = action.input.clone(),
            1 => props["fieldDiff"] = json!(action.field_diff),
            // The card of a change loads its rows, which may be thousands, by the action's id.
            _ if !action.record_groups.is_empty() => props["recordGroups"] = json!(action.record_groups),
            _ => props["records"] = json!(action.records),
        }
        let model_message = message::for_staged(&action, collapsed);
        Prepared {
            pending_action: action,
            ui_part: UiPart { component_id: PREVIEW_CARD.into(), props },
            collapsed,
            model_message,
        }
    }

    pub fn prepared_batch(&self, proposal: Proposal, collapsed: bool) -> PreparedBatch {
        let batch = self.batch(proposal);
        let props = json!({"batchId": batch.id, "title": batch.title, "approvalUrl": batch.approval_url});
        let model_message = message::for_staged_batch(&batch, collapsed);
        PreparedBatch { batch, ui_part: UiPart { component_id: PREVIEW_CARD.into(), props }, collapsed, model_message }
    }

    pub fn outcome(&self, stored: StoredAction) -> Outcome {
        let action = self.action(stored);
        Outcome {
            ok: matches!(action.status, Status::Pending | Status::Executing | Status::Confirmed),
            mutation_result: action.execution_result.clone(),
            model_message: message::for_action(&action),
            pending_action: action,
        }
    }

    pub fn batch_outcome(&self, proposal: Proposal) -> BatchOutcome {
        let ok = (proposal.is_pending() || proposal.was_approved()) && !proposal.any(Status::Failed);
        let batch = self.batch(proposal);
        BatchOutcome { ok, model_message: message::for_batch(&batch), batch }
    }
}
