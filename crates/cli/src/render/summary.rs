//! One line for each action, step or event.

use countersign_types::{ActionEvent, ActionPage, HistoryEntry, Status};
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
    let rows = lines(&page.actions, "No actions.", |action| {
        let batch = action.batch_id.map(|batch| format!("  {DIM}in batch {batch}{DIM:#}")).unwrap_or_default();
        format!(
            "{}  {}  {DIM}{}{DIM:#}  {}{batch}",
            action.id,
            padded_status(action.status, 9),
            time(action.created_at),
            visible(&action.intent.label)
        )
    });
    let more = page.next_page_token.as_ref().map(|token| format!("\n{DIM}More with --page-token {token}{DIM:#}"));
    rows + &more.unwrap_or_default()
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
