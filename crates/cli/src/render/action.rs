//! An action as a card of text.

use anstyle::Style;
use countersign_types::{Action, Batch, Code, FieldDiff, IntentKind, RecordChange, Status, Tier, WriteGate};
use serde_json::Value;

use super::style::{BOLD, DIM, GREEN, RED, YELLOW};
use super::summary::{status, time};
use super::{json, json_line, visible};

pub fn action(action: &Action) -> String {
    let danger = if action.tier == Tier::Danger { format!("  {RED}danger{RED:#}") } else { String::new() };
    let Action { agent_id, created_by_user_id, tool_name, .. } = action;
    let mut lines = vec![
        format!("{BOLD}{}{BOLD:#}  {}{danger}", visible(&action.intent.label), status(action.status)),
        format!(
            "{DIM}{}  {}{DIM:#}",
            action.id,
            visible(&format!("{tool_name}, by {agent_id} for {created_by_user_id}"))
        ),
    ];
    lines.extend(cautions(action).into_iter().map(|caution| format!("{YELLOW}{}{YELLOW:#}", visible(&caution))));
    if action.record_groups.is_empty() {
        lines.extend(action.records.iter().flat_map(|record| record_lines(action, action.intent.kind, record)));
    } else {
        lines.extend(super::change::lines(action));
    }
    if let Some(request) = &action.http_request {
        lines.push("\nRequest:".into());
        lines.extend(request.to_string().lines().map(|line| format!("  {}", visible(line))));
    } else if action.records.is_empty() || action.runs_in_runtime {
        // A runtime's diff is only its word, so the input that will run is shown as well.
        lines.push(format!("\nInput: {}", json(&action.input)));
    }
    if !action.server_defaults.is_empty() {
        lines.push(format!("\nNot sent; the server's defaults: {}", json_line(&action.server_defaults)));
    }
    lines.extend(action.side_effects_summary.as_deref().map(|summary| format!("\n{}", visible(summary))));
    lines.push(format!("\n{}", state(action)));
    lines.join("\n")
}

pub fn batch(batch: &Batch) -> String {
    let kind = if batch.write_gate == WriteGate::PlanReviewed { "Plan" } else { "Batch" };
    let title = batch.title.as_deref().map(|title| format!(": {}", visible(title))).unwrap_or_default();
    let calls = batch.actions.iter().map(|call| {
        format!(
            "\n\n{BOLD}── call {} ──{BOLD:#}\n{}",
            visible(call.call_id.as_deref().unwrap_or_default()),
            action(call)
        )
    });
    format!("{BOLD}{kind}{title}{BOLD:#}  {DIM}{}{DIM:#}{}", batch.id, calls.collect::<String>())
}

/// How an action stands, without its diff.
pub fn outcome(action: &Action) -> String {
    let failed = action.failed_records.iter().map(|record| {
        format!(
            "\n  {RED}not written{RED:#}  {}",
            visible(&format!("{} ({}): {}", record.record_id, record.error.code, record.error.message))
        )
    });
    format!(
        "{}  {BOLD}{}{BOLD:#}  {}{}",
        status(action.status),
        visible(&action.intent.label),
        state(action),
        failed.collect::<String>()
    )
}

fn cautions(action: &Action) -> Vec<String> {
    let repeat = action.repeat_of.zip(action.repeat.as_ref()).map(|(earlier, repeat)| match &repeat.error_code {
        Some(code) if code.parse() == Ok(Code::OutcomeUnknown) => {
            format!("WARNING: the same call ran before ({earlier}), and MAY HAVE WRITTEN. Check before you confirm.")
        }
        _ => format!("The same call was made before ({earlier}), and ended as {}.", repeat.status),
    });
    let origin = action
        .origin
        .as_ref()
        .map(|origin| format!("Staged by {}: {} of {}.", origin.user_id, origin.kind, origin.action_id));
    let runtime = action
        .runs_in_runtime
        .then(|| "The agent's runtime runs this tool. The gate has not checked its preview.".to_owned());
    let batch = action
        .batch_id
        .filter(|_| action.status == Status::Pending)
        .map(|batch| format!("Decided with batch {batch}."));
    let links = action.bindings.iter().map(|link| {
        format!("{} will be {} of the result of call {}.", link.pointer, link.result_pointer, link.from_call_id)
    });
    let left_out =
        (action.status == Status::Pending && action.call_left_out).then(|| "Someone left this call out.".to_owned());
    let restaged =
        action.restaged.map(|later| format!("Staged again as {}, which is {}.", later.action_id, later.status));
    let undone = action
        .undo
        .filter(|_| action.undone_record_count > 0)
        .map(|undo| format!("Undone by {}: {} of its records.", undo.action_id, action.undone_record_count));
    let partial = action.origin.as_ref().filter(|origin| origin.not_undone_count > 0).map(|origin| {
        format!("A partial undo: {} of the records had changed since, and stay as they are.", origin.not_undone_count)
    });
    [repeat, origin, partial, runtime, batch, left_out, restaged, undone].into_iter().flatten().chain(links).collect()
}

