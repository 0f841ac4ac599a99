//! Actions and people for the unit tests.

use countersign_types::ApprovalRule;
use serde_json::json;
use uuid::Uuid;

use crate::action::{Proposal, StoredAction};
use crate::caller::{Features, Person};
use crate::config::{Config, Source};

/// A pending update by the user "requester", as the store has it.
pub fn action(record_ids: &[&str]) -> StoredAction {
    let records: Vec<_> = record_ids.iter().map(|id| json!({"recordId": id, "recordVersion": "v1"})).collect();
    let row = format!(
        r#"{{"id": "{}", "tenant_id": "acme", "created_by_user_id": "requester", "agent_id": "assistant", "tool_name": "update",
            "tier": "write", "write_gate": "per-write", "queue_mode": "inline", "intent": {{"kind": "update", "label": ""}},
            "normalized_input": {{}}, "records": {}, "input_notes": [], "record_groups": [], "server_defaults": {{}}, "metadata": {{}}, "target_fingerprint": "",
            "runs_in_runtime": false, "skips_records": true, "undoable": true, "idempotency_key": "", "generation": 0,
            "batch_position": 0, "approved_by_name": true, "bindings": [], "revised_by_user_ids": [], "status": "pending",
            "approvals": [], "left_out": {{}}, "failed_records": [], "written_versions": [], "keeps_receipts": false, "attempts": 0, "offered": false,
            "created_at": "2030-01-01T00:00:00Z", "expires_at": "2030-01-01T00:15:00Z", "resolved_at": null}}"#,
        Uuid::now_v7(),
        json!(records),
    );
    serde_json::from_str(&row).unwrap()
}

pub fn proposal(actions: Vec<StoredAction>) -> Proposal {
    let read_at = actions[0].created_at;
    Proposal::new(actions, read_at).unwrap()
}

pub fn person(user_id: &str, features: &[&str]) -> Person {
    let features = Features(features.iter().map(|feature| (*feature).into()).collect());
    Person { tenant_id: "acme".into(), organization_id: None, user_id: user_id.into(), features }
}

pub fn rule(feature: &str, count: u32, allow_self_approval: bool) -> ApprovalRule {
    ApprovalRule { features: vec![feature.into()], count, allow_self_approval }
}

/// With these lines in the tool's section.
pub fn config(lines: &str) -> Config {
    let text = format!(
        "[providers.own]\nkind = 'runtime'\n[agents.assistant]\ntools = ['update']\n\
         [tools.update]\nprovider = 'own'\ntier = 'write'\n{lines}"
    );
    Config::parse(&Source { file_name: "gate.toml".into(), text }).unwrap()
}
