//! From a piece of a statement to a query that Postgres can run.

use countersign_connect::{Params, identifier};
use countersign_types::{Code, Result};

use super::Planner;
use crate::postgres::Fallible;
use crate::postgres::catalog::{Column, list};
use crate::postgres::draft::Unknowns;
use crate::postgres::sql::check::{Body, Traits};
use crate::postgres::sql::rows::{Cut, Rows, columns_of, too_large};
use crate::postgres::sql::view;

impl Planner<'_> {
    pub(super) fn params(&self) -> Params {
        self.draft.tables[0].params()
    }

    /// Fills in the tables, and puts the WITH queries that it needs in front. `sql` belongs to the statement's `part`.
    pub(super) fn compose(&mut self, sql: &str, part: usize, params: &mut Params) -> Result<String> {
        let parts = &self.statement.parts;
        let (mut needed, mut texts) = (vec![false; parts.len()], vec![sql]);
        while let Some(index) =
            (0..parts.len() - 1).find(|&at| !needed[at] && texts.iter().any(|text| text.contains(&parts[at].name)))
        {
            needed[index] = true;
            if let (Body::Query(text), None) = (&parts[index].body, &self.results[index]) {
                texts.push(text);
            }
        }
        let (overlays, mut tables_read, mut definitions) = (self.draft.overlays(), Vec::new(), Vec::new());
        let mut fill = |sql: &str, params: &mut Params| {
            self.script.fill(sql, |mention| {
                tables_read.push(mention.table);
                view::of(self.draft.tables[mention.table], &mention.conditions, &overlays, params)
            })
        };
        let (Traits { mut is_wild, mut may_read_tables, .. }, mut reads_results) = (parts[part].traits, false);
        for (other, result) in
            parts.iter().zip(&self.results).zip(needed).filter_map(|(pair, is_needed)| is_needed.then_some(pair))
        {
            let body = match (&other.body, result) {
                (_, Some(rows)) => rows.as_query(params),
                (Body::Query(text), None) => fill(text, params),
                (Body::Write(_), None) => {
                    let problem = format!("WITH query {} does not have a RETURNING clause, or comes later", other.name);
                    return Err(Code::InvalidInput.error(crate::postgres::sql::check::as_written(&problem)));
                }
            };
            reads_results |= result.is_some();
            may_read_tables |= result.is_none() && other.traits.may_read_tables;
            is_wild |= !other.columns.is_empty() || (result.is_none() && other.traits.is_wild);
            let columns = if other.columns.is_empty() {
                String::new()
            } else {
                format!("({})", list(&other.columns, |name| identifier(name)))
            };
            definitions.push(format!("{}{columns} AS ({body})", other.name));
        }
        let mut composed = fill(sql, params);
        if !definitions.is_empty() {
            let recursive = if self.statement.is_recursive { "RECURSIVE" } else { "" };
            composed = format!("WITH {recursive} {} SELECT * FROM ({composed}) AS q", definitions.join(", "));
        }
        may_read_tables |= tables_read.iter().any(|&table| self.draft.tables[table].table.relation.is_view());
        if may_read_tables && !self.draft.steps.is_empty() {
            let problem = "a view, or a function of the database's own, wouldn't see what the earlier statements change. Put this statement first, or read the tables themselves";
            return Err(Code::SqlNotAllowed.error(problem));
        }
        self.note_reading(&texts.concat(), is_wild, |table| reads_results || tables_read.contains(&table))?;
        Ok(composed)
    }

    /// Notes whether the text can see a stand-in, and refuses it if it may read a value that has none.
    pub(super) fn note_reading(&mut self, text: &str, is_wild: bool, reads: impl Fn(usize) -> bool) -> Result<()> {
        let draft = &mut self.draft;
        draft.unknowns.were_read |= draft.unknowns.all.iter().any(|(link, _)| reads(draft.entries[link.record].table));
        let unknowns = &draft.unknowns;
        match unknowns
            .opaque
            .iter()
            .find(|(table, column)| reads(*table) && (is_wild || text.contains(&identifier(column))))
        {
            Some((table, column)) => {
                Err(Unknowns::misused(&format!("{column} of a new row of {}", draft.tables[*table].table.name)))
            }
            None => Ok(()),
        }
    }

    /// All of the query's rows. Its columns are looked up unless they are given.
    pub(super) async fn read(&mut self, sql: &str, part: usize, columns: Option<Vec<Column>>) -> Fallible<Rows> {
        let mut params = self.params();
        let sql = self.compose(sql, part, &mut params)?;
        self.read_composed(&sql, &params, columns).await
    }

    pub(super) async fn read_composed(
        &self,
        sql: &str,
        params: &Params,
        columns: Option<Vec<Column>>,
    ) -> Fallible<Rows> {
        let columns = match columns {
            Some(columns) => columns,
            None => columns_of(self.draft.db, sql, params).await?,
        };
        match Rows::read_as(self.draft.db, sql, params, columns, self.max).await? {
            (rows, None) => Ok(rows),
            (_, Some(Cut::Rows)) => Err(self.draft.too_many().into()),
            (_, Some(Cut::Bytes)) => Err(too_large(self.max.bytes).into()),
        }
    }
}
