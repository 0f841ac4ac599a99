//! A page of a table's rows, by filters.

use countersign_types::{Code, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::PgConnection;

use super::column::{Column, Kind, list, shown_array, text_of};
use super::input_schema::object;
use super::roles::Roles;
use super::rows::{Scoped, named};
use super::{Fallible, Fault, cause};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Select {
    #[serde(default)]
    filters: Vec<Filter>,
    order_by: Option<String>,
    #[serde(default)]
    descending: bool,
    limit: u32,
    #[serde(default)]
    offset: u32,
}

#[derive(Deserialize)]
struct Filter {
    column: String,
    op: Comparison,
    value: Value,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Comparison {
    Eq,
    Ne,
    Lt,
    Lte,
    Gt,
    Gte,
    In,
    Contains,
}

/// The key is visible too, since it comes with every row as its id.
fn visible(roles: &Roles) -> impl Iterator<Item = &Column> {
    let hidden_key = roles.key.iter().filter(|key| !roles.exposed.iter().any(|column| column.name == key.name));
    roles.exposed.iter().chain(hidden_key)
}

pub fn schema(roles: &Roles, max_rows: usize) -> Value {
    let names: Vec<_> = visible(roles).map(|column| &column.name).collect();
    let filter = json!({
        "column": {"type": "string", "enum": names, "description": list(visible(roles), |column| format!("{} ({})", column.name, column.declared_type))},
        "op": {
            "type": "string",
            "enum": ["eq", "ne", "lt", "lte", "gt", "gte", "in", "contains"],
            "default": "eq",
            "description": "in takes an array; contains finds text in any case; eq and ne also take null",
        },
        "value": {"type": ["string", "number", "boolean", "null", "array"], "items": {"type": ["string", "number", "boolean"]}},
    });
    let properties = json!({
        "filters": {"type": "array", "maxItems": 32, "items": object(filter, &["column".into(), "value".into()]), "description": "All must hold."},
        "orderBy": {"type": "string", "enum": names},
        "descending": {"type": "boolean"},
        "limit": {"type": "integer", "minimum": 1, "maximum": max_rows, "default": max_rows.min(50)},
        "offset": {"type": "integer", "minimum": 0, "maximum": u32::MAX, "description": "The nextOffset of the page before."},
    });
    object(properties, [])
}

pub async fn page(db: &mut PgConnection, scoped: &Scoped<'_>, input: &Value) -> Fallible<Value> {
    let select = Select::deserialize(input).map_err(|error| Code::InvalidInput.error(error))?;
    let (table, roles) = (scoped.table, &scoped.table.roles);
    let column = |name: &str| {
        visible(roles)
            .find(|column| column.name == name)
            .ok_or_else(|| Code::InvalidInput.error(format_args!("no column {name:?}")))
    };

    let mut conditions = vec![scoped.owns("t")];
    let mut operands = Vec::new();
    for (index, filter) in select.filters.iter().enumerate() {
        // After the three parameters that every statement has.
        let operand = format!("${}", index + 4);
        conditions.push(
            filter
                .condition(column(&filter.column)?, &operand)
                .map_err(|error| error.at(&format!("/filters/{index}")))?,
        );
        operands.push(filter.operands());
    }

    let direction = if select.descending { "DESC" } else { "ASC" };
    let sortable = |column: &Column| {
        format!(
            "{}{} {direction}",
            column.of("t"),
            if column.kind() == Kind::Json || roles.key.is_empty() && column.kind() == Kind::Other {
                "::text"
            } else {
                ""
            }
        )
    };
    let tie_breakers = if roles.key.is_empty() { &roles.exposed } else { &roles.key };
    let chosen = select.order_by.as_deref().map(column).transpose()?;
    let sql = format!(
        "SELECT {} FROM {} t WHERE {} ORDER BY {} LIMIT ($1::json ->> 0)::int8 + 1 OFFSET ($1::json ->> 1)::int8",
        shown_array(visible(roles), |column| column.of("t")),
        table.relation.sql,
        conditions.join(" AND "),
        list(chosen.into_iter().chain(tie_breakers), sortable),
    );
    let query = operands
        .into_iter()
        .fold(scoped.query(sql, &[select.limit, select.offset]), |query, operand| query.bind(operand));
    let rows: Vec<(String,)> = query.persistent(false).fetch_all(db).await.map_err(blame_filters)?;

    let mut records = Vec::new();
    for (shown,) in rows.iter().take(select.limit as usize) {
        let mut values = named(visible(roles), shown)?;
        let id = (!roles.key.is_empty()).then(|| table.id_value(&values));
        values.retain(|name, _| table.spec.columns.contains(name));
        records.push(json!({"id": id, "values": values}));
    }
    let next_offset = (rows.len() > records.len()).then(|| u64::from(select.offset) + u64::from(select.limit));
    Ok(json!({"records": records, "nextOffset": next_offset}))
}

fn blame_filters(error: sqlx::Error) -> Fault {
    // Bad data, a domain's check, an input function's syntax error, or a type without the operator.
    const OF_FILTERS: [&str; 4] = ["22", "23", "42601", "42883"];
    if countersign_receipts::sql_state(&error)
        .is_some_and(|state| OF_FILTERS.iter().any(|class| state.starts_with(class)))
    {
        return Code::InvalidInput.error(cause(&error)).at("/filters").into();
    }
    error.into()
}

/// Postgres would guess at 01/02/03.
fn begins_with_year(date: &str) -> bool {
    date.ends_with("infinity")
        || date.split_once('-').is_some_and(|(year, _)| year.len() >= 4 && year.parse::<u32>().is_ok())
}

impl Filter {
    fn operands(&self) -> Vec<String> {
        self.value.as_array().map_or_else(|| vec![text_of(&self.value)], |items| items.iter().map(text_of).collect())
    }
    /// `operand` is a `text[]` parameter that holds the value, or the values.
    fn condition(&self, column: &Column, operand: &str) -> Result<String> {
        let invalid = |problem: &str| Err(Code::InvalidInput.error(problem));
        let subject = column.portable(&column.of("t"));
        let operator = match (self.op, &self.value) {
            (Comparison::Eq, Value::Null) => return Ok(format!("{subject} IS NULL")),
            (Comparison::Ne, Value::Null) => return Ok(format!("{subject} IS NOT NULL")),
            (_, Value::Null) => return invalid("only eq and ne take null"),
            (op, value) if (op == Comparison::In) != value.is_array() => {
                return invalid("in takes an array, and no other op does");
            }
            (Comparison::Contains, _) => return Ok(format!("strpos(lower({subject}::text), lower({operand}[1])) > 0")),
            _ if column.is_array || column.kind() == Kind::Json => {
                return invalid("an array or a json column can only be searched with contains");
            }
            _ if column.kind() == Kind::Date && !self.operands().iter().all(|text| begins_with_year(text)) => {
                return invalid("write a date as YYYY-MM-DD");
            }
            (Comparison::Eq, _) => "=",
            (Comparison::Ne, _) => "IS DISTINCT FROM",
            (Comparison::Lt, _) => "<",
            (Comparison::Lte, _) => "<=",
            (Comparison::Gt, _) => ">",
            (Comparison::Gte, _) => ">=",
            (Comparison::In, _) => "= ANY",
        };
        // The base type has no length or scale, so the operand is not rounded to the column's.
        let as_type = if column.kind() == Kind::Money { "numeric" } else { &column.base_type };
        let typed = if self.op == Comparison::In {
            format!("{operand}::{as_type}[]")
        } else {
            format!("{operand}[1]::{as_type}")
        };
        Ok(format!("{subject}::{as_type} {operator} ({typed})"))
    }
}
