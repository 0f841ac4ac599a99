//! Confirm looks again at everything that staging looked at.

use countersign_e2e::*;
use countersign_types::{Code, Status};
use serde_json::json;

#[tokio::test]
async fn a_configuration_that_changed_since_staging_refuses_the_confirm() {
    let mut gate = Setup::default()
        .sql("CREATE TABLE archive (LIKE products INCLUDING ALL); INSERT INTO archive TABLE products")
        .start()
        .await;
    let id = gate.stage("update", set_price(1, 20)).await.id;
    let staged_under = gate.setup.clone();
    let with = || staged_under.clone();

    for (setup, code) in [
        (with().replace("assistant", "renamed"), Code::AgentUnknown),
        (with().set("agents.assistant", "required_features = ['agents.use']"), Code::AgentFeaturesDenied),
        (with().set("tools.update", "required_features = ['catalog.edit']"), Code::ToolFeaturesDenied),
        (with().replace(r#""update", "delete""#, r#""delete""#), Code::ToolNotWhitelisted),
        (with().replace(r#"mutation_policy = "confirm-required""#, ""), Code::ReadOnlyAgent),
        (with().replace(r#"["name", "price", "details"]"#, r#"["name"]"#), Code::SchemaDrift),
        (with().replace(r#"table = "products""#, r#"table = "archive""#), Code::SchemaDrift),
    ] {
        gate.reconfigure(setup).await;
        refused(gate.person().confirm(id).await, code);
    }
    assert_eq!(gate.writes().await, [0; 0]);

    gate.reconfigure(with().set("tools.update", "required_features = ['catalog.edit']")).await;
    let editor = gate.client(Who::person("requester", &["ai_assistant.view", "catalog.*"]));
    assert_eq!(editor.confirm(id).await.unwrap().pending_action.status, Status::Confirmed);
}

#[tokio::test]
async fn a_table_that_changed_since_staging_refuses_the_confirm() {
    let gate = Cluster::start().await;
    gate.run("create", json!({"values": {"name": "fills the services' caches"}})).await;
    let insert = gate.stage("create", json!({"values": {"name": "new", "price": 1.25}})).await;
    gate.edit("ALTER TABLE products ALTER price TYPE numeric(10, 1)").await;
    let rounded = gate.person().confirm(insert.id).await.unwrap().pending_action;
    assert!(rounded.failure().unwrap().is(Code::DiffMismatch), "{rounded:?}");

    let update = gate.stage("update", set_price(1, 20)).await;
    gate.edit("ALTER TABLE products DROP price").await;
    refused(gate.person().confirm(update.id).await, Code::SchemaDrift);
    assert_eq!(gate.writes().await, [10000]);
}
