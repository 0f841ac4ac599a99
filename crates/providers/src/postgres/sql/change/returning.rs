//! RETURNING, as a SELECT over the rows that a write would leave.

use std::collections::{BTreeMap, HashMap};

use countersign_connect::{Params, identifier};

use super::{Effect, Planner};
use crate::postgres::Fallible;
use crate::postgres::catalog::list;
use crate::postgres::encoding::RowSet;
use crate::postgres::sql::check::Write;
use crate::postgres::sql::rows::Rows;
use crate::postgres::table::{Scoped, Sketch};
use crate::postgres::write::{Answer, AnswerRow, Link};

/// A FROM item that has the sketches' visible columns and a "row number", all under names that no SQL would use. And a
/// query for one of its rows under the columns' own names, to be joined laterally.
pub fn rows_as(scoped: Scoped<'_>, rows: &[&Sketch], alias: &str, params: &mut Params) -> (String, String) {
    let columns =
        || scoped.table.roles.visible().enumerate().map(|(at, column)| (column, identifier(&format!("{alias} {at}"))));
    let renamed = list(columns(), |(column, name)| format!("{} AS {name}", column.quoted()));
    let item = format!(
        "(SELECT cmin AS \"row number\", {renamed} FROM ({}) t) AS {}",
        scoped.images(params, rows),
        identifier(alias)
    );
    (item, format!("SELECT {}", list(columns(), |(column, name)| format!("{name} AS {}", column.quoted()))))
}

impl Planner<'_> {
    pub(super) async fn returning(&mut self, write: &Write, part: usize, effect: &Effect) -> Fallible<Option<Rows>> {
        let Some(returning) = &write.returning else { return Ok(None) };
        // A plain column is read from the written row, or is judged where it is used.
        let is_main = part + 1 == self.statement.parts.len();
        let computed = returning
            .items
            .iter()
            .filter(|(sql, column)| column.as_ref().is_none_or(|name| !is_main && !sql.ends_with(&identifier(name))));
        let computed: String = computed.map(|(sql, _)| sql.as_str()).collect();
        if !computed.is_empty() {
            self.note_reading(&computed, self.statement.parts[part].traits.is_wild, |table| table == write.table)?;
        }

        let updates: HashMap<_, _> = effect.updates.iter().map(|(entry, values)| (entry, values)).collect();
        let sketch = |entry: &usize| {
            let sketch = &self.draft.entries[*entry].sketch;
            updates.get(entry).map_or_else(|| sketch.clone(), |values| sketch.with(values))
        };
        let (sketches, mut params) = (effect.returned.iter().map(sketch).collect::<Vec<_>>(), self.params());
        let (mut from, row) =
            rows_as(self.draft.tables[write.table], &sketches.iter().collect::<Vec<_>>(), "written rows", &mut params);
        let mut by_table = BTreeMap::<_, Vec<_>>::new();
        if !returning.carried.is_empty() {
            let RowSet { from: carried, fields } =
                RowSet::new(&mut params, &effect.carried.columns, &effect.carried.rows);
            let fields = list(fields.iter().enumerate(), |(at, field)| format!("{field} AS \"carried {at}\""));
            from += &format!(
                " JOIN (SELECT v.n AS \"row number\", {fields} FROM {carried}) AS \"other rows\" USING (\"row number\")"
            );
        }
        for (at, (table, name)) in returning.carried.iter().enumerate() {
            by_table
                .entry(table.as_deref().unwrap_or("other columns"))
                .or_default()
                .push(format!("\"carried {at}\" AS {}", identifier(name)));
        }
        for (table, columns) in by_table {
            from += &format!(", LATERAL (SELECT {}) AS {}", columns.join(", "), identifier(table));
        }
        let items = list(&returning.items, |(sql, _)| sql.clone());
        let sql = format!(
            "SELECT {items} FROM {from}, LATERAL ({row}) AS {} ORDER BY \"written rows\".\"row number\"",
            write.alias
        );
        let sql = self.compose(&sql, part, &mut params)?;
        self.read_composed(&sql, &params, None).await.map(Some)
    }
}

pub fn answer(write: &Write, effect: &Effect, returned: Option<&Rows>) -> Answer {
    let columns = write.returning.iter().flat_map(|returning| &returning.items).enumerate();
    let columns: Vec<_> = columns.filter_map(|(at, (_, column))| Some((at, column.clone()?))).collect();
    let rows = returned.into_iter().flat_map(Rows::shown).zip(&effect.returned).map(|(values, &record)| {
        let late = columns.iter().map(|(at, column)| (*at, Link { record, column: column.clone() }));
        AnswerRow { record: Some(record), values, late: late.collect() }
    });
    Answer { row_count: effect.row_count, columns: returned.map(Rows::names), rows: rows.collect() }
}
