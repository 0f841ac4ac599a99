//! Time zones in an agent's values. Postgres drops one that the column has no place for, and assumes a missing one.

use countersign_types::{Code, Result};
use serde_json::Value;

use crate::postgres::catalog::Column;

/// What separates the bounds of a range.
const PUNCTUATION: [char; 8] = ['[', ']', '(', ')', '{', '}', ',', '"'];

/// Gives UTC to a time that lacks a zone and needs one, and refuses a zone that would be lost.
///
/// Returns the texts for a `timestamp` that have a zone, which only the database can convert.
pub fn settle_zones<'v>(column: &Column, value: &'v mut Value) -> Result<Vec<&'v mut String>> {
    let mut texts = texts_in(value);
    match column.base_name.as_str() {
        "timestamp" => texts.retain(|text| parts(text).is_some_and(|(_, has_zone)| has_zone)),
        "timestamptz" | "timetz" | "tstzrange" | "tstzmultirange" => {
            texts.drain(..).for_each(|text| *text = in_utc(text))
        }
        "date" | "time" | "daterange" | "datemultirange" | "tsrange" | "tsmultirange" => {
            // Midnight in any zone is how JavaScript writes a date.
            let is_date = |time: &str| column.base_name.starts_with("date") && time.chars().all(|c| "0:.".contains(c));
            let loses_zone = |bound| parts(bound).is_some_and(|(time, has_zone)| has_zone && !is_date(time));
            if texts.iter().any(|text| text.split(PUNCTUATION).any(loses_zone)) {
                let problem =
                    format_args!("a {} has no time zone, so send the local value without an offset", column.base_type);
                return Err(Code::InvalidInput.error(problem));
            }
            texts.clear();
        }
        _ => texts.clear(),
    }
    Ok(texts)
}

fn texts_in(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}

fn in_utc(text: &str) -> String {
    let with_zone = |piece: &str| {
        let (bound, end) = piece.split_at(piece.trim_end_matches(PUNCTUATION).len());
        let lacks_zone = parts(bound).is_some_and(|(_, has_zone)| !has_zone);
        format!("{bound}{}{end}", if lacks_zone { " +00" } else { "" })
    };
    text.split_inclusive(PUNCTUATION).map(with_zone).collect()
}

/// The time of day, and whether a zone follows it. None unless the text begins with an ISO date or a time.
fn parts(text: &str) -> Option<(&str, bool)> {
    fn number(text: &str) -> Option<&str> {
        Some(text.trim_start_matches(|c: char| c.is_ascii_digit())).filter(|rest| rest.len() < text.len())
    }
    let text = text.trim();
    let after_date = || number(number(number(text)?.strip_prefix(['-', '/'])?)?.strip_prefix(['-', '/'])?);
    let bare = text.trim_start_matches(['T', 't']);
    let time = after_date().or_else(|| number(bare)?.starts_with([':', '+', '-', 'Z']).then_some(bare))?;
    let time = time.trim_start_matches(['T', 't', ' ']);
    let rest = time.trim_start_matches(|c: char| c.is_ascii_digit() || ":.".contains(c));
    let is_zone = |word: &str| !["am", "pm", "bc", "ad"].contains(&&*word.to_lowercase());
    Some((&time[..time.len() - rest.len()], rest.split_whitespace().any(is_zone)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_time_without_a_zone_gets_one() {
        for kept in ["2026-01-01T10:00Z", "2026-01-01 10:00:00.5-02", "2026-01-01 Asia/Tokyo", "10:00+02", "infinity"] {
            assert_eq!(in_utc(kept), kept);
        }
        assert_eq!(in_utc("0044-03-15 10:00 PM BC"), "0044-03-15 10:00 PM BC +00");
        assert_eq!(in_utc(r#"[2026-01-01,"2026-01-02 10:00+01")"#), r#"[2026-01-01 +00,"2026-01-02 10:00+01")"#);
    }
}
