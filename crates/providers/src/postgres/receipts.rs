//! The receipts table in a user's database.

use countersign_connect::{Params, Session, identifier};
use countersign_domain::ids::ActionId;
use countersign_receipts::sql;
use countersign_store::json_text;
use countersign_types::{Code, Receipt};
use time::OffsetDateTime;
use uuid::Uuid;

use super::{Fallible, deleted_rows};

const INSTALL: &str = "run `countersign migrate`. If the role may not create a schema, have an administrator run \
                       what `countersign migrate --print-receipts-sql` prints";

/// See [`countersign_receipts::reserve`].
pub async fn reserve(db: &Session, action_id: ActionId) -> Fallible<Option<Receipt>> {
    let id = Params::of([action_id.to_string()]);
    if !db.rows(sql::RESERVE, &id).await?.is_empty() {
        return Ok(None);
    }
    let text: String = db.row(sql::READ, &id).await?.get(0)?;
    Ok(serde_json::from_str(&text).map_err(|error| Code::ProviderUnavailable.error(error))?)
}

pub async fn record(db: &Session, action_id: ActionId, receipt: &Receipt) -> Fallible<()> {
    Ok(db.rows(sql::RECORD, &Params::of([action_id.to_string(), json_text(receipt)])).await.map(drop)?)
}

/// For a transaction that has written, and that is rolled back unless this succeeds: an action that has a receipt
/// already, or is getting one, makes it fail.
pub async fn insert_all(db: &Session, receipts: &[(ActionId, Receipt)]) -> Fallible<()> {
    let sql = "INSERT INTO countersign.receipts (action_id, receipt)
               SELECT (pair ->> 0)::uuid, pair -> 1 FROM json_array_elements($1::json) AS pair";
    Ok(db.execute(sql, &Params::of([json_text(&receipts)])).await.map(drop)?)
}

/// Removes up to a thousand receipts from before `cutoff`, except those of `running` actions, and says how many.
pub async fn prune(db: &Session, cutoff: OffsetDateTime, running: &[Uuid]) -> Fallible<u64> {
    // Action ids are UUIDv7, so the lowest are the oldest, and a pass with nothing to do reads little.
    let sql = "DELETE FROM countersign.receipts WHERE created_at < to_timestamp($1::int8) AND action_id = ANY (ARRAY(
                   SELECT action_id FROM countersign.receipts WHERE action_id <> ALL ($2::uuid[]) ORDER BY action_id LIMIT 1000))
               RETURNING true";
    let running: Vec<_> = running.iter().map(Uuid::to_string).collect();
    let params = Params::of([cutoff.unix_timestamp().to_string(), format!("{{{}}}", running.join(","))]);
    Ok(db.rows(sql, &params).await?.len() as u64)
}

pub async fn install(db: &Session) -> Fallible<()> {
    match db.run(&[sql::INSTALL, deleted_rows::INSTALL].concat()).await {
        Err(error) if error.is("42501") => Err(Code::ProviderError.error(format_args!("{error}; {INSTALL}")).into()),
        installed => Ok(installed?),
    }
}

/// What an administrator runs in place of [`install`], for this session's role.
pub async fn script(db: &Session) -> Fallible<String> {
    let row = db.row("SELECT current_user::text, quote_ident(current_database())", &Params::default()).await?;
    let (role, database) = (identifier(&row.get::<String>(0)?), row.get::<String>(1)?.escape_debug().to_string());
    Ok(format!(
        "-- In the database {database}:\n{}{}\nGRANT USAGE ON SCHEMA countersign TO {role};\n\
         GRANT SELECT, INSERT, UPDATE (receipt), DELETE ON countersign.receipts TO {role};\n\
         GRANT SELECT, INSERT, DELETE ON countersign.deleted_rows TO {role};\n",
        sql::INSTALL,
        deleted_rows::INSTALL
    ))
}

/// Why this session couldn't commit a receipt, and what to do about it.
pub async fn obstacle(db: &Session, prunes: bool) -> Fallible<Option<(String, &'static str)>> {
    let sql = "
        SELECT pg_is_in_recovery(), current_setting('default_transaction_read_only')::bool, (
            SELECT concat_ws(', ',
                CASE WHEN NOT has_schema_privilege(n.oid, 'USAGE') THEN 'USAGE on its schema' END,
                CASE WHEN NOT has_column_privilege(c.oid, 'receipt', 'SELECT') THEN 'SELECT' END,
                CASE WHEN NOT has_column_privilege(c.oid, 'action_id', 'INSERT') THEN 'INSERT' END,
                CASE WHEN NOT has_column_privilege(c.oid, 'receipt', 'UPDATE') THEN 'UPDATE' END,
                CASE WHEN $1::bool AND NOT has_table_privilege(c.oid, 'DELETE') THEN 'DELETE' END)
            FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
            WHERE n.nspname = 'countersign' AND c.relname = 'receipts')";
    let row = db.row(sql, &Params::of([prunes.to_string()])).await?;
    Ok(match (row.get(0)?, row.get(1)?, row.text(2)?) {
        (true, ..) => Some((
            "is a standby, which can't be written".into(),
            "point url_env at the primary, or add target_session_attrs=read-write to a URL with several hosts",
        )),
        (_, true, _) => Some(("is read-only for this role".into(), "turn default_transaction_read_only off for it")),
        (.., None) => Some(("has no receipts table".into(), INSTALL)),
        (.., Some("")) => None,
        (.., Some(missing)) => Some((
            format!("denies the writing role rights on countersign.receipts: {missing}"),
            "have an administrator run what `countersign migrate --print-receipts-sql` prints",
        )),
    })
}
