//! A domain module in which agents build tables: its tools change schema as well as data.
//!
//! Needs `WORKSPACE_DATABASE_URL`, `WORKSPACE_SECRET`, and an address in `WORKSPACE_LISTEN`.
//! With `--without-receipts` it shows what becomes of a module that keeps none.

mod fields;
mod rows;
mod tables;

use std::env;

use anyhow::{Context, anyhow};
use countersign_client::module::Module;
use countersign_client::types::{
    FieldDiff, IntentKind, Preview, Receipt, RecordChange, RecordVersion, ToolDescription,
};
use serde_json::{Value, json};
use sqlx::PgPool;
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let variable = |name: &'static str| env::var(name).context(name);
    let pool = PgPool::connect(&variable("WORKSPACE_DATABASE_URL")?).await?;
    if sqlx::query_scalar("SELECT to_regnamespace('workspace') IS NULL").fetch_one(&pool).await? {
        sqlx::raw_sql(include_str!("schema.sql")).execute(&pool).await?;
    }

    let mut module = Module::new(pool, variable("WORKSPACE_SECRET")?)
        .read_tool("workspace.list_tables", tables::ListTables)
        .write_tool("workspace.create_table", tables::CreateTable)
        .write_tool("workspace.add_field", fields::AddField)
        .write_tool("workspace.drop_field", fields::DropField)
        .write_tool("workspace.add_row", rows::AddRow);
    if let Ok(secret) = env::var("WORKSPACE_READ_SECRET") {
        module = module.read_secret(secret);
    }
    if env::args().any(|argument| argument == "--without-receipts") {
        module = module.without_receipts();
    }
    module.serve(TcpListener::bind(variable("WORKSPACE_LISTEN")?).await?).await.map_err(|error| anyhow!(error))
}

/// A tool whose input has exactly these properties.
fn description(intent: IntentKind, text: &str, properties: Value) -> ToolDescription {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|properties| properties.keys()).collect();
    let input_schema =
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    ToolDescription { description: text.into(), input_schema, intent, ..Default::default() }
}

/// The preview of one record that doesn't exist yet.
fn creation(entity_type: &str, label: &str, field_diff: Vec<FieldDiff>) -> Preview {
    let record = RecordChange {
        record_id: "new".into(),
        entity_type: entity_type.into(),
        label: label.into(),
        field_diff,
        ..Default::default()
    };
    Preview { records: vec![record], ..Default::default() }
}

fn written(id: i64, output: Value) -> Receipt {
    Receipt { written: vec![RecordVersion { record_id: id.to_string(), version: None }], output, ..Default::default() }
}
