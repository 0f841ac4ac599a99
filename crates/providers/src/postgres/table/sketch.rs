//! Rows as they would be after a write, worked out by reading only.

use countersign_connect::Params;
use serde_json::Value;

use super::Scoped;
use crate::postgres::Fallible;
use crate::postgres::catalog::{Column, Relation, list};
use crate::postgres::encoding::{RowSet, Values, encoded, index_of, named, pick, shown_array};

#[derive(Debug, Clone, Default)]
pub struct Sketch {
    /// Of the stored row that this one is laid over. None for a new row.
    pub key: Option<Values>,
    pub values: Values,
    /// The columns that get their values only at the write.
    pub unknown: Vec<String>,
}

impl Sketch {
    /// The stored row as it is.
    pub fn of(key: Values) -> Self {
        Self { key: Some(key), ..Self::default() }
    }

    pub fn with(&self, values: &Values) -> Self {
        let mut changed = self.clone();
        changed.values.extend(values.clone());
        changed.unknown.retain(|name| !values.contains_key(name));
        changed
    }

    /// Whether its image has the true values of these columns.
    pub fn knows(&self, relation: &Relation, names: &[String]) -> bool {
        let is_unknown = |column: &Column| match self.values.contains_key(&column.name) {
            _ if self.unknown.contains(&column.name) => true,
            true => false,
            false => !column.is_readable || (self.key.is_none() && column.is_unforeseeable()),
        };
        !relation.affects(names, |name| relation.column(name).is_some_and(is_unknown))
    }
}

impl Scoped<'_> {
    /// A query for the sketched rows with all of the table's columns, and their position as `cmin`.
    pub fn images(&self, params: &mut Params, rows: &[&Sketch]) -> String {
        let (relation, key) = (&self.table.relation, &self.table.roles.key);
        let is_set = |column: &&Column| rows.iter().any(|row| row.values.contains_key(&column.name));
        let set: Vec<_> = relation.columns.iter().filter(is_set).collect();
        let none = Values::new();
        let cells = rows.iter().map(|row| {
            let flags = set
                .iter()
                .map(|column| if row.values.contains_key(&column.name) { &Value::Bool(true) } else { &Value::Null });
            pick(row.key.as_ref().unwrap_or(&none), key).chain(pick(&row.values, set.iter().copied())).chain(flags)
        });
        let types = key.iter().chain(set.iter().copied()).map(|column| (column.carrier(), column.plain_type()));
        let RowSet { from, fields } =
            RowSet::typed(params, types.chain(set.iter().map(|_| (None, "bool".into()))), cells);
        let (values, flags) = fields[key.len()..].split_at(set.len());

        let usable = || relation.columns.iter().filter(|column| column.is_type_usable);
        let stored = usable().filter(|column| !column.is_generated).map(|column| {
            let (plain, mut cases) = (column.plain_type(), String::new());
            if let Some(at) = set.iter().position(|other| other.name == column.name) {
                cases = format!("WHEN {} THEN {}", flags[at], values[at]);
            }
            let default = column.default.as_ref().filter(|_| column.has_constant_default);
            let default = default.map_or("NULL".into(), |default| format!("({default})::{}", column.declared_type));
            let own = if column.is_readable { column.of("t") } else { "NULL".into() };
            column.named(&format!("CASE {cases} WHEN v.c0 IS NULL THEN {default}::{plain} ELSE {own}::{plain} END"))
        });
        let generated = usable().filter(|column| column.is_generated).filter_map(|column| {
            Some(column.named(&format!("({})::{}", column.default.as_ref()?, column.declared_type)))
        });
        format!(
            "SELECT {generated} FROM (SELECT v.n AS cmin, {stored} FROM {from} LEFT JOIN {table} t ON {matches}) AS plain",
            generated = list(["plain.*".into()].into_iter().chain(generated), |item| item),
            stored = list(stored, |item| item),
            table = relation.source(),
            matches = self.matches(&fields),
        )
    }

    /// The values that these columns would have in each row.
    pub async fn evaluate(&self, rows: &[&Sketch], columns: &[&Column]) -> Fallible<Vec<Values>> {
        let (mut values, mut params) = (vec![Values::new(); rows.len()], self.params());
        if columns.is_empty() || rows.is_empty() {
            return Ok(values);
        }
        let columns = || columns.iter().copied();
        let found =
            format!("SELECT cmin, {} FROM ({}) t", list(columns(), Column::quoted), self.images(&mut params, rows));
        for row in self.db.rows(&encoded(&found, &format!("t.cmin, {}", shown_array(columns()))), &params).await? {
            if let Some(place) = values.get_mut(index_of(row.get(0)?)) {
                *place = named(columns(), row.text(1)?)?;
            }
        }
        Ok(values)
    }
}

impl Column {
    /// An item of a select list that stands for this column.
    pub fn named(&self, value: &str) -> String {
        let collate = self.collation.as_ref().map(|name| format!(" COLLATE {name}")).unwrap_or_default();
        format!("{value}{collate} AS {}", self.quoted())
    }
}
