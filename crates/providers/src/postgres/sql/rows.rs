//! The rows of an agent's query, whose columns aren't known beforehand.

use countersign_connect::{Params, Session};
use countersign_types::{Code, Error};
use futures::TryStreamExt;
use serde_json::Value;

use crate::postgres::Fallible;
use crate::postgres::catalog::{Column, columns_of_types, list};
use crate::postgres::encoding::{RowSet, encoded, formats_hold, shown_array, values_in};

#[derive(Default)]
pub struct Rows {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Value>>,
}

#[derive(Clone, Copy)]
pub struct Size {
    pub rows: usize,
    pub bytes: usize,
}

/// Why there are more rows than were read.
pub enum Cut {
    Rows,
    Bytes,
}

pub fn too_large(max_bytes: usize) -> Error {
    Code::LimitExceeded.error(format_args!(
        "the rows come to more than {max_bytes} bytes, so the query was stopped. Ask for fewer or shorter values"
    ))
}

fn numbered(count: usize) -> String {
    if count == 0 { String::new() } else { format!("({})", list(0..count, |at| format!("c{at}"))) }
}

/// Learns the columns' names and types without running the query.
pub async fn columns_of(db: &Session, sql: &str, params: &Params) -> Fallible<Vec<Column>> {
    let names = format!(
        "SELECT ARRAY(SELECT json_object_keys(to_json(r.*))) FROM (SELECT q.* FROM (SELECT) AS one LEFT JOIN ({sql}) AS q ON false) AS r"
    );
    let names: Vec<String> = only_value(db, &names, params).await?;
    let mut columns = types_of(db, sql, params, names.len()).await?;
    columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name);
    Ok(columns)
}

/// As [`columns_of`], without the names.
pub async fn types_of(db: &Session, sql: &str, params: &Params, count: usize) -> Fallible<Vec<Column>> {
    let types = list(0..count, |at| format!("pg_typeof(c{at})"));
    let types = format!(
        "SELECT ARRAY[{types}]::oid[] FROM (SELECT) AS one LEFT JOIN ({sql}) AS q {} ON false",
        numbered(count)
    );
    columns_of_types(db, &only_value::<Vec<u32>>(db, &types, params).await?).await
}

async fn only_value<T: countersign_connect::FromSqlOwned + Default>(
    db: &Session,
    sql: &str,
    params: &Params,
) -> Fallible<T> {
    let rows: Vec<_> = db.stream(sql, params).await?.try_collect().await?;
    Ok(rows.first().map(|row| row.get(0)).transpose()?.unwrap_or_default())
}

impl Rows {
    pub async fn read(db: &Session, sql: &str, params: &Params, max: Size) -> Fallible<(Self, Option<Cut>)> {
        Self::read_as(db, sql, params, columns_of(db, sql, params).await?, max).await
    }

    /// The server counts the bytes, so that no row beyond the limit is ever sent.
    pub async fn read_as(
        db: &Session,
        sql: &str,
        params: &Params,
        columns: Vec<Column>,
        max: Size,
    ) -> Fallible<(Self, Option<Cut>)> {
        let renamed: Vec<_> = columns.iter().enumerate().map(|(at, column)| column.renamed(format!("c{at}"))).collect();
        let found = format!("SELECT * FROM ({sql}) AS q {} LIMIT {}", numbered(columns.len()), max.rows + 1);
        // Pinning the formats keeps a query from running in parallel.
        let texts = match columns.iter().all(Column::shows_alike_everywhere) || formats_hold(db).await? {
            true => format!("SELECT {} FROM ({found}) t OFFSET 0", shown_array(&renamed)),
            false => encoded(&found, &shown_array(&renamed)),
        };
        let sql = format!(
            "SELECT CASE WHEN sum(octet_length(text)) OVER (ROWS UNBOUNDED PRECEDING) <= {} THEN text END FROM ({texts}) t (text)",
            max.bytes
        );
        let (mut stream, mut rows, mut cut) = (std::pin::pin!(db.stream(&sql, params).await?), Vec::new(), None);
        while let Some(row) = stream.try_next().await? {
            match row.text(0)? {
                _ if rows.len() == max.rows => cut = Some(Cut::Rows),
                None => cut = Some(Cut::Bytes),
                text => rows.push(values_in(text)?),
            }
        }
        Ok((Self { columns, rows }, cut))
    }

    pub fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    pub fn shown(&self) -> Vec<Vec<Value>> {
        self.rows
            .iter()
            .map(|row| self.columns.iter().zip(row).map(|(column, value)| column.to_card(value)).collect())
            .collect()
    }

    /// A query that gives these rows again.
    pub fn as_query(&self, params: &mut Params) -> String {
        let RowSet { from, fields } = RowSet::new(params, &self.columns, &self.rows);
        format!("SELECT {} FROM {from}", list(self.columns.iter().zip(fields), |(column, field)| column.named(&field)))
    }
}
