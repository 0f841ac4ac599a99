//! Compares the two plans of a script that reads values which aren't known yet.

use serde_json::{Value, json};

use crate::postgres::catalog::text_of;
use crate::postgres::draft::Draft;

/// Whether they are the same plan, apart from the stand-ins in foreign keys and in answers.
pub fn agree(distant: &Draft<'_>, likely: &Draft<'_>) -> bool {
    let as_likely = |value: &Value| {
        distant.unknowns.position(value).and_then(|at| likely.unknowns.all.get(at)).map(|(_, value)| value.clone())
    };
    let in_step = |table: usize, column: &str, value: &Value| {
        distant.link_in(table, column, value).and_then(|_| as_likely(value))
    };
    outline(distant, in_step, as_likely) == outline(likely, |_, _, _| None, |_| None)
}

/// Rows are sorted, since a hash of a stand-in may decide their order.
fn outline(
    draft: &Draft<'_>,
    in_step: impl Fn(usize, &str, &Value) -> Option<Value>,
    in_answer: impl Fn(&Value) -> Option<Value>,
) -> Vec<Vec<String>> {
    let text = |value: &Value, replaced: Option<Value>| {
        (!value.is_null()).then(|| text_of(replaced.as_ref().unwrap_or(value)))
    };
    let mut ordinals = vec![0; draft.entries.len()];
    for (entry, ordinal) in (0..draft.entries.len()).filter(|&entry| draft.entries[entry].sketch.key.is_none()).zip(1..)
    {
        ordinals[entry] = ordinal;
    }
    let steps = draft.steps.iter().map(|step| {
        let rows = step.rows.iter().map(|row| {
            let values: Vec<_> =
                row.values.iter().map(|(name, value)| (name, text(value, in_step(step.table, name, value)))).collect();
            json!([step.table, step.operation, draft.entries[row.record].sketch.key, ordinals[row.record], values])
                .to_string()
        });
        rows.collect::<Vec<_>>()
    });
    let answers = draft.answers.iter().map(|answer| {
        let rows = answer.rows.iter().map(|row| {
            let computed = row.values.iter().enumerate().filter(|(at, _)| !row.late.contains_key(at));
            json!(computed.map(|(_, value)| text(value, in_answer(value))).collect::<Vec<_>>()).to_string()
        });
        rows.chain([answer.row_count.to_string()]).collect()
    });
    let mut outline: Vec<_> = steps.chain(answers).collect();
    outline.iter_mut().for_each(|rows| rows.sort_unstable());
    outline
}
