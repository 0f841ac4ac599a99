//! What a card says besides its rows.

use countersign_domain::config::Operation;
use serde_json::Value;

use super::catalog::{Column, list};
use super::table::{Sketch, Table};

pub fn summary(sentences: impl Iterator<Item = String>) -> Option<String> {
    Some(sentences.collect::<Vec<_>>().join(" ")).filter(|summary| !summary.is_empty())
}

/// Models often encode a document twice, and the card's quotes alone would hardly show it.
pub fn strings_in_documents(table: &Table, rows: &[&Sketch]) -> Vec<String> {
    let is_encoded = |value: &Value| value.as_str().is_some_and(|text| serde_json::from_str::<Value>(text).is_ok());
    let gets_string = |column: &&Column| {
        let mut values = rows.iter().filter_map(|row| row.values.get(&column.name)).map(|value| column.to_card(value));
        values.any(|value| {
            is_encoded(&value) || (column.is_array && value.as_array().is_some_and(|all| all.iter().any(is_encoded)))
        })
    };
    let documents = table.roles.exposed.iter().filter(|column| column.kind() == super::catalog::Kind::Json);
    let note = |Column { name, .. }: &Column| {
        format!(
            "{name} is stored as a JSON string, not as the object, array or other JSON that its text spells. To store that, send it without the quotes around it."
        )
    };
    documents.filter(gets_string).map(note).collect()
}

/// What the database will do by itself when these rows are written.
pub fn of_database(table: &Table, operation: Operation, rows: &[&Sketch], is_sql: bool) -> Vec<String> {
    let relation = &table.relation;
    let sets = |row: &Sketch, name: &str| row.values.contains_key(name) || row.unknown.iter().any(|own| own == name);
    let is_set = |name: &str| rows.iter().any(|row| sets(row, name));
    let of_table = if is_sql { format!(" of {}", relation.name) } else { String::new() };

    let is_filled = |column: &&Column| match operation {
        Operation::Insert => {
            (column.default.is_some() || column.is_identity) && !rows.iter().all(|row| sets(row, &column.name))
        }
        Operation::Update => column.inputs.iter().any(|name| is_set(name)),
        Operation::Delete | Operation::Select => false,
    };
    // To SQL a hidden column doesn't exist.
    let filled =
        relation.columns.iter().filter(is_filled).filter(|column| !is_sql || table.roles.is_visible(&column.name));
    let filled = list(filled, |column| column.name.clone());

    let mut fired: Vec<_> = relation
        .triggers_on(operation)
        .filter(|trigger| {
            operation != Operation::Update || trigger.columns.is_empty() || relation.affects(&trigger.columns, is_set)
        })
        .map(|trigger| {
            let kind = if trigger.is_rule { "the rule " } else { "" };
            format!("{kind}{}{}", trigger.name, if trigger.is_conditional { " (where it applies)" } else { "" })
        })
        .collect();
    fired.sort();
    fired.dedup();

    let sentences = [
        (!filled.is_empty()).then(|| format!("The database sets {filled}{of_table} itself.")),
        (!fired.is_empty()).then(|| {
            format!("These triggers{of_table} will fire, and may write more than is shown: {}.", fired.join(", "))
        }),
    ];
    sentences.into_iter().flatten().collect()
}
