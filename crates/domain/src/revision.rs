//! What a person changed in an agent's input.

use countersign_types::FieldDiff;
use countersign_types::json::pointer_to;
use serde_json::Value;

/// The changes from what the agent asked for to `new`, given the `earlier` changes that led to `old`.
pub fn input_changes(earlier: &[FieldDiff], old: &Value, new: &Value) -> Vec<FieldDiff> {
    let mut asked = old.clone();
    for change in earlier {
        if let Some(place) = crate::bindings::slot(&mut asked, &change.field) {
            place.clone_from(&change.before);
        }
    }
    let mut changes = Vec::new();
    compare("", &asked, new, &mut changes);
    changes
}

/// A missing key counts as null.
fn compare(pointer: &str, before: &Value, after: &Value, changes: &mut Vec<FieldDiff>) {
    match (before, after) {
        (Value::Object(old), Value::Object(new)) => {
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                compare(&pointer_to(pointer, key), &before[key], &after[key], changes);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (before, after)) in old.iter().zip(new).enumerate() {
                compare(&format!("{pointer}/{index}"), before, after, changes);
            }
        }
        _ if before != after => changes.push(FieldDiff::new(pointer, before.clone(), after.clone())),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_second_revision_is_still_told_against_what_the_agent_asked() {
        let (asked, first, second) =
            (json!({"a": {"n": 100, "x": 1}}), json!({"a": {"n": 80}}), json!({"a": {"n": 70, "x": 1}}));
        let earlier = input_changes(&[], &asked, &first);
        assert_eq!(earlier, [FieldDiff::new("/a/n", 100, 80), FieldDiff::new("/a/x", 1, Value::Null)]);
        assert_eq!(input_changes(&earlier, &first, &second), [FieldDiff::new("/a/n", 100, 70)]);
    }
}
