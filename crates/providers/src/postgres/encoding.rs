//! Sets of rows on their way into a statement, and out of it.

use std::fmt::Write;

use countersign_connect::{Params, Session};
use countersign_types::json::parse_lossless;
use countersign_types::{Code, Result};
use serde_json::{Map, Value};

use super::Fallible;
use super::catalog::{Column, list};

/// Column names and their values.
pub type Values = Map<String, Value>;

/// What a version or a diff would otherwise depend on.
const FORMATS: [(&str, &str); 5] = [
    ("TimeZone", "UTC"),
    ("DateStyle", "ISO, YMD"),
    ("IntervalStyle", "postgres"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
];

/// Runs the query `found` under the user's settings, and then `outputs`, over its rows `t`, under the gate's.
///
/// Policies and checks must see the settings that psql would, and the gate's text for a value must not depend on
/// them. So the statement pins the formats once it has counted the rows, and puts them back once it has counted the
/// outputs. What the gate writes under the pinned formats reads the same under any.
pub fn encoded(found: &str, outputs: &str) -> String {
    let pin = list(FORMATS, |(name, value)| format!("set_config('{name}', '{value}', true)"));
    let save = list(FORMATS, |(name, _)| format!("current_setting('{name}') AS {name}"));
    let restore = list(FORMATS, |(name, _)| format!("set_config('{name}', {name}, true)"));
    format!(
        "WITH found AS MATERIALIZED ({found}),
         theirs AS MATERIALIZED (SELECT count(*), {save} FROM found),
         encoded AS MATERIALIZED (SELECT {outputs} FROM found t WHERE (SELECT concat({pin}) <> '' FROM theirs))
         SELECT * FROM encoded WHERE (SELECT concat({restore}) <> '' FROM theirs, (SELECT count(*) FROM encoded) AS done)"
    )
}

/// Whether the session's own formats show every value as [`encoded`] would.
pub async fn formats_hold(db: &Session) -> Fallible<bool> {
    let sql = "SELECT current_setting('TimeZone') IN ('UTC', 'Etc/UTC') AND current_setting('DateStyle') LIKE 'ISO%'
               AND current_setting('IntervalStyle') = 'postgres' AND current_setting('extra_float_digits')::int > 0
               AND current_setting('bytea_output') = 'hex'";
    Ok(db.row(sql, &Params::default()).await?.get(0)?)
}

/// A JSON array of the columns' values in the row `t`, as text.
pub fn shown_array<'a>(columns: impl IntoIterator<Item = &'a Column>) -> String {
    format!("to_json(ARRAY[{}]::json[])::text", list(columns, |column| column.shown(&column.of("t"))))
}

pub fn values_in(shown: Option<&str>) -> Result<Vec<Value>> {
    match parse_lossless(shown.unwrap_or_default()) {
        Ok(Value::Array(values)) => Ok(values),
        _ => Err(Code::Internal.error("the database gave a row that can't be read")),
    }
}

/// Pairs the columns with the JSON array that [`shown_array`] made of them.
pub fn named<'a>(columns: impl IntoIterator<Item = &'a Column>, shown: Option<&str>) -> Result<Values> {
    Ok(columns.into_iter().map(|column| column.name.clone()).zip(values_in(shown)?).collect())
}

/// The values that a row has for these columns, with null for those that it lacks.
pub fn pick<'a>(row: &'a Values, columns: impl IntoIterator<Item = &'a Column>) -> impl Iterator<Item = &'a Value> {
    columns.into_iter().map(|column| row.get(&column.name).unwrap_or(&Value::Null))
}

/// Rows as one parameter. Each column's own input function does the parsing.
pub struct RowSet {
    /// A FROM item named `v`, whose `v.n` counts from 1.
    pub from: String,
    /// Each field's value in `v`.
    pub fields: Vec<String>,
}

impl RowSet {
    /// For values that Postgres gave, or has cast before.
    pub fn new<'a, R: IntoIterator<Item = &'a Value>>(
        params: &mut Params,
        columns: impl IntoIterator<Item = &'a Column>,
        rows: impl IntoIterator<Item = R>,
    ) -> Self {
        Self::typed(params, columns.into_iter().map(|column| (column.carrier(), column.plain_type())), rows)
    }

    /// `types` has each field's [carrier](Column::carrier) and its type.
    pub fn typed<'a, R: IntoIterator<Item = &'a Value>>(
        params: &mut Params,
        types: impl IntoIterator<Item = (Option<String>, String)>,
        rows: impl IntoIterator<Item = R>,
    ) -> Self {
        let objects = list(rows, |row| {
            let mut object = String::new();
            for (index, value) in row.into_iter().enumerate().filter(|(_, value)| !value.is_null()) {
                _ = write!(object, r#","c{index}":{value}"#);
            }
            format!("{{{}}}", object.trim_start_matches(','))
        });
        let json = params.bind(format!("[{objects}]"));
        // A definition list can't be empty, so it begins with a field that no row has.
        let (mut definitions, mut names, mut fields) = (String::from("unused int"), String::from("unused"), Vec::new());
        for (index, (carrier, as_type)) in types.into_iter().enumerate() {
            _ = write!(definitions, ", c{index} {}", carrier.as_ref().unwrap_or(&as_type));
            _ = write!(names, ", c{index}");
            fields.push(if carrier.is_some() { format!("v.c{index}::{as_type}") } else { format!("v.c{index}") });
        }
        let from =
            format!("ROWS FROM (json_to_recordset({json}::json) AS ({definitions})) WITH ORDINALITY AS v ({names}, n)");
        Self { from, fields }
    }
}

/// The index of the row that `v.n` counted as this.
pub fn index_of(position: i64) -> usize {
    usize::try_from(position - 1).unwrap_or(usize::MAX)
}
