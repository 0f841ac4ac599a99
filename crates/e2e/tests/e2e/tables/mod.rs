//! The `postgres` provider, on tables as people really have them.

mod changes;
mod foreign_keys;
mod inputs;
mod queries;
mod scope;
mod sessions;
mod triggers;
mod undo;
mod values;

use countersign_e2e::*;
use countersign_types::{Action, Code, Status};
use serde_json::{Value, json};

/// Declares select, insert, update and delete under `name`.
fn crud(setup: Setup, name: &str, body: &str) -> Setup {
    ["select", "insert", "update", "delete"]
        .iter()
        .fold(setup, |setup, operation| setup.table_tool(&format!("{name}.{operation}"), body))
}

fn afters(action: &Action) -> Value {
    action.field_diff.iter().map(|diff| (diff.field.clone(), diff.after.clone())).collect()
}

fn failures(action: &Action) -> Vec<(&str, &str)> {
    action.failed_records.iter().map(|record| (record.record_id.as_str(), record.error.code.as_str())).collect()
}

/// The body of a tool on a table that is all the test tenant's.
fn on(table: &str, columns: &str) -> String {
    format!("table = '{table}'\ntenant = 'acme'\ncolumns = {:?}", columns.split(' ').collect::<Vec<_>>())
}

async fn refusal(gate: &Cluster, tool: &str, input: Value, code: Code) -> countersign_types::Error {
    refused(gate.agent().prepare(request(tool, input)).await, code)
}

/// Customers, their orders and those orders' lines, open to SQL.
pub fn sales() -> Setup {
    Setup::default()
        .sql(include_str!("../../../fixtures/sales.sql"))
        .toml(include_str!("../../../fixtures/sales.toml"))
        .sql_tools()
}

fn sql(text: &str) -> Value {
    json!({"sql": text})
}

fn summaries(action: &Action) -> Vec<&str> {
    action.record_groups.iter().map(|group| group.summary.as_str()).collect()
}

/// Every row of the sales tables, less what triggers set.
async fn contents(gate: &Cluster) -> String {
    let rows = |table| format!("SELECT to_jsonb(t) - 'updated_at' AS row FROM {table} t");
    gate.value(&format!(
        "SELECT jsonb_agg(row ORDER BY row) FROM ({}) t",
        ["customers", "orders", "lines"].map(rows).join(" UNION ALL ")
    ))
    .await
}
