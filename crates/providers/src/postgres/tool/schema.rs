//! The JSON Schema of a table tool, from the catalog.
//!
//! It has no `oneOf` at the top, which model APIs refuse. [`super::input`] checks the choice between one record and several.

use countersign_domain::config::Operation;
use serde_json::{Value, json};

use crate::postgres::catalog::{Column, Kind, list};
use crate::postgres::encoding::Values;
use crate::postgres::table::{Reference, Table, needs_value};

pub fn description(table: &Table, operation: Operation) -> String {
    let name = &table.relation.name;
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
    let mut keys: Vec<_> = table
        .roles
        .visible()
        .filter_map(|column| Some(format!("{} {}", column.name, target(table, column)?)))
        .collect();
    keys.dedup();
    let keys = (!keys.is_empty()).then(|| format!("Foreign keys: {}.", keys.join(", ")));
    let comment = table.relation.comment.as_ref().map(|comment| format!("About the table: {comment}"));
    [Some(usage), keys, comment].into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// "references customer (id)"
fn target(table: &Table, column: &Column) -> Option<String> {
    table.references.iter().find_map(|Reference { key, target, .. }| {
        let (_, to) = key.from.columns.iter().zip(&key.to.columns).find(|(from, _)| **from == column.name)?;
        Some(format!("references {} ({to})", target.name))
    })
}

pub fn of_write(table: &Table, operation: Operation, defaults: &Values) -> Value {
    let roles = &table.roles;
    let properties = |columns: &[Column]| -> Value {
        columns.iter().map(|column| (column.name.clone(), value(table, column))).collect()
    };
    let id = || match roles.key.as_slice() {
        [only] => value(table, only),
        key => object(properties(key), key.iter().map(|column| &column.name)),
    };
    let record = match operation {
        Operation::Delete | Operation::Select => json!({"id": id()}),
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
            let required = roles.exposed.iter().filter(|column| needs_value(&table.relation, column));
            json!({"values": object(columns, required.map(|column| &column.name))})
        }
    };
    let several = object(record.clone(), record.as_object().into_iter().flat_map(Values::keys));
    let mut top = record;
    // The cap is not enforced here, so that passing it gets its own error code.
    top["records"] = json!({"type": "array", "minItems": 1, "items": several});
    object(top, [])
}

pub fn object<'a>(properties: Value, required: impl IntoIterator<Item = &'a String>) -> Value {
    let required: Vec<_> = required.into_iter().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn value(table: &Table, column: &Column) -> Value {
    let mut schema = match (column.is_array, column.dimensions) {
        (false, _) => element(column, !column.is_required),
        (true, dimensions) => {
            let items =
                (1..dimensions).fold(element(column, true), |items, _| json!({"type": "array", "items": items}));
            json!({"type": types(&["array"], !column.is_required), "items": items})
        }
    };
    let hint = match column.kind() {
        Kind::Json => Some("send the JSON itself, not a string that holds it".into()),
        _ if column.base_name == "timestamptz" => Some("UTC unless it has an offset".into()),
        _ => None,
    };
    let facts =
        list([Some(column.declared_type.clone()), hint, target(table, column)].into_iter().flatten(), |fact| fact);
    schema["description"] =
        column.comment.as_ref().map_or_else(|| facts.clone(), |comment| format!("{comment} ({facts})")).into();
    schema
}

fn element(column: &Column, nullable: bool) -> Value {
    let of = |names: &[&str]| types(names, nullable);
    if let Some(labels) = &column.labels {
        let choices: Vec<_> = labels.iter().map(|label| json!(label)).chain(nullable.then_some(Value::Null)).collect();
        return json!({"type": of(&["string"]), "enum": choices});
    }
    let mut schema = match column.kind() {
        Kind::Boolean => json!({"type": of(&["boolean"])}),
        Kind::Integer | Kind::BigInteger => json!({"type": of(&["integer", "string"]), "pattern": "^-?[0-9]+$"}),
        Kind::Decimal | Kind::Money | Kind::Float => json!({"type": of(&["number", "string"])}),
        // Postgres would guess at 01/02/2024.
        Kind::Date => json!({"type": of(&["string"]), "pattern": "^([0-9]{4,}-[0-9]{2}-[0-9]{2}|-?infinity$)"}),
        Kind::Text | Kind::Geometry | Kind::Other => json!({"type": of(&["string"])}),
        Kind::Json => json!({"type": of(&["object", "array", "string", "number", "boolean"])}),
    };
    if let Some(example) = example(column) {
        schema["examples"] = json!([example]);
    }
    schema
}

/// Of an array, an element's.
pub fn example(column: &Column) -> Option<Value> {
    Some(match column.base_name.as_str() {
        "bool" => json!(true),
        "int2" | "int4" | "int8" => json!(42),
        "numeric" | "money" | "float4" | "float8" => json!(12.5),
        "date" => json!("2026-01-31"),
        "timestamp" => json!("2026-01-31T14:30:00"),
        "timestamptz" => json!("2026-01-31T14:30:00+01:00"),
        "time" => json!("14:30:00"),
        "timetz" => json!("14:30:00+01:00"),
        "interval" => json!("1 day 02:30:00"),
        "uuid" => json!("123e4567-e89b-12d3-a456-426614174000"),
        "bytea" => json!("\\xdeadbeef"),
        "inet" | "cidr" => json!("192.0.2.0/24"),
        "int4range" | "int8range" | "numrange" => json!("[1,10)"),
        "daterange" | "tsrange" | "tstzrange" => json!("[2026-01-01,2026-02-01)"),
        "hstore" => json!("colour=>red, size=>M"),
        "ltree" => json!("top.middle.leaf"),
        "geometry" | "geography" => json!("SRID=4326;POINT(13.4 52.5)"),
        _ => return None,
    })
}

fn types(names: &[&str], nullable: bool) -> Value {
    match (names, nullable) {
        ([only], false) => json!(only),
        _ => names.iter().copied().chain(nullable.then_some("null")).collect(),
    }
}
