//! An agent's values as their columns will store them.

use countersign_connect::Params;
use countersign_store::json_text;
use serde_json::Value;

use super::Scoped;
use super::moments::settle_zones;
use crate::postgres::Fallible;
use crate::postgres::catalog::{Column, Relation, list};
use crate::postgres::encoding::{RowSet, Values, encoded, index_of, named, pick, shown_array};

impl Relation {
    /// The columns that a row sets.
    pub fn shape(&self, row: &Values) -> Vec<&Column> {
        self.columns.iter().filter(|column| row.contains_key(&column.name)).collect()
    }
}

/// Groups rows by which columns they have, since one statement can only set one list of columns.
pub fn by_shape<T>(rows: impl IntoIterator<Item = T>, values: impl Fn(&T) -> &Values) -> Vec<Vec<T>> {
    let mut groups: Vec<Vec<T>> = Vec::new();
    for row in rows {
        match groups.iter_mut().find(|group| have_one_shape(values(&group[0]), values(&row))) {
            Some(group) => group.push(row),
            None => groups.push(vec![row]),
        }
    }
    groups
}

pub fn have_one_shape(one: &Values, other: &Values) -> bool {
    one.len() == other.len() && one.keys().all(|name| other.contains_key(name))
}

impl Scoped<'_> {
    /// Each column's own type does the rounding and the checking.
    pub async fn cast(&self, mut rows: Vec<Values>) -> Fallible<Vec<Values>> {
        let relation = &self.table.relation;
        self.settle_zones(rows.iter_mut().flatten().filter_map(|(name, value)| Some((relation.column(name)?, value))))
            .await?;
        let mut stored = vec![Values::new(); rows.len()];
        for group in by_shape(rows.iter().enumerate(), |(_, row)| row) {
            let (columns, mut params) = (relation.shape(group[0].1), Params::default());
            let columns = || columns.iter().copied();
            let types = columns().map(|column| (column.carrier(), column.declared_type.clone()));
            let RowSet { from, fields } =
                RowSet::typed(&mut params, types, group.iter().map(|(_, row)| pick(row, columns())));
            let given = columns().zip(fields).map(|(column, field)| format!("{field} AS {}", column.quoted()));
            let found = format!("SELECT {} FROM {from}", list(given.chain(["v.n AS cmin".into()]), |item| item));
            for row in self.db.rows(&encoded(&found, &format!("t.cmin, {}", shown_array(columns()))), &params).await? {
                if let Some((index, _)) = group.get(index_of(row.get(0)?)) {
                    stored[*index] = named(columns(), row.text(1)?)?;
                }
            }
        }
        Ok(stored)
    }

    /// A time with an offset becomes the session's local time, which is what `now()` would leave in a `timestamp`.
    pub async fn settle_zones(&self, values: impl Iterator<Item = (&Column, &mut Value)>) -> Fallible<()> {
        let zoned: Result<Vec<_>, _> = values.map(|(column, value)| settle_zones(column, value)).collect();
        let zoned: Vec<_> = zoned?.into_iter().flatten().collect();
        if !zoned.is_empty() {
            let sql = "SELECT to_json(moment::timestamptz::timestamp) #>> '{}' FROM json_array_elements_text($1::json) AS moment";
            let converted = self.db.rows(sql, &Params::of([json_text(&zoned)])).await?;
            for (text, local) in zoned.into_iter().zip(converted) {
                *text = local.get(0)?;
            }
        }
        Ok(())
    }
}
