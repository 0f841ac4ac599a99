//! The SQL tools. An agent's SQL is only ever read: a change becomes planned rows, and the writer gets those.

mod change;
mod check;
mod describe;
mod functions;
mod rows;
mod view;

use std::sync::Arc;

pub use change::plan;
use countersign_connect::Session;
use countersign_domain::caller::{Features, Requester};
use countersign_domain::config::SqlOperation;
use countersign_types::{Code, IntentKind, Result, ToolDescription};
pub use describe::describe;
pub use functions::Functions;
use serde_json::{Value, json};

pub use self::check::Script;
use self::check::{Body, MAX_BYTES, Request};
use self::rows::{Cut, Rows, Size};
use super::definition::Usage;
use super::table::{Overlays, Scoped};
use super::tool::object;
use super::{Definition, Fallible, Fault};

pub fn description(operation: SqlOperation, max_records: usize) -> ToolDescription {
    let sql = |what: &str| json!({"type": "string", "description": format!("{what} At most {} KiB.", MAX_BYTES >> 10)});
    let params = json!({"type": "array", "description": "Values for $1, $2 and so on."});
    let (description, properties) = match operation {
        SqlOperation::Describe => (
            "Lists the database's tables. With tables, it gives their columns, types, keys and checks, and what may be written. Call it before you write SQL.".into(),
            json!({"tables": {"type": "array", "items": {"type": "string"}, "description": "Leave it out to get the names."}}),
        ),
        SqlOperation::Query => (
            format!("Runs one Postgres SELECT, and gives up to {max_records} rows. Join, filter and aggregate in SQL rather than reading many rows."),
            json!({"sql": sql("One SELECT."), "params": params}),
        ),
        SqlOperation::Change => (
            format!(
                "Changes up to {max_records} rows with Postgres SQL, once a person approves the rows that it would change. All its statements \
                 take effect together or not at all, so put a whole job in one call. To point at a new row, use \
                 WITH new AS (INSERT ... RETURNING id) INSERT ... SELECT id FROM new."
            ),
            json!({
                "sql": sql("One or more of INSERT, UPDATE and DELETE, with semicolons between."),
                "params": params,
                "reason": {"type": "string", "maxLength": 2000, "description": "Why, in a sentence, for the person who approves."},
            }),
        ),
    };
    let required = (operation != SqlOperation::Describe).then(|| "sql".to_owned());
    let input_schema = object(properties, &required);
    // A plan has the revision of each of its own tables.
    ToolDescription {
        description,
        input_schema,
        intent: IntentKind::Update,
        keeps_receipts: true,
        skips_records: true,
        revision: "sql".into(),
    }
}

/// `input` has passed the schema.
pub async fn check(
    definition: &Arc<Definition>,
    requester: &Requester,
    features: &Features,
    input: &Value,
) -> Result<Script> {
    check::check(Request {
        definition: definition.clone(),
        tenant_id: requester.tenant_id.clone(),
        features: features.clone(),
        sql: input["sql"].as_str().unwrap_or_default().into(),
        params: input["params"].as_array().cloned().unwrap_or_default(),
        is_change: definition.usage == Usage::Sql(SqlOperation::Change),
    })
    .await
}

pub async fn query(
    db: &Session,
    tables: &[Scoped<'_>],
    script: &Script,
    max_rows: usize,
    max_bytes: usize,
) -> Fallible<Value> {
    let Some(Body::Query(sql)) =
        script.statements.iter().flat_map(|statement| &statement.parts).map(|part| &part.body).next()
    else {
        return Err(Code::Internal.error("the script has no query").into());
    };
    let mut params = tables[0].params();
    let sql = script
        .fill(sql, |mention| view::of(tables[mention.table], &mention.conditions, &Overlays::default(), &mut params));
    // The rest of the room is for the columns' names, and for what documents grow by.
    let (rows, cut) = Rows::read(db, &sql, &params, Size { rows: max_rows, bytes: max_bytes / 8 * 7 }).await?;
    let note = match cut {
        Some(Cut::Bytes) if rows.rows.is_empty() => return Err(rows::too_large(max_bytes).into()),
        Some(Cut::Bytes) => format!(
            "The result is too large, so it was stopped after {} rows. Select fewer or shorter columns.",
            rows.rows.len()
        ),
        Some(Cut::Rows) => format!(
            "The result has more than {max_rows} rows, so it was stopped there. Filter or aggregate, or page with ORDER BY and OFFSET."
        ),
        None => return Ok(json!({"columns": rows.names(), "rows": rows.shown(), "truncated": false})),
    };
    Ok(json!({"columns": rows.names(), "rows": rows.shown(), "truncated": true, "note": note}))
}

/// Puts what Postgres says of an agent's SQL as a mistake in that SQL. The detail is left out, as it quotes whole rows.
pub fn blame(fault: Fault) -> Fault {
    let Fault::Sql(error) = &fault else { return fault };
    let code = match error {
        _ if error.is("54") || error.is("53200") || error.is("53400") => Code::LimitExceeded,
        _ if error.is_transient() => return fault,
        _ if error.is("23") => Code::ConstraintViolation,
        _ if error.is("42501") => Code::Forbidden,
        _ if error.is("25006") => Code::SqlNotAllowed,
        _ => Code::InvalidInput,
    };
    let hint = error.refusal().and_then(|refusal| refusal.hint()).filter(|_| error.is("42") && !error.is("42501"));
    code.error(check::as_written(&format!("{error}{}", hint.map(|hint| format!(". {hint}")).unwrap_or_default())))
        .into()
}
