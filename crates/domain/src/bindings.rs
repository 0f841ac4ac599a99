//! A plan's links from one call's result into a later call's input.

use countersign_types::json::MAX_DEPTH;
use countersign_types::{Binding, Code, ExecutionResult, RecordChange, Result};
use serde_json::{Value, json};

/// Whether `pointer` is `parent`, or lies inside it.
pub fn is_within(pointer: &str, parent: &str) -> bool {
    pointer.strip_prefix(parent).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether an earlier call's result will supply the value at `pointer`.
pub fn is_bound(pointer: &str, bound_pointers: &[String]) -> bool {
    bound_pointers.iter().any(|bound| is_within(pointer, bound))
}

pub fn pointers(bindings: &[Binding]) -> Vec<String> {
    bindings.iter().map(|binding| binding.pointer.clone()).collect()
}

/// Checks a call's bindings, and puts null in each bound place so that the card shows no value that won't run.
pub fn reserve(input: &mut Value, bindings: &[Binding], earlier_call_ids: &[&str]) -> Result<()> {
    for (index, Binding { pointer, from_call_id, result_pointer }) in bindings.iter().enumerate() {
        let invalid = |problem: &str| Code::InvalidRequest.error(format_args!("the binding of {pointer:?} {problem}"));
        if !earlier_call_ids.contains(&from_call_id.as_str()) {
            return Err(invalid(&format!("names {from_call_id:?}, which is not an earlier call")));
        }
        if !["/recordId", "/recordIds", "/output"].iter().any(|root| is_within(result_pointer, root)) {
            return Err(invalid("needs a resultPointer into /recordId, /recordIds or /output"));
        }
        if bindings[..index]
            .iter()
            .any(|other| is_within(pointer, &other.pointer) || is_within(&other.pointer, pointer))
        {
            return Err(invalid("overlaps another"));
        }
        *slot(input, pointer).ok_or_else(|| invalid("points at no place in the input"))? = Value::Null;
    }
    Ok(())
}

/// The place that `pointer` names. Missing keys are created, since a model leaves out an object that would be empty.
pub(crate) fn slot<'a>(input: &'a mut Value, pointer: &str) -> Option<&'a mut Value> {
    let keys = pointer.strip_prefix('/').filter(|keys| keys.matches('/').count() < MAX_DEPTH)?;
    keys.split('/').try_fold(input, |parent, key| match parent {
        Value::Object(object) => Some(object.entry(key.replace("~1", "/").replace("~0", "~")).or_insert(json!({}))),
        other => other.pointer_mut(&format!("/{key}")),
    })
}

/// The value for each binding, by pointer.
pub fn resolve<'a>(
    bindings: &[Binding],
    result_of: impl Fn(&str) -> Option<&'a ExecutionResult>,
) -> Result<serde_json::Map<String, Value>> {
    let value_of = |Binding { pointer, from_call_id, result_pointer }: &Binding| {
        let value = result_of(from_call_id).and_then(|result| json!(result).pointer(result_pointer).cloned());
        let missing = || {
            Code::BindingFailed.error(format_args!("the result of {from_call_id:?} has nothing at {result_pointer}"))
        };
        Ok((pointer.clone(), value.ok_or_else(missing)?))
    };
    bindings.iter().map(value_of).collect()
}

pub fn fill(input: &mut Value, values: &serde_json::Map<String, Value>) {
    for (pointer, value) in values {
        if let Some(place) = input.pointer_mut(pointer) {
            place.clone_from(value);
        }
    }
}

/// Puts the values of a filled input into the diffs that were shown without them.
pub fn fill_diffs(records: &mut [RecordChange], input: &Value) {
    for diff in records.iter_mut().flat_map(|record| &mut record.field_diff) {
        if let Some(value) = diff.bound_at.as_ref().and_then(|pointer| input.pointer(pointer)) {
            diff.after = value.clone();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn binding(pointer: &str, from_call_id: &str, result_pointer: &str) -> Binding {
        Binding { pointer: pointer.into(), from_call_id: from_call_id.into(), result_pointer: result_pointer.into() }
    }

    #[test]
    fn a_binding_needs_an_earlier_call_a_result_and_a_place_of_its_own() {
        for (bindings, cause) in [
            (vec![binding("/a", "later", "/recordId")], "not an earlier call"),
            (vec![binding("/a", "first", "/error")], "needs a resultPointer"),
            (vec![binding("/a/b", "first", "/recordId"), binding("/a", "first", "/recordId")], "overlaps"),
            (vec![binding("/b/c", "first", "/recordId")], "no place"),
        ] {
            assert!(
                reserve(&mut json!({"b": []}), &bindings, &["first"]).unwrap_err().message.contains(cause),
                "{cause}"
            );
        }
        let missing = resolve(&[binding("/a", "first", "/output/id")], |_| None);
        assert_eq!(missing.unwrap_err().code, Code::BindingFailed);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_bound_value_lands_where_null_was_shown_and_nowhere_else(key in "[a~/01]{0,3}", value: i64) {
            let bindings = [binding(&countersign_types::json::pointer_to("/values", &key), "first", "/output/id")];
            let mut input = json!({"values": {"other": 1, "a": "sent"}});
            let mut expected = input.clone();
            reserve(&mut input, &bindings, &["first"]).unwrap();
            expected["values"][&key] = Value::Null;
            prop_assert_eq!(&input, &expected);

            let result = ExecutionResult { output: json!({"id": value}), ..ExecutionResult::default() };
            fill(&mut input, &resolve(&bindings, |_| Some(&result)).unwrap());
            expected["values"][&key] = value.into();
            prop_assert_eq!(input, expected);
        }
    }
}
