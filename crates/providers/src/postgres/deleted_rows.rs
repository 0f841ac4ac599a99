//! Deleted rows, kept whole for an undo. They have hidden columns, so they stay in the user's database.

use std::collections::HashMap;
use std::time::Duration;

use countersign_connect::{Params, Session};
use countersign_domain::config::Operation;
use countersign_store::json_text;
use countersign_types::Code;
use uuid::Uuid;

use super::Fallible;
use super::catalog::list;
use super::encoding::{RowSet, Values, encoded, index_of, named};
use super::table::Scoped;
use super::write::Plan;

/// By record id. Each value is its column's text, which loses nothing.
pub type Kept = HashMap<String, Values>;

/// Rows are kept only by a role that can also bring them back, and remove them in time.
pub const RIGHTS: &[&str] = &["SELECT", "INSERT", "DELETE"];

/// A role that may not create the table can still delete, with no undo.
pub const INSTALL: &str = "DO $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('countersign.receipts'));
    IF has_schema_privilege('countersign', 'CREATE') THEN
        CREATE TABLE IF NOT EXISTS countersign.deleted_rows (
            action_id  uuid PRIMARY KEY,
            rows       json NOT NULL,
            created_at timestamptz NOT NULL DEFAULT now()
        );
    END IF;
END $$;";

/// Whether the table exists, and the session's role has each of these rights on it.
pub async fn is_usable(db: &Session, rights: &[&str]) -> Fallible<bool> {
    let sql = "SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
               WHERE n.nspname = 'countersign' AND c.relname = 'deleted_rows'
                 AND true = ALL (SELECT has_table_privilege(c.oid, one) FROM unnest($1::text[]) AS one)";
    Ok(!db.rows(sql, &Params::of([format!("{{{}}}", rights.join(","))])).await?.is_empty())
}

/// Each row that exists, with its key's index. There are none unless the role may read every column.
pub async fn whole_rows(scoped: Scoped<'_>, keys: &[&Values]) -> Fallible<Vec<(usize, Values)>> {
    let relation = &scoped.table.relation;
    let columns = || relation.columns.iter().filter(|column| !column.is_generated);
    if keys.is_empty() || !relation.is_wholly_readable() {
        return Ok(Vec::new());
    }
    let mut params = scoped.params();
    let RowSet { from, fields } = scoped.key_set(&mut params, keys.iter().copied());
    let (own, matches) = (list(columns(), |column| column.of("t")), scoped.matches(&fields));
    let found = format!("SELECT v.n AS cmin, {own} FROM {from} JOIN {} t ON {matches}", relation.source());
    let texts = list(columns(), |column| format!("{}::text", column.portable(&column.of("t"))));
    let rows = scoped.db.rows(&encoded(&found, &format!("t.cmin, to_json(ARRAY[{texts}])::text")), &params).await?;
    rows.iter().map(|row| Ok((index_of(row.get(0)?), named(columns(), row.text(1)?)?))).collect()
}

pub async fn keep(db: &Session, action_id: Uuid, kept: &Kept) -> Fallible<()> {
    let sql = "INSERT INTO countersign.deleted_rows (action_id, rows) VALUES ($1::uuid, $2::json)";
    Ok(db.execute(sql, &Params::of([action_id.into(), json_text(kept)])).await.map(drop)?)
}

/// Gives the rows that an undo brings back the values that they were kept with.
pub async fn restore(db: &Session, plan: &mut Plan) -> Fallible<()> {
    let Some(action_id) = plan.undoes.filter(|_| plan.records.iter().any(|record| record.restores.is_some())) else {
        return Ok(());
    };
    let gone = || Code::NotUndoable.error("the deleted rows were not kept, or are no longer");
    if !is_usable(db, RIGHTS).await? {
        return Err(gone().into());
    }
    let sql = "SELECT rows::text FROM countersign.deleted_rows WHERE action_id = $1::uuid";
    let text: String = db.rows(sql, &Params::of([action_id.into()])).await?.first().ok_or_else(gone)?.get(0)?;
    let mut kept: Kept = serde_json::from_str(&text).map_err(|error| Code::Internal.error(error))?;
    for row in plan.steps.iter_mut().filter(|step| step.operation == Operation::Insert).flat_map(|step| &mut step.rows)
    {
        if let Some(id) = &plan.records[row.record].restores {
            let earlier_changes = std::mem::replace(&mut row.values, kept.remove(id).ok_or_else(gone)?);
            row.values.extend(earlier_changes);
        }
    }
    Ok(())
}

/// Removes the rows of up to a hundred actions, and says of how many.
pub async fn prune(db: &Session, period: Duration) -> Fallible<u64> {
    if !is_usable(db, RIGHTS).await? {
        return Ok(0);
    }
    let sql = "DELETE FROM countersign.deleted_rows WHERE action_id = ANY (ARRAY(
                   SELECT action_id FROM countersign.deleted_rows WHERE created_at < now() - $1::float8 * interval '1 second' LIMIT 100))";
    Ok(db.execute(sql, &Params::of([period.as_secs().to_string()])).await? as u64)
}
