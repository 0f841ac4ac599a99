//! A runtime's preview, carried over to input that a person has revised.
//!
//! Only the runtime could make a fresh one. The records and their versions still hold, so the stale check does too.
//! Of the diff, only what the input sets by name is kept: a value that is merely equal may have been worked out.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use countersign_types::{Code, FieldDiff, IntentKind, Preview, RecordChange, Result};
use serde_json::Value;

const REVISED: &str = "The agent made its preview before the input was revised, and has not seen these values.";

pub fn carry_over(mut preview: Preview, intent: IntentKind, old: &Value, new: &Value) -> Result<Preview> {
    if old == new {
        return Ok(preview);
    }
    let (shown, mut untraced) = (preview.records.clone(), BTreeSet::new());
    refuse_other_records(&shown, old, new)?;
    let sources = Sources::of(&shown, old, new);

    for (record, RecordChange { record_id, label: old_label, .. }) in preview.records.iter_mut().zip(&shown) {
        // What is yet to be created is named after the input.
        let is_new = record.record_version.is_none();
        if is_new && old_label != record_id {
            record.label.clear();
        }
        for mut diff in std::mem::take(&mut record.field_diff) {
            let is_removal = intent == IntentKind::Delete && diff.after.is_null();
            match sources.successor(&diff, record_id) {
                _ if is_removal => {}
                Some(after) => {
                    if is_new && diff.after == *old_label {
                        record.label = after.as_str().unwrap_or_default().into();
                    }
                    if after != diff.after {
                        (diff.after, diff.after_display) = (after, None);
                    }
                }
                None => {
                    untraced.insert(diff.field_label.unwrap_or(diff.field));
                    continue;
                }
            }
            record.field_diff.push(diff);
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

/// By key, whatever under it could be a record's id: a value, a list's items, or an object's keys.
#[derive(Default)]
struct PossibleIds<'a>(BTreeMap<&'a str, HashSet<String>>);

impl<'a> PossibleIds<'a> {
    fn of(input: &'a Value) -> Self {
        let mut all = Self::default();
        all.add("", input);
        all
    }

    fn add(&mut self, key: &'a str, value: &'a Value) {
        let (mut ids, mut rest) = (Vec::new(), vec![value]);
        while let Some(value) = rest.pop() {
            match value {
                Value::Array(items) => rest.extend(items),
                Value::Object(members) => {
                    ids.extend(members.keys().cloned());
                    members.iter().for_each(|(key, member)| self.add(key, member));
                }
                _ => ids.extend(as_id(value)),
            }
        }
        self.0.entry(key).or_default().extend(ids);
    }
}

/// Nobody has previewed a record that joins the shown ones, or takes the place of one.
fn refuse_other_records(records: &[RecordChange], old: &Value, new: &Value) -> Result<()> {
    let (before, after) = (PossibleIds::of(old).0, PossibleIds::of(new).0);
    let shown: HashMap<_, _> = records.iter().map(|record| (&record.record_id, record)).collect();
    let sounds_like_id = |key: &str| key.trim_end_matches(['s', 'S']).to_lowercase().ends_with("id");
    let by_name: HashSet<_> = before.iter().filter(|(key, _)| sounds_like_id(key)).flat_map(|(_, ids)| ids).collect();

    for (key, ids) in before.iter().filter(|(key, ids)| after.get(*key) != Some(ids)) {
        // A count of 7 is not record 7, if an id says so already or the diff has that count.
        let is_chance = |record: &RecordChange| {
            by_name.contains(&record.record_id) || record.field_diff.iter().any(|diff| diff.field == *key)
        };
        let is_id = sounds_like_id(key);
        if ids.iter().filter_map(|id| shown.get(id)).any(|record| is_id || !is_chance(record)) {
            return Err(Code::InvalidInput.error(format_args!(
                "{key:.100?} names other records than were shown, and only the agent can preview those; cancel, and ask it again"
            )));
        }
    }
    Ok(())
}

/// What became of each value that the old input has under a diff's field. None if it is gone, or if equal ones went
/// different ways.
struct Sources<'a> {
    record_ids: HashSet<&'a str>,
    fields: HashSet<&'a str>,
    /// By the field, its old value, and the one record that is named beside it, if any.
    successors: HashMap<(&'a str, &'a Value, Option<&'a str>), Option<&'a Value>>,
}

impl<'a> Sources<'a> {
    fn of(records: &'a [RecordChange], old: &'a Value, new: &'a Value) -> Self {
        let mut sources = Self {
            record_ids: records.iter().map(|record| record.record_id.as_str()).collect(),
            fields: records.iter().flat_map(|record| &record.field_diff).map(|diff| diff.field.as_str()).collect(),
            successors: HashMap::new(),
        };
        sources.walk(old, Some(new), None);
        sources
    }

    fn record_named_in(&self, object: &Value) -> Option<&'a str> {
        let values = object.as_object()?.iter().filter(|(key, _)| !self.fields.contains(key.as_str()));
        let mut named = values.filter_map(|(_, value)| self.record_ids.get(as_id(value)?.as_str()).copied());
        named.next().filter(|first| named.all(|other| other == *first))
    }

    fn walk(&mut self, old: &'a Value, new: Option<&'a Value>, record: Option<&'a str>) {
        match old {
            Value::Object(members) => {
                let named = self.record_named_in(old);
                // In a list that was put in another order, this place is now another record's.
                let new =
                    new.filter(|new| named.is_none() || self.record_named_in(new).is_none_or(|now| Some(now) == named));
                for (key, member) in members {
                    let (record, next) = (named.or(record), new.and_then(|new| new.get(key)));
                    if self.fields.contains(key.as_str()) {
                        let known = self.successors.entry((key, member, record)).or_insert(next);
                        *known = known.filter(|known| Some(*known) == next);
                    }
                    self.walk(member, next, self.record_ids.get(key.as_str()).copied().or(record));
                }
            }
            Value::Array(items) => {
                // In a list of another length, nothing says which item became which.
                let new = new.and_then(Value::as_array).filter(|new| new.len() == items.len());
                for (index, item) in items.iter().enumerate() {
                    self.walk(item, new.and_then(|new| new.get(index)), record);
                }
            }
            _ => {}
        }
    }

    fn successor(&self, diff: &FieldDiff, record_id: &str) -> Option<Value> {
        let beside = |record| self.successors.get(&(diff.field.as_str(), &diff.after, record)).map(|new| new.cloned());
        beside(Some(record_id)).or_else(|| beside(None))?
    }
}

#[cfg(test)]
mod tests;
