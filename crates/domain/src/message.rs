//! What a model is told: what happened, and what to do next.

use std::fmt::Write;

use countersign_types::{Action, Batch, Code, FollowUp, OriginKind, QueueMode, Status};
use time::format_description::well_known::Rfc3339;

/// An interface without call ids puts its own way in this sentence's place.
pub const ASK_ANEW: &str = "To ask for it anew, call again with a new callId.";

pub fn for_staged(action: &Action, collapsed: bool) -> String {
    let outcome = for_action(action);
    match (collapsed, action.status.has_ended()) {
        (false, _) => outcome,
        (true, false) => format!("This call repeats an earlier one, so nothing new was staged. {outcome}"),
        (true, true) => format!(
            "This call wrote nothing: it repeats an earlier one, and nothing ran again. {}",
            earlier_result(std::slice::from_ref(action), &outcome)
        ),
    }
}

/// Some models use one call id in every turn, so they must not take an old "written" for their new call's.
fn earlier_result(actions: &[Action], outcome: &str) -> String {
    let ended_at = actions.iter().filter_map(|action| action.resolved_at).max();
    let ended_at = ended_at.and_then(|at| at.to_utc().truncate_to_second().format(&Rfc3339).ok()).unwrap_or_default();
    let is_settled =
        |action: &Action| !action.is_in_doubt() && (action.restaged.is_none() || action.status == Status::Confirmed);
    let anew = if actions.iter().all(is_settled) { ASK_ANEW } else { "" };
    format!("The earlier call's result, from {ended_at}: {outcome} {anew}").trim_end().into()
}

pub fn for_action(action: &Action) -> String {
    format!("{}{}{}", origin(action), notes(action), state(action))
}

pub fn for_staged_batch(batch: &Batch, collapsed: bool) -> String {
    let outcome = for_batch(batch);
    let repeat = "These calls repeat earlier ones, and nothing new was staged or run.";
    match (collapsed, batch.actions.iter().all(|action| action.status.has_ended())) {
        (false, _) => outcome,
        (true, false) => format!("{repeat} {outcome}"),
        (true, true) => format!("{repeat} {}", earlier_result(&batch.actions, &outcome)),
    }
}

pub fn for_batch(batch: &Batch) -> String {
    if let Some(first) = batch.actions.first()
        && first.status == Status::Pending
    {
        let notes: String = batch.actions.iter().map(notes).collect();
        return format!("{notes}The {} calls are waiting for approval. {}", batch.actions.len(), while_pending(first));
    }
    let line = |action: &Action| format!("{}: {}", action.call_id.as_deref().unwrap_or_default(), state(action));
    batch.actions.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn notes(action: &Action) -> String {
    action.input_notes.iter().map(|note| format!("Note: {note} ")).collect()
}

fn origin(action: &Action) -> String {
    let Some(origin) = &action.origin else { return String::new() };
    let mut text = match origin.kind {
        OriginKind::Undo => return "A person asked to undo an earlier action. ".into(),
        OriginKind::Refresh => "A person restaged your request against the current data. ".to_owned(),
        OriginKind::Revise => String::new(),
    };
    if !origin.input_changes.is_empty() {
        let changes = origin.input_changes.iter().map(|change| {
            format!("{} from {:.200} to {:.200}", change.field, change.before.to_string(), change.after.to_string())
        });
        _ = write!(text, "A person revised your request, changing {}. Their values hold. ", listed(changes));
    }
    text
}

fn state(action: &Action) -> String {
    let what = format!("{:?}", action.intent.label);
    match (action.status, action.restaged) {
        (Status::Confirmed, _) | (_, None) => own_state(action, &what),
        (_, Some(FollowUp { action_id, status: later, .. })) if action.is_in_doubt() => {
            format!("{} It was then staged again as action {action_id}, which is {later}.", own_state(action, &what))
        }
        (status, Some(FollowUp { action_id, status: later, .. })) => {
            let cause = action.failure().map(|failure| format!(" ({})", failure.code)).unwrap_or_default();
            format!(
                "{what} ended as {status}{cause}, and was then staged again as action {action_id}, which is {later}. \
                 Go by that action's outcome; don't call again."
            )
        }
    }
}

fn own_state(action: &Action, what: &str) -> String {
    match action.status {
        Status::Pending => format!("{what} is waiting for approval. {}", while_pending(action)),
        Status::Executing => {
            format!("{what} was approved and is being processed. Wait for its outcome; don't call again.")
        }
        Status::Confirmed if action.failed_records.is_empty() => {
            format!("{what} was approved and written{}.", written(action))
        }
        Status::Confirmed => format!(
            "{what} was approved and written{}, but some records failed and are unchanged: {}. \
             Tell the user. Read stale records again before you ask anew, and don't ask again for declined ones.",
            written(action),
            listed(action.failed_records.iter().map(|record| format!("{} ({})", record.record_id, record.error.code))),
        ),
        Status::Failed => failed(action, what),
        Status::Cancelled => match (action.superseded_by, &action.cancel_reason) {
            (Some(successor), _) => {
                format!("{what} was replaced by action {successor}. Wait for that one; don't call again.")
            }
            (None, Some(reason)) => {
                format!(
                    "{what} was cancelled, and nothing was written. The reason given: {reason:?}. Don't ask again for the same change."
                )
            }
            (None, None) => {
                format!("{what} was cancelled, and nothing was written. Don't ask again unless the user tells you to.")
            }
        },
        Status::Expired => format!(
            "{what} expired before anyone decided, and nothing was written. Ask the user whether it is still wanted."
        ),
    }
}

fn while_pending(action: &Action) -> String {
    let next = match action.queue_mode {
        QueueMode::Inline => "Wait for the decision",
        QueueMode::Stack => "Go on with other work",
    };
    format!(
        "Nothing has been written. {next}; don't call again, and don't say it is done. A person decides at {}",
        action.approval_url
    )
}

fn written(action: &Action) -> String {
    match action.execution_result.as_ref().map(|result| result.record_ids.as_slice()) {
        None | Some([]) => String::new(),
        Some([id]) => format!(" (record {id})"),
        Some(ids) => format!(" ({} records)", ids.len()),
    }
}

fn failed(action: &Action, what: &str) -> String {
    let Some(failure) = action.failure() else { return format!("{what} failed.") };
    let cause = format!("({}): {}", failure.code, failure.message.trim_end_matches('.'));
    if failure.is(Code::OutcomeUnknown) {
        format!("{what} may or may not have been written {cause}. Don't ask again. Tell the user to check.")
    } else if failure.is(Code::StaleVersion) {
        format!("{what} was not written {cause}. Read the data again, and ask anew if the change is still wanted.")
    } else {
        format!("{what} failed {cause}. Tell the user, and don't repeat the call unchanged.")
    }
}

fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 10;
    let more = items.len().saturating_sub(SHOWN);
    let shown = items.take(SHOWN).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{shown} and {more} more") } else { shown }
}
