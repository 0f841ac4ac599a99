//! The news as lines for a person. They hold outside text as it came, so each channel must escape them.

use countersign_domain::config::ToolKind;
use countersign_types::{Action, Code, FieldDiff, IntentKind, OriginKind, RecordChange, Status, Tier, WriteGate};
use serde_json::Value;

use crate::news::News;
use crate::progress::Occasion;

/// "Update 3 records in products". The action's own headline may quote a record.
fn summary_of(action: &Action) -> String {
    let count = |count: usize| if count == 1 { "1 record".to_owned() } else { format!("{count} records") };
    let is_mixed = action.record_groups.iter().any(|group| group.operation != action.intent.kind);
    let kind = action.intent.kind;
    match action.records.as_slice() {
        // These headlines have only counts.
        _ if is_mixed => action.intent.label.clone(),
        // The tool isn't one that writes records, or its preview is the agent's own word.
        _ if action.intent.label.starts_with("Run ") => format!("Run {}", action.tool_name),
        all @ [first, ..] if all.iter().all(|record| record.entity_type == first.entity_type) => {
            format!("{kind} {} in {:.80}", count(all.len()), first.entity_type)
        }
        all => format!("{kind} {}", count(all.len())),
    }
}

impl News<'_> {
    /// It has no value, key, label or free text.
    pub fn summary(&self) -> String {
        let first = self.first();
        if first.batch_id.is_none() {
            return summary_of(first);
        }
        let kind = if first.write_gate == WriteGate::PlanReviewed { "Plan" } else { "Batch" };
        let (count, warning) = (self.actions.len(), if self.deletes() { ", with deletes" } else { "" });
        format!("{kind} of {count} call{}{warning}", if count == 1 { "" } else { "s" })
    }

    pub fn deletes(&self) -> bool {
        self.actions.iter().any(|action| action.intent.kind == IntentKind::Delete)
    }

    pub fn is_dangerous(&self) -> bool {
        self.actions.iter().any(|action| action.tier == Tier::Danger || action.approved_by_name)
    }

    /// "Approval needed: Update 3 records in products"
    pub fn headline(&self) -> String {
        let is_whole = |action: &Action| action.status == Status::Confirmed && action.failed_records.is_empty();
        let state = match (self.status(), self.occasion) {
            (Status::Pending, Occasion::Expiring) => "Expires soon",
            (Status::Pending, Occasion::Endorsed(_)) => "Another approval needed",
            (Status::Pending, _) => "Approval needed",
            (Status::Executing, _) => "Running",
            (Status::Expired, _) => "Expired",
            (Status::Cancelled, _) if self.first().superseded_by.is_some() => "Replaced",
            (Status::Cancelled, _) if self.first().resolved_by_user_id.is_none() => "Withdrawn",
            (Status::Cancelled, _) => "Rejected",
            _ if self.actions.iter().any(Action::is_in_doubt) => "Outcome unknown",
            _ if self.actions.iter().all(is_whole) => "Done",
            _ if self.actions.iter().any(|action| action.status == Status::Confirmed) => "Partly done",
            _ => "Failed",
        };
        format!("{state}: {}", self.summary())
    }

    /// Who asked, and where it stands.
    pub fn facts(&self) -> Vec<String> {
        let Action { agent_id, created_by_user_id, tenant_id, resolved_by_user_id, expires_at, .. } = self.first();
        let mut facts = vec![format!("Asked by {agent_id:.80} for {created_by_user_id:.80}, in {tenant_id:.80}.")];
        let decider = resolved_by_user_id.as_ref().filter(|_| self.first().superseded_by.is_none());
        match self.status() {
            Status::Pending => {
                let (at, needed) = (expires_at.to_utc(), self.approvals_needed());
                facts.extend((needed > 1).then(|| format!("Approvals: {} of {needed}.", self.standing.approvals)));
                facts.push(format!("Expires at {:02}:{:02} UTC on {}.", at.hour(), at.minute(), at.date()));
            }
            Status::Expired => facts.push("Nobody decided in time, and nothing was written.".into()),
            Status::Cancelled => {
                facts.extend(decider.map(|user| format!("Rejected by {user:.80}.")));
                facts.extend(self.reason().map(|reason| format!("Reason: {reason:.200}")));
            }
            Status::Executing | Status::Confirmed | Status::Failed => {
                facts.extend(decider.map(|user| format!("Approved by {user:.80}.")));
                facts.extend(
                    self.actions.iter().find_map(Action::failure).map(|failure| format!("Error: {}.", failure.code)),
                );
            }
        }
        facts
    }

    /// All that the card would show. It is empty unless the notifier shows diffs.
    pub fn diff(&self) -> impl Iterator<Item = String> {
        let calls = self.actions.iter().filter(|_| self.shows_diff).zip(1..).flat_map(|(action, number)| {
            let step = if action.batch_id.is_some() { format!("{number}. ") } else { String::new() };
            // Only a table's diff is sure to hold all of its input.
            let kind = self.config.tools.get(&action.tool_name).map(|tool| &tool.kind);
            let is_whole = matches!(kind, Some(ToolKind::Table(_) | ToolKind::Sql(_))) && action.bindings.is_empty();
            let sent = match &action.http_request {
                Some(request) => request
                    .to_string()
                    .lines()
                    .filter(|line| !line.is_empty())
                    .map(|line| format!("    {line}"))
                    .collect(),
                None if is_whole => Vec::new(),
                None => vec![format!("Input: {}", action.input)],
            };
            let defaults = Some(&action.server_defaults).filter(|all| !all.is_empty()).cloned().map(Value::Object);
            [format!("{step}{} ({})", action.intent.label, action.tool_name)]
                .into_iter()
                .chain(self.cautions(action))
                .chain(records(action))
                .chain(action.http_request.as_ref().map(|_| "Request:".into()))
                .chain(sent)
                .chain(defaults.map(|all| format!("Not sent; the server's defaults: {all}")))
                .chain(action.side_effects_summary.as_ref().map(|summary| format!("Note: {summary}")))
        });
        self.title.iter().map(|title| format!("The agent's title: {}", Value::from(&**title))).chain(calls)
    }

    fn cautions(&self, action: &Action) -> Vec<String> {
        let repeat = action.repeat.as_ref().map(|repeat| match &repeat.error_code {
            Some(code) if code.parse() == Ok(Code::OutcomeUnknown) => {
                "WARNING: the same call ran before, and may have written.".into()
            }
            _ => format!("The same call was made before, and ended as {}.", repeat.status),
        });
        let origin = action.origin.as_ref().map(|origin| match origin.kind {
            OriginKind::Revise => format!("Revised by {}.", origin.user_id),
            OriginKind::Refresh => format!("Staged again by {}.", origin.user_id),
            OriginKind::Undo => format!("An undo, asked for by {}.", origin.user_id),
        });
        let not_undone = action.origin.as_ref().map(|origin| origin.not_undone_count).filter(|count| *count > 0);
        let partial = not_undone.map(|count| format!("WARNING: it leaves {count} of the written records as they are."));
        let runtime =
            action.runs_in_runtime.then(|| "The agent runs this itself, and the preview is its own word.".into());
        let left_out = action.call_left_out.then(|| "This call is left out.".into());
        let links = action.bindings.iter().map(|link| {
            let step = self.actions.iter().position(|call| call.call_id.as_ref() == Some(&link.from_call_id));
            format!("{} will be {} of the result of step {}.", link.pointer, link.result_pointer, step.unwrap_or(0) + 1)
        });
        let whole_tables = action.record_groups.iter().filter(|group| group.is_whole_table);
        let whole_tables = whole_tables.map(|group| format!("WARNING: these are all the rows of {}.", group.table));
        [repeat, origin, partial, runtime, left_out].into_iter().flatten().chain(whole_tables).chain(links).collect()
    }
}

