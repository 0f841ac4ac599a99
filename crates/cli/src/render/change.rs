//! The body of a SQL change's card, or of an undo's.

use countersign_types::{Action, IntentKind, RecordGroup};

use super::action::record_lines;
use super::style::{BOLD, DIM, RED};
use super::{json_line, visible};

/// Of each group. The summary speaks for all of its rows.
const MAX_SHOWN: usize = 20;

pub fn lines(action: &Action) -> Vec<String> {
    let mut lines = vec![String::new()];
    lines.extend(action.record_groups.iter().map(summary));
    lines.extend(action.input["reason"].as_str().map(|reason| format!("\nThe agent says: {}", visible(reason))));
    if let Some(sql) = action.input["sql"].as_str() {
        lines.push(String::new());
        lines.extend(sql.trim().lines().map(|line| format!("  {DIM}│{DIM:#} {}", visible(line))));
    }
    let params = action.input["params"].as_array().into_iter().flatten().zip(1..);
    lines.extend(params.map(|(value, number)| format!("  {DIM}${number} ={DIM:#} {}", json_line(value))));

    let mut rest = action.records.as_slice();
    for group in &action.record_groups {
        let own = rest.split_off(..rest.len().min(group.record_count as usize)).unwrap_or_default();
        if action.record_groups.len() > 1 {
            lines.push(format!("\n{}", summary(group)));
        }
        lines.extend(own.iter().take(MAX_SHOWN).flat_map(|record| record_lines(action, group.operation, record)));
        if own.len() > MAX_SHOWN {
            let more = own.len() - MAX_SHOWN;
            lines.push(format!(
                "\n  {BOLD}… and {more} more.{BOLD:#} The card has them all, and so has `countersign actions show --json`."
            ));
        }
    }
    lines
}

fn summary(group: &RecordGroup) -> String {
    let is_loud = group.operation == IntentKind::Delete || group.is_whole_table;
    let style = if is_loud { RED.bold() } else { BOLD };
    format!("{style}{} {}{style:#}", if group.is_whole_table { "!!" } else { "•" }, visible(&group.summary))
}