pub(super) fn record_lines(action: &Action, kind: IntentKind, record: &RecordChange) -> Vec<String> {
    let failure = action.failed_records.iter().find(|failed| failed.record_id == record.record_id);
    let failure = match (failure, action.new_record_ids.get(&record.record_id)) {
        (Some(failed), _) => format!("  {RED}not written: {}{RED:#}", visible(&failed.error.code)),
        (None, Some(key)) => format!("  {GREEN}created as {}{GREEN:#}", visible(key)),
        _ if action.left_out_record_ids.contains(&record.record_id) => format!("  {YELLOW}left out{YELLOW:#}"),
        _ => String::new(),
    };
    // In a change, an id begins with its table's name.
    let id = if action.record_groups.is_empty() {
        format!("{} {}", record.entity_type, record.record_id)
    } else {
        record.record_id.clone()
    };
    let mut lines =
        vec![format!("\n  {BOLD}{}{BOLD:#} {DIM}({}){DIM:#}{failure}", visible(&record.label), visible(&id))];

    let name_of = |diff: &FieldDiff| visible(diff.field_label.as_deref().unwrap_or(&diff.field));
    let width = record.field_diff.iter().map(|diff| name_of(diff).chars().count()).max().unwrap_or(0).min(40);
    for diff in &record.field_diff {
        if diff.before == diff.after && !diff.before.is_null() && diff.bound_at.is_none() {
            lines.push(format!("    {:width$}    {}", name_of(diff), json_line(&diff.before)));
            continue;
        }
        let before = (kind != IntentKind::Create || !diff.before.is_null())
            .then(|| side(RED, '-', &diff.before, diff.before_display.as_deref()));
        let display =
            diff.after_display.as_deref().or(diff.bound_at.as_ref().map(|_| "filled in from an earlier call"));
        let after =
            (kind != IntentKind::Delete || !diff.after.is_null()).then(|| side(GREEN, '+', &diff.after, display));
        let names = [name_of(diff), String::new()];
        lines.extend(
            names
                .iter()
                .zip([before, after].into_iter().flatten())
                .map(|(name, side)| format!("    {name:width$}  {side}")),
        );
    }
    lines
}

/// As JSON, so that null, "null" and "" differ and trailing spaces show.
fn side(style: Style, sign: char, value: &Value, display: Option<&str>) -> String {
    if let Some(link) = display.filter(|_| value.is_null()) {
        return format!("{style}{sign} ({}){style:#}", visible(link));
    }
    let display = display.map(|display| format!(" ({})", visible(display))).unwrap_or_default();
    format!("{style}{sign} {}{display}{style:#}", json_line(value))
}

fn state(action: &Action) -> String {
    let by = action.resolved_by_user_id.as_ref().map(|user| format!(" by {user}")).unwrap_or_default();
    visible(&match action.status {
        Status::Pending => {
            let mut people: Vec<_> = action.approvals.iter().map(|approval| approval.user_id.as_str()).collect();
            people.sort_unstable();
            people.dedup();
            let tally = action.approval_rule.as_ref().map(|rule| {
                format!(
                    " Approvals: {} of {}, from people with {}.",
                    people.len(),
                    rule.count,
                    rule.features.join(" and ")
                )
            });
            format!("Waits until {}.{} {}", time(action.expires_at), tally.unwrap_or_default(), action.approval_url)
        }
        Status::Executing => format!("Approved{by}, and being processed."),
        Status::Confirmed => match action.execution_result.as_ref().map_or(0, |result| result.record_ids.len()) {
            0 => format!("Approved{by}, and run."),
            1 => format!("Approved{by}. 1 record written."),
            count => format!("Approved{by}. {count} records written."),
        },
        Status::Failed => action
            .failure()
            .map(|failure| format!("Approved{by}, and failed ({}): {}", failure.code, failure.message))
            .unwrap_or_default(),
        Status::Cancelled => match (action.superseded_by, &action.cancel_reason) {
            (Some(successor), _) => format!("Superseded by {successor}."),
            (None, Some(reason)) => format!("Cancelled{by}: {reason}"),
            (None, None) => format!("Cancelled{by}."),
        },
        Status::Expired => format!("Expired at {}.", time(action.expires_at)),
    })
}