fn records(action: &Action) -> impl Iterator<Item = String> {
    let of_groups = action.record_groups.iter().flat_map(|group| (0..group.record_count).map(|_| group.operation));
    let kinds = of_groups.chain(std::iter::repeat(action.intent.kind));
    action.records.iter().zip(kinds).flat_map(|(record, kind)| {
        let RecordChange { record_id, entity_type, label, field_diff, .. } = record;
        let failure = action.failed_records.iter().find(|failed| failed.record_id == *record_id);
        let mark = match failure {
            Some(failed) => format!(" (not written: {})", failed.error.code),
            None if action.left_out_record_ids.contains(record_id) => " (left out)".into(),
            None => String::new(),
        };
        let head = format!("• {kind} {entity_type} {record_id} {}{mark}", Value::from(&**label));
        [head].into_iter().chain(field_diff.iter().map(move |diff| field(diff, kind)))
    })
}

/// Values are JSON, so that null, "null" and "" differ.
fn field(diff: &FieldDiff, kind: IntentKind) -> String {
    let side = |value: &Value, display: Option<&str>| match display {
        Some(display) if value.is_null() => format!("({display})"),
        Some(display) => format!("{value} ({display})"),
        None => value.to_string(),
    };
    let bound = diff.bound_at.as_ref().map(|_| "filled in from an earlier step");
    let (before, after) = (
        side(&diff.before, diff.before_display.as_deref()),
        side(&diff.after, diff.after_display.as_deref().or(bound)),
    );
    let name = diff.field_label.as_ref().unwrap_or(&diff.field);
    match kind {
        IntentKind::Create if diff.before.is_null() => format!("    {name}: {after}"),
        IntentKind::Delete if diff.after.is_null() => format!("    {name}: {before}"),
        _ => format!("    {name}: {before} → {after}"),
    }
}
