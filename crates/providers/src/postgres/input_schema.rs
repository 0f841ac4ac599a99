//! The JSON Schema of a table tool, from the catalog.
//!
//! It has no `oneOf` at the top, which model APIs refuse. [`super::input`] checks the choice between one record and several.

use countersign_domain::config::Operation;
use serde_json::{Value, json};

use super::catalog::Relation;
use super::column::{Column, Kind};
use super::roles::{Roles, needs_value};
use super::rows::Values;
use super::select;

pub fn description(operation: Operation, relation: &Relation) -> String {
    let name = &relation.name;
    let usage = match operation {
        Operation::Select => format!("Finds rows of {name}. Each comes with the id that the table's other tools take."),
        Operation::Insert => {
            format!("Adds rows to {name}, once a person approves. Send values for one row, or records for several.")
        }
        Operation::Update => format!(
            "Changes rows of {name}, once a person approves. Send id and patch for one row, or records for several."
        ),
        Operation::Delete => {
            format!("Deletes rows of {name}, once a person approves. Send id for one row, or records for several.")
        }
    };
    relation.comment.as_ref().map_or_else(|| usage.clone(), |comment| format!("{usage} About the table: {comment}"))
}

pub fn schema(
    operation: Operation,
    relation: &Relation,
    roles: &Roles,
    defaults: &Values,
    max_records: usize,
) -> Value {
    let id = || match roles.key.as_slice() {
        [only] => value(only),
        key => object(properties(key), key.iter().map(|column| &column.name)),
    };
    let record = match operation {
        Operation::Select => return select::schema(roles, max_records),
        Operation::Delete => json!({"id": id()}),
        Operation::Update => {
            let mut patch = object(properties(&roles.exposed), []);
            patch["minProperties"] = json!(1);
            json!({"id": id(), "patch": patch})
        }
        Operation::Insert => {
            let mut columns = properties(&roles.exposed);
            for (name, default) in defaults {
                columns[name]["default"] = default.clone();
            }
            let required = roles.exposed.iter().filter(|column| needs_value(relation, column));
            json!({"values": object(columns, required.map(|column| &column.name))})
        }
    };
    let several = object(record.clone(), record.as_object().into_iter().flat_map(Values::keys));
    let mut top = record;
    // The cap is told, not enforced here, so that passing it gets its own error code.
    top["records"] =
        json!({"type": "array", "minItems": 1, "items": several, "description": format!("At most {max_records}.")});
    object(top, [])
}

pub fn object<'a>(properties: Value, required: impl IntoIterator<Item = &'a String>) -> Value {
    let required: Vec<_> = required.into_iter().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn properties(columns: &[Column]) -> Value {
    columns.iter().map(|column| (column.name.clone(), value(column))).collect()
}

fn value(column: &Column) -> Value {
    let mut schema = match (column.is_array, column.dimensions) {
        (false, _) => element(column, !column.is_required),
        (true, dimensions) => {
            let items =
                (1..dimensions).fold(element(column, true), |items, _| json!({"type": "array", "items": items}));
            json!({"type": types(&["array"], !column.is_required), "items": items})
        }
    };
    let declared = &column.declared_type;
    schema["description"] =
        column.comment.as_ref().map_or_else(|| declared.clone(), |comment| format!("{comment} ({declared})")).into();
    schema
}

fn element(column: &Column, nullable: bool) -> Value {
    let of = |names: &[&str]| types(names, nullable);
    if let Some(labels) = &column.labels {
        let choices: Vec<_> = labels.iter().map(|label| json!(label)).chain(nullable.then_some(Value::Null)).collect();
        return json!({"type": of(&["string"]), "enum": choices});
    }
    match column.kind() {
        Kind::Boolean => json!({"type": of(&["boolean"])}),
        Kind::Integer | Kind::BigInteger => json!({"type": of(&["integer", "string"]), "pattern": "^-?[0-9]+$"}),
        Kind::Decimal | Kind::Money | Kind::Float => json!({"type": of(&["number", "string"])}),
        // Postgres would guess at 01/02/2024.
        Kind::Date => json!({"type": of(&["string"]), "pattern": "^([0-9]{4,}-[0-9]{2}-[0-9]{2}|-?infinity$)"}),
        Kind::Text | Kind::Other => json!({"type": of(&["string"])}),
        Kind::Json => json!({"type": of(&["object", "array", "string", "number", "boolean"])}),
    }
}

fn types(names: &[&str], nullable: bool) -> Value {
    match (names, nullable) {
        ([only], false) => json!(only),
        _ => names.iter().copied().chain(nullable.then_some("null")).collect(),
    }
}
