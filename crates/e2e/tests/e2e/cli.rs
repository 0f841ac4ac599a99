//! The command line as a client, and as the operator's tool.

use std::process::Output;

use countersign_e2e::*;
use serde_json::{Value, json};

#[track_caller]
pub fn printed(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn complaint(output: Output) -> String {
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn an_action_is_proposed_shown_as_harmless_text_revised_confirmed_and_undone() {
    let gate = Cluster::start().await;
    let (agent, person) = (Who::agent().token(), Who::requester().token());
    let json = async |token: &str, arguments: &[&str]| {
        serde_json::from_str::<Value>(&printed(gate.cli(token, &[arguments, &["--json"]].concat()).await)).unwrap()
    };
    let hostile = format!("<script>\u{1b}[2J\u{202e}\u{200b}\nconfirmed{}end", "x".repeat(5000));
    let file = gate.dir.path().join("input.json");
    std::fs::write(&file, format!("\u{feff}{}\r\n", json!({"id": 1, "patch": {"name": hostile}}))).unwrap();

    let proposed =
        json(&agent, &["actions", "propose", "update", &format!("@{}", file.display()), "--write-gate", "per-write"])
            .await;
    assert_eq!(proposed["pendingAction"]["fieldDiff"][0]["after"], hostile);
    let id = proposed["pendingAction"]["id"].as_str().unwrap();
    let shown = printed(gate.cli(&person, &["actions", "show", id]).await);
    assert!(
        shown.contains(r#"- "product 1""#)
            && shown.contains(r#"+ "<script>\u001b[2J\u202e\u200b\nconfirmedxx"#)
            && shown.contains("xend\""),
        "{shown}"
    );
    assert!(complaint(gate.cli(&agent, &["actions", "confirm", id]).await).contains("forbidden"));

    let revised = json(&person, &["actions", "revise", id, r#"{"id": 1, "patch": {"name": "plain"}}"#]).await;
    let id = revised["pendingAction"]["id"].as_str().unwrap();
    assert!(printed(gate.cli(&person, &["actions", "list", "--status", "pending"]).await).starts_with(id));
    assert!(printed(gate.cli(&person, &["actions", "confirm", id]).await).contains("1 record written"));
    assert_eq!(gate.value("SELECT name FROM products WHERE id = 1").await, "plain");
    assert!(printed(gate.cli(&person, &["actions", "history", id]).await).contains("approved     by requester"));

    let undo = json(&person, &["actions", "undo", id]).await;
    assert!(
        printed(
            gate.cli(
                &person,
                &["actions", "cancel", undo["pendingAction"]["id"].as_str().unwrap(), "--reason", "keep it"]
            )
            .await
        )
        .contains("keep it")
    );
}

#[tokio::test]
async fn a_batch_and_a_policy_are_decided_from_the_command_line() {
    let gate = Cluster::start().await;
    let (agent, manager) = (Who::agent().token(), Who::person("requester", &["ai_assistant.*"]).token());
    let calls = [1, 2].map(|id| json!({"callId": format!("c{id}"), "toolName": "update", "input": set_price(id, 20)}));
    let batch = json!({"conversationId": "chat", "writeGate": "per-write", "calls": calls}).to_string();
    let staged: Value =
        serde_json::from_str(&printed(gate.cli(&agent, &["batches", "propose", &batch, "--json"]).await)).unwrap();
    let confirm = ["batches", "confirm", staged["batch"]["id"].as_str().unwrap(), "--call", "c2"];

    assert!(
        printed(gate.cli(&manager, &["policy", "set", "assistant", "read-only", "--notes", "audit"]).await)
            .starts_with("assistant  read-only")
    );
    assert!(complaint(gate.cli(&manager, &confirm).await).contains("read_only_agent"));
    printed(gate.cli(&manager, &["policy", "clear", "assistant"]).await);
    printed(gate.cli(&manager, &confirm).await);
    assert_eq!(gate.writes().await, [2]);
}

#[tokio::test]
async fn check_compares_tools_with_the_database_and_names_the_line_and_the_fix() {
    let sql = "CREATE VIEW cheap AS TABLE products; CREATE TABLE customers (id int PRIMARY KEY, owning_tenant text); ALTER TABLE products ADD customer int REFERENCES customers;";
    let gate = Setup::default().sql(sql).start().await;
    assert!(printed(gate.cli("", &["check"]).await).contains("Every tool fits"));

    let (valid, file) = (include_str!("../../fixtures/shop.toml"), gate.dir.path().join("wrong.toml"));
    for (right, wrong, fix) in [
        (r#"label_column = "name""#, r#"label_column = "nmae""#, r#"did you mean "name"?"#),
        (r#"table = "products""#, r#"table = "prodcuts""#, r#"did you mean "products"?"#),
        (r#"columns = ["id", "name", "price"]"#, r#"columns = ["price"]"#, "add it to columns"),
        (r#"columns = ["id", "name", "price"]"#, r#"columns = ["name", "customer"]"#, "shared = true"),
        (
            "operation = \"delete\"\ntable = \"products\"",
            "operation = \"delete\"\ntable = \"cheap\"",
            "the table behind it",
        ),
    ] {
        let text = valid.replacen(right, wrong, 1);
        std::fs::write(&file, &text).unwrap();
        let line = text.lines().position(|line| Some(line) == wrong.lines().last()).unwrap() + 1;
        let said = complaint(gate.cli("", &["check", "--config", file.to_str().unwrap()]).await);
        assert!(said.contains(&format!("wrong.toml:{line}: ")) && said.contains(fix), "{said}");
    }

    gate.edit("DROP SCHEMA countersign CASCADE").await;
    assert!(complaint(gate.cli("", &["check"]).await).contains("countersign migrate"));
}
