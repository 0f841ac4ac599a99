//! A runtime's preview, carried over to input that a person has revised.
//!
//! Only the runtime could make a fresh one. The records and their versions still hold, so the stale check does too.
//! Of the diff, only what comes straight from the input is kept.

use std::collections::{BTreeSet, HashMap, HashSet};

use countersign_types::{Code, FieldDiff, IntentKind, Preview, RecordChange, Result};
use serde_json::Value;

const REVISED: &str = "The agent made its preview before the input was revised, and has not seen these values.";

pub fn carry_over(mut preview: Preview, intent: IntentKind, old: &Value, new: &Value) -> Result<Preview> {
    if old == new {
        return Ok(preview);
    }
    refuse_moves(&preview.records, old, new)?;
    let record_ids = preview.records.iter().map(|record| record.record_id.clone()).collect();
    let (mut sources, mut untraced) = (Sources::default(), BTreeSet::new());
    sources.walk(old, Some(new), None, None, &record_ids);

    for RecordChange { record_id, label, field_diff, record_version, .. } in &mut preview.records {
        field_diff.retain_mut(|diff| {
            let is_kept = (intent == IntentKind::Delete && diff.after.is_null()) || sources.revise(diff, record_id);
            untraced.extend((!is_kept).then(|| diff.field_label.as_ref().unwrap_or(&diff.field).clone()));
            is_kept
        });
        // What is yet to be created is named after the input.
        if record_version.is_none() {
            let traced = sources.successor(&label.as_str().into(), None, record_id);
            *label = traced.as_ref().and_then(Value::as_str).unwrap_or_default().into();
        }
    }

    let earlier = preview.side_effects_summary.take();
    let is_told = earlier.as_ref().is_some_and(|words| words.contains(REVISED));
    let mut sentences = Vec::from_iter((!is_told && !preview.records.is_empty()).then(|| REVISED.to_owned()));
    if !untraced.is_empty() {
        sentences.push(format!(
            "These may change too, to values that only it knows: {}.",
            Vec::from_iter(untraced).join(", ")
        ));
    }
    sentences
        .extend(earlier.map(|words| if is_told { words } else { format!("Of the earlier input, it said: {words}") }));
    preview.side_effects_summary = (!sentences.is_empty()).then(|| sentences.join(" "));
    Ok(preview)
}

/// A record id as an input may spell it.
fn as_id(value: &Value) -> Option<String> {
    value.as_str().map(Into::into).or_else(|| value.as_number().map(ToString::to_string))
}

/// Whatever in an input could be a record's id, and whether its key says that it is one.
fn possible_ids(value: &Value, key: &str, found: &mut HashSet<(String, bool)>) {
    match value {
        Value::Object(members) => {
            for (key, member) in members {
                found.insert((key.clone(), false));
                possible_ids(member, key, found);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| possible_ids(item, key, found)),
        _ => {
            let is_named = key.to_lowercase().trim_end_matches('s').ends_with("id");
            found.extend(as_id(value).into_iter().flat_map(|id| [(id.clone(), false), (id, is_named)]));
        }
    }
}

/// Nobody has previewed the record that would take a shown one's place.
fn refuse_moves(records: &[RecordChange], old: &Value, new: &Value) -> Result<()> {
    let (mut before, mut after) = (HashSet::new(), HashSet::new());
    possible_ids(old, "", &mut before);
    possible_ids(new, "", &mut after);
    let is_moved = |record: &&RecordChange| {
        let is_lost = |is_named| {
            let id = (record.record_id.clone(), is_named);
            before.contains(&id) && !after.contains(&id)
        };
        let is_also_a_value =
            record.field_diff.iter().any(|diff| as_id(&diff.after).as_ref() == Some(&record.record_id));
        record.record_version.is_some() && (is_lost(true) || (is_lost(false) && !is_also_a_value))
    };
    records.iter().find(is_moved).map_or(Ok(()), |record| {
        Err(Code::InvalidInput.error(format_args!(
            "the input no longer names record {:?}, and only the agent can preview other records; cancel, and ask it again",
            record.record_id
        )))
    })
}

/// A value of the old input, perhaps narrowed to those under one key, and to those beside one record's id.
type Source<'a> = (&'a Value, Option<String>, Option<String>);

/// What each has become. None if it is gone, or if equal values went different ways.
#[derive(Default)]
struct Sources<'a>(HashMap<Source<'a>, Option<&'a Value>>);

impl<'a> Sources<'a> {
    fn walk(
        &mut self,
        old: &'a Value,
        new: Option<&'a Value>,
        key: Option<&str>,
        record: Option<&str>,
        ids: &HashSet<String>,
    ) {
        for (key, record) in [(key, record), (key, None), (None, record), (None, None)] {
            let known = self.0.entry((old, key.map(Into::into), record.map(Into::into))).or_insert(new);
            *known = known.filter(|known| Some(*known) == new);
        }
        match old {
            Value::Object(members) => {
                let named: Vec<_> = members.values().filter_map(as_id).filter(|id| ids.contains(id)).collect();
                let record = if let [only] = named.as_slice() { Some(only.as_str()) } else { record };
                for (key, member) in members {
                    let record = ids.get(key).map(String::as_str).or(record);
                    self.walk(member, new.and_then(|new| new.get(key)), Some(key), record, ids);
                }
            }
            Value::Array(items) => {
                // In a list of another length, nothing says which item became which.
                let new = new.and_then(Value::as_array).filter(|new| new.len() == items.len());
                for (index, item) in items.iter().enumerate() {
                    self.walk(item, new.and_then(|new| new.get(index)), key, record, ids);
                }
            }
            _ => {}
        }
    }

    /// The narrowest match decides.
    fn successor(&self, value: &Value, field: Option<&str>, record_id: &str) -> Option<Value> {
        let named = [(field, Some(record_id)), (field, None)];
        // These are equal by chance too often to go by the value alone.
        let unnamed =
            [(None, Some(record_id)), (None, None)].into_iter().filter(|_| !value.is_null() && !value.is_boolean());
        let find = |(key, record): (Option<&str>, Option<&str>)| {
            self.0.get(&(value, key.map(Into::into), record.map(Into::into))).map(|new| new.cloned())
        };
        named.into_iter().chain(unnamed).find_map(find)?
    }

    /// False if nothing says what the field will become.
    fn revise(&self, diff: &mut FieldDiff, record_id: &str) -> bool {
        let Some(after) = self.successor(&diff.after, Some(&diff.field), record_id) else { return false };
        if after != diff.after {
            (diff.after, diff.after_display) = (after, None);
        }
        true
    }
}

#[cfg(test)]
mod tests;
