//! The `postgres` provider, on tables as people really have them.

mod foreign_keys;
mod inputs;
mod scope;
mod sessions;
mod triggers;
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
