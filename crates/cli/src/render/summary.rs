//! One line for each action, step or event.

use countersign_types::{Action, ActionEvent, ActionPage, HistoryEntry, PolicyChange, SearchPage, Status};
use time::OffsetDateTime;

use super::style::{DIM, GREEN, RED, YELLOW};
use super::{json_line, lines, visible};

pub fn status(status: Status) -> String {
    padded_status(status, 0)
}

fn padded_status(status: Status, width: usize) -> String {
    let style = match status {
        Status::Pending | Status::Executing => YELLOW,
        Status::Confirmed => GREEN,
        Status::Failed => RED,
        Status::Cancelled | Status::Expired => DIM,
    };
    format!("{style}{status:width$}{style:#}")
}

pub fn time(at: OffsetDateTime) -> String {
    let at = at.to_utc();
    format!("{} {:02}:{:02}:{:02} UTC", at.date(), at.hour(), at.minute(), at.second())
}

pub fn page(page: &ActionPage) -> String {
    listed(&page.actions, page.next_page_token.as_deref(), |action| (action.created_at, String::new()))
}

pub fn found(page: &SearchPage) -> String {
    let rows = listed(&page.actions, page.next_page_token.as_deref(), |action| {
        let decider =
            action.resolved_by_user_id.as_ref().map(|user| format!(", decided by {user}")).unwrap_or_default();
        let people = visible(&format!("for {}{decider}", action.created_by_user_id));
        (action.resolved_at.unwrap_or(action.created_at), format!("  {DIM}{people}{DIM:#}"))
    });
    match (page.total, page.total_is_exact) {
        (0, _) => rows,
        (total, true) => format!("{rows}\nFound: {total}"),
        (total, false) => format!("{rows}\nFound: more than {total}"),
    }
}

/// `own` gives the time to show, and what to add to the line.
fn listed(
    actions: &[Action],
    next_page_token: Option<&str>,
    own: impl Fn(&Action) -> (OffsetDateTime, String),
) -> String {
    let rows = lines(actions, "No actions.", |action| {
        let batch = action.batch_id.map(|batch| format!("  {DIM}in batch {batch}{DIM:#}")).unwrap_or_default();
        let (at, more) = own(action);
        let (status, label) = (padded_status(action.status, 9), visible(&action.intent.label));
        format!("{}  {status}  {DIM}{}{DIM:#}  {label}{more}{batch}", action.id, time(at))
    });
    let more = next_page_token.map(|token| format!("\n{DIM}More with --page-token {token}{DIM:#}"));
    rows + &more.unwrap_or_default()
}

pub fn policy_history(changes: &[PolicyChange]) -> String {
    lines(changes, "No changes.", |change| {
        let what = change.mutation_policy.map_or("override removed".into(), |policy| policy.to_string());
        let scope = change.organization_id.as_ref().map(|own| format!(" in {own}")).unwrap_or_default();
        let notes = change.notes.as_ref().map(|notes| format!(": {notes}")).unwrap_or_default();
        format!("{DIM}{}{DIM:#}  {}", time(change.at), visible(&format!("{what}{scope}, by {}{notes}", change.user_id)))
    })
}

pub fn history(entries: &[HistoryEntry]) -> String {
    lines(entries, "No history.", |entry| {
        let detail = (!entry.detail.is_null()).then(|| json_line(&entry.detail));
        let parts = [entry.user_id.as_ref().map(|user| format!("by {user}")), entry.reason.clone(), detail];
        let said = parts.into_iter().flatten().collect::<Vec<_>>().join(": ");
        format!("{DIM}{}{DIM:#}  {:11}  {}", time(entry.at), visible(&entry.step), visible(&said))
    })
}

pub fn event(event: &ActionEvent) -> String {
    let about = visible(&format!("{} for {} of {}", event.tool_name, event.user_id, event.tenant_id));
    format!(
        "{DIM}{}{DIM:#}  ai.action.{}  {}  {about}",
        time(event.resolved_at),
        padded_status(event.status, 9),
        event.pending_action_id
    )
}
