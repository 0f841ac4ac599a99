//! A page of a table's rows, by filters.

use std::pin::pin;

use countersign_domain::intake::json_size;
use countersign_types::{Code, Result};
use futures::TryStreamExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::schema::object;
use crate::postgres::catalog::{Column, Kind, list, text_of};
use crate::postgres::encoding::{encoded, named, shown_array};
use crate::postgres::table::{Scoped, Table};
use crate::postgres::{Fallible, Fault};

/// Of a page, around its records.
const ENVELOPE_BYTES: usize = 64;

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

pub fn schema(table: &Table, max_rows: usize) -> Value {
    let roles = &table.roles;
    let names: Vec<_> = roles.visible().map(|column| &column.name).collect();
    let filter = json!({
        "column": {"type": "string", "enum": names, "description": list(roles.visible(), |column| format!("{} ({})", column.name, column.declared_type))},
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

/// A page that would pass `max_bytes` ends early.
pub async fn page(scoped: Scoped<'_>, input: &Value, max_bytes: usize) -> Fallible<Value> {
    let select = Select::deserialize(input).map_err(|error| Code::InvalidInput.error(error))?;
    let (table, roles, mut params) = (scoped.table, &scoped.table.roles, scoped.params());
    let column = |name: &str| {
        let missing = || Code::InvalidInput.error(format_args!("no column {name:?}"));
        roles.visible().find(|column| column.name == name).ok_or_else(missing)
    };

    let mut conditions = vec![scoped.owns("t")];
    for (index, mut filter) in select.filters.into_iter().enumerate() {
        let column = column(&filter.column)?;
        let condition = async {
            if filter.op != Comparison::Contains {
                scoped.settle_zones([(column, &mut filter.value)].into_iter()).await?;
            }
            let quoted = |text: String| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
            let operands = params.bind(format!("{{{}}}", list(filter.operands(), quoted)));
            Ok(filter.condition(column, &format!("({operands}::text[])"))?)
        };
        conditions.push(condition.await.map_err(|fault| blame(fault, &format!("/filters/{index}")))?);
    }

    let direction = if select.descending { "DESC" } else { "ASC" };
    let sortable = |column: &Column| {
        let may_lack_order = column.kind() == Kind::Json || (roles.key.is_empty() && column.kind() == Kind::Other);
        format!("{}{} {direction}", column.of("t"), if may_lack_order { "::text" } else { "" })
    };
    let tie_breakers = if roles.key.is_empty() { &roles.exposed } else { &roles.key };
    let chosen = select.order_by.as_deref().map(column).transpose()?;
    let found = format!(
        "SELECT {} FROM {} t WHERE {} ORDER BY {} LIMIT {} OFFSET {}",
        list(roles.visible(), |column| column.of("t")),
        table.relation.sql,
        conditions.join(" AND "),
        list(chosen.into_iter().chain(tie_breakers), sortable),
        u64::from(select.limit) + 1,
        select.offset,
    );
    let sql = encoded(&found, &shown_array(roles.visible()));
    let of_filters = |error: countersign_connect::Error| blame(error.into(), "/filters");
    let mut rows = pin!(scoped.db.stream(&sql, &params).await.map_err(of_filters)?);

    let (mut records, mut bytes) = (Vec::new(), ENVELOPE_BYTES);
    while let Some(row) = rows.try_next().await.map_err(of_filters)? {
        let next_offset = u64::from(select.offset) + records.len() as u64;
        if records.len() == select.limit as usize {
            return Ok(json!({"records": records, "nextOffset": next_offset}));
        }
        let values = named(roles.visible(), row.text(0)?)?;
        let id = (!roles.key.is_empty()).then(|| table.id_value(&values));
        let shown = roles.exposed.iter().zip(values).map(|(column, (name, value))| (name, column.to_card(&value)));
        let record = json!({"id": id, "values": shown.collect::<Value>()});
        bytes += json_size(&record) + 1;
        if bytes > max_bytes && !records.is_empty() {
            return Ok(json!({"records": records, "nextOffset": next_offset, "truncated": true}));
        }
        records.push(record);
    }
    Ok(json!({"records": records, "nextOffset": null}))
}

fn blame(fault: Fault, pointer: &str) -> Fault {
    // Bad data, a domain's check, an input function's syntax error, or a type without the operator.
    const OF_FILTERS: [&str; 4] = ["22", "23", "42601", "42883"];
    match fault {
        Fault::Refused(error) => error.at(pointer).into(),
        Fault::Sql(error) if OF_FILTERS.iter().any(|class| error.is(class)) => {
            Code::InvalidInput.error(error).at(pointer).into()
        }
        Fault::Sql(_) => fault,
    }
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

    /// `operand` is a `text[]` that holds the value, or the values.
    fn condition(&self, column: &Column, operand: &str) -> Result<String> {
        let invalid = |problem: &str| Err(Code::InvalidInput.error(problem));
        let subject = column.of("t");
        let operator = match (self.op, &self.value) {
            (Comparison::Eq, Value::Null) => return Ok(format!("{subject} IS NULL")),
            (Comparison::Ne, Value::Null) => return Ok(format!("{subject} IS NOT NULL")),
            (_, Value::Null) => return invalid("only eq and ne take null"),
            (op, value) if (op == Comparison::In) != value.is_array() => {
                return invalid("in takes an array, and no other op does");
            }
            (Comparison::Contains, _) => {
                // A column's own collation may be one that can't search.
                let text = format!(r#"{}::text COLLATE "default""#, column.as_text(&subject));
                return Ok(format!("strpos(lower({text}), lower({operand}[1])) > 0"));
            }
            _ if column.is_array || column.kind() == Kind::Json => {
                return invalid("an array or a json column can only be searched with contains");
            }
            _ if column.kind() == Kind::Date && !self.operands().iter().all(|text| begins_with_year(text)) => {
                return invalid("write a date as YYYY-MM-DD");
            }
            (Comparison::Eq | Comparison::Ne | Comparison::In, _) => "=",
            (Comparison::Lt, _) => "<",
            (Comparison::Lte, _) => "<=",
            (Comparison::Gt, _) => ">",
            (Comparison::Gte, _) => ">=",
        };
        // The base type has no length or scale, so the operand is not rounded to the column's.
        let as_type = if column.kind() == Kind::Money { "numeric" } else { &column.base_type };
        let typed = match self.op {
            Comparison::In => format!("ANY ({operand}::{as_type}[])"),
            _ => format!("{operand}[1]::{as_type}"),
        };
        let holds = match column.kind() {
            Kind::Money => format!("{subject}::numeric {operator} {typed}"),
            _ => column.compare(&subject, operator, &typed),
        };
        Ok(if self.op == Comparison::Ne { format!("({holds}) IS NOT TRUE") } else { holds })
    }
}
