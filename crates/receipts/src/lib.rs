//! Receipts: one row for each action, committed in the transaction of its write.
//!
//! Each attempt inserts the row before it writes. A second attempt then waits for the first, and
//! either finds its receipt or takes its place. A tombstone is a receipt for a write that never was.

use countersign_types::{Failure, Receipt};
use sqlx::PgConnection;
use sqlx::types::Json;
use sqlx::types::time::OffsetDateTime;
use uuid::Uuid;

/// Creates the `countersign` schema of a target database. Several processes may do so at once.
pub async fn install(connection: &mut PgConnection) -> sqlx::Result<()> {
    // IF NOT EXISTS still asks for the right to create, which a role that only uses the tables lacks.
    if is_installed(connection).await? {
        return Ok(());
    }
    sqlx::raw_sql(include_str!("schema.sql")).execute(connection).await.map(drop)
}

pub async fn is_installed(connection: &mut PgConnection) -> sqlx::Result<bool> {
    sqlx::query_scalar("SELECT to_regclass('countersign.receipts') IS NOT NULL").fetch_one(connection).await
}

/// Takes the action's receipt for this transaction, or returns the one that an earlier attempt committed.
///
/// The transaction must be READ COMMITTED, to see a receipt that was committed while it waited.
pub async fn reserve(transaction: &mut PgConnection, action_id: Uuid) -> sqlx::Result<Option<Receipt>> {
    let insert = sqlx::query("INSERT INTO countersign.receipts (action_id) VALUES ($1) ON CONFLICT DO NOTHING");
    if insert.bind(action_id).execute(&mut *transaction).await?.rows_affected() > 0 {
        return Ok(None);
    }
    let select = sqlx::query_scalar("SELECT receipt FROM countersign.receipts WHERE action_id = $1");
    let Json(receipt) = select.bind(action_id).fetch_one(transaction).await?;
    Ok(Some(receipt))
}

/// Fills in the receipt that this transaction reserved.
pub async fn record(transaction: &mut PgConnection, action_id: Uuid, receipt: &Receipt) -> sqlx::Result<()> {
    let text = serde_json::to_string(receipt).map_err(|error| sqlx::Error::Encode(error.into()))?;
    let update = sqlx::query("UPDATE countersign.receipts SET receipt = $2::json WHERE action_id = $1");
    update.bind(action_id).bind(text).execute(transaction).await.map(drop)
}

/// The action's receipt; if it has none, the tombstone becomes it once the transaction commits.
pub async fn settle(transaction: &mut PgConnection, action_id: Uuid, tombstone: Failure) -> sqlx::Result<Receipt> {
    if let Some(receipt) = reserve(transaction, action_id).await? {
        return Ok(receipt);
    }
    let receipt = Receipt::failed(tombstone);
    record(transaction, action_id, &receipt).await?;
    Ok(receipt)
}

/// Removes up to a thousand receipts from before `cutoff`, except those of `running` actions, and says how many.
pub async fn prune(connection: &mut PgConnection, cutoff: OffsetDateTime, running: &[Uuid]) -> sqlx::Result<u64> {
    // Action ids are UUIDv7, so the lowest are the oldest, and a pass with nothing to do reads little.
    let delete = sqlx::query(
        "DELETE FROM countersign.receipts WHERE created_at < $1 AND action_id = ANY (ARRAY(
             SELECT action_id FROM countersign.receipts WHERE action_id <> ALL ($2) ORDER BY action_id LIMIT 1000))",
    );
    Ok(delete.bind(cutoff).bind(running).execute(connection).await?.rows_affected())
}

pub fn sql_state(error: &sqlx::Error) -> Option<String> {
    Some(error.as_database_error()?.code()?.into_owned())
}

/// Whether trying again may work: a lost connection, a deadlock, a time-out, a server that is starting or full.
pub fn is_transient(error: &sqlx::Error) -> bool {
    use sqlx::Error::{BeginFailed, Io, PoolTimedOut, Protocol, Tls};
    match sql_state(error) {
        Some(state) => ["08", "25P03", "40", "53", "55P03", "57", "58"].iter().any(|class| state.starts_with(class)),
        None => matches!(error, Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | BeginFailed),
    }
}
