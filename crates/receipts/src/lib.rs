//! Receipts: one row for each action, committed in the transaction of its write.
//!
//! Each attempt inserts the row before it writes. A second attempt then waits for the first, and
//! either finds its receipt or takes its place. A tombstone is a receipt for a write that never was.

use countersign_types::{Failure, Receipt};
use sqlx::PgConnection;
use uuid::Uuid;

/// The statements themselves, for a caller with another driver. `$1` is the action's id.
pub mod sql {
    pub const INSTALL: &str = include_str!("install.sql");
    pub const RESERVE: &str =
        "INSERT INTO countersign.receipts (action_id) VALUES ($1::uuid) ON CONFLICT DO NOTHING RETURNING true";
    pub const READ: &str = "SELECT receipt::text FROM countersign.receipts WHERE action_id = $1::uuid";
    pub const RECORD: &str = "UPDATE countersign.receipts SET receipt = $2::json WHERE action_id = $1::uuid";
}

/// Creates the `countersign` schema of a target database. Several processes may do so at once.
pub async fn install(connection: &mut PgConnection) -> sqlx::Result<()> {
    sqlx::raw_sql(sql::INSTALL).execute(connection).await.map(drop)
}

/// Takes the action's receipt for this transaction, or returns the one that an earlier attempt committed.
///
/// The transaction must be READ COMMITTED, to see a receipt that was committed while it waited.
pub async fn reserve(transaction: &mut PgConnection, action_id: Uuid) -> sqlx::Result<Option<Receipt>> {
    if sqlx::query(sql::RESERVE).bind(action_id).execute(&mut *transaction).await?.rows_affected() > 0 {
        return Ok(None);
    }
    let text: String = sqlx::query_scalar(sql::READ).bind(action_id).fetch_one(transaction).await?;
    serde_json::from_str(&text).map_err(sqlx::Error::decode)
}

/// Fills in the receipt that this transaction reserved.
pub async fn record(transaction: &mut PgConnection, action_id: Uuid, receipt: &Receipt) -> sqlx::Result<()> {
    let text = serde_json::to_string(receipt).map_err(|error| sqlx::Error::Encode(error.into()))?;
    sqlx::query(sql::RECORD).bind(action_id).bind(text).execute(transaction).await.map(drop)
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

pub fn sql_state(error: &sqlx::Error) -> Option<String> {
    Some(error.as_database_error()?.code()?.into_owned())
}

/// Whether trying again may work: a lost connection, a deadlock, a time-out, a server that is starting or full.
pub fn is_transient_state(state: &str) -> bool {
    ["08", "25P03", "40", "53", "55P03", "57", "58"].iter().any(|class| state.starts_with(class))
}

pub fn is_transient(error: &sqlx::Error) -> bool {
    use sqlx::Error::{BeginFailed, Io, PoolTimedOut, Protocol, Tls};
    match sql_state(error) {
        Some(state) => is_transient_state(&state),
        None => matches!(error, Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | BeginFailed),
    }
}
