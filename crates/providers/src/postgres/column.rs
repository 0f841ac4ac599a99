//! How one column's values cross between JSON and SQL.

use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

#[derive(Debug, Clone, Deserialize)]
pub struct Column {
    pub name: String,
    /// As in `CREATE TABLE`, with its length or scale.
    pub declared_type: String,
    pub base_oid: u32,
    /// What is left without domains, arrays and lengths.
    pub base_type: String,
    pub is_array: bool,
    pub dimensions: u16,
    pub labels: Option<Vec<String>>,
    pub is_required: bool,
    pub is_readable: bool,
    pub is_generated: bool,
    pub is_identity: bool,
    pub is_always_identity: bool,
    pub default: Option<String>,
    pub has_constant_default: bool,
    pub comment: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Boolean,
    Integer,
    BigInteger,
    Decimal,
    Money,
    Float,
    Text,
    Date,
    Json,
    /// Any other type, in its text form.
    Other,
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Column {
    /// Of an array, its elements' kind.
    pub fn kind(&self) -> Kind {
        match self.base_type.as_str() {
            "boolean" => Kind::Boolean,
            "smallint" | "integer" => Kind::Integer,
            "bigint" => Kind::BigInteger,
            "numeric" => Kind::Decimal,
            "money" => Kind::Money,
            "real" | "double precision" => Kind::Float,
            "text" | "character varying" | "bpchar" => Kind::Text,
            "date" | "timestamp without time zone" | "timestamp with time zone" => Kind::Date,
            "json" | "jsonb" => Kind::Json,
            _ => Kind::Other,
        }
    }

    pub fn of(&self, alias: &str) -> String {
        format!("{alias}.{}", quoted(&self.name))
    }

    fn cast(&self, value: &str, to: &str) -> String {
        format!("{value}::{to}{}", if self.is_array { "[]" } else { "" })
    }

    /// Money's own text form depends on the locale, so it travels as a plain decimal.
    pub fn portable(&self, value: &str) -> String {
        if self.kind() == Kind::Money { self.cast(value, "numeric") } else { value.to_owned() }
    }

    /// The column's entry in a `json_to_recordset` definition list.
    pub fn definition(&self) -> String {
        let as_type = match self.kind() {
            Kind::Money => {
                if self.is_array {
                    "numeric[]"
                } else {
                    "numeric"
                }
            }
            _ => &self.declared_type,
        };
        format!("{} {as_type}", quoted(&self.name))
    }

    /// The value in the row set `v`, as the column will store it.
    pub fn given(&self) -> String {
        if self.kind() == Kind::Money { format!("{}::{}", self.of("v"), self.declared_type) } else { self.of("v") }
    }

    /// A value of this column as JSON. What a float can't hold is a string.
    pub fn shown(&self, value: &str) -> String {
        match self.kind() {
            Kind::BigInteger | Kind::Decimal | Kind::Money | Kind::Other => {
                format!("to_json({})", self.cast(&self.portable(value), "text"))
            }
            _ => format!("to_json({value})"),
        }
    }

    /// Whether some value of this column could have this text. Tenant ids are any text, and comparing a misfit would be an error.
    pub fn can_hold(&self, text: &str) -> bool {
        match self.base_type.as_str() {
            "uuid" => Uuid::try_parse(text).is_ok_and(|id| id.to_string() == text),
            "smallint" => text.parse::<i16>().is_ok(),
            "integer" => text.parse::<i32>().is_ok(),
            "bigint" => text.parse::<i64>().is_ok(),
            _ => self.labels.as_ref().is_none_or(|labels| labels.iter().any(|label| label == text)),
        }
    }
}

/// A JSON scalar as Postgres would read it.
pub fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub fn list<'a>(columns: impl IntoIterator<Item = &'a Column>, sql: impl Fn(&Column) -> String) -> String {
    columns.into_iter().map(sql).collect::<Vec<_>>().join(", ")
}

/// A row's number in [`row_set`], from 1. It takes a system column's name, which no column of a table can have.
pub const POSITION: &str = "v.cmin";

/// The JSON array `$1` as typed rows `v`.
pub fn row_set<'a>(columns: impl IntoIterator<Item = &'a Column> + Clone) -> String {
    let (definitions, names) =
        (list(columns.clone(), Column::definition), list(columns, |column| quoted(&column.name)));
    if names.is_empty() {
        return "json_array_elements($1::json) WITH ORDINALITY AS v (value, cmin)".into();
    }
    format!("ROWS FROM (json_to_recordset($1::json) AS ({definitions})) WITH ORDINALITY AS v ({names}, cmin)")
}

/// A JSON array of the columns' values, as text.
pub fn shown_array<'a>(columns: impl IntoIterator<Item = &'a Column>, value: impl Fn(&Column) -> String) -> String {
    format!("to_json(ARRAY[{}]::json[])::text", list(columns, |column| column.shown(&value(column))))
}
