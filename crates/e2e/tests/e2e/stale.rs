//! A record that changed since the preview is not written.

use countersign_e2e::*;
use countersign_types::{Code, FailedRecord, Status};
use serde_json::json;

#[tokio::test]
async fn of_three_records_the_changed_one_is_left_alone() {
    let gate = Cluster::start().await;
    let action = gate.stage("update", json!({"records": [set_price(1, 20), set_price(2, 20), set_price(3, 20)]})).await;
    gate.edit("UPDATE products SET name = 'renamed' WHERE id = 3").await;

    let outcome = gate.person().confirm(action.id).await.unwrap();
    assert!(outcome.ok && outcome.model_message.contains("3 (stale_version)"), "{outcome:?}");
    assert_eq!(outcome.pending_action.failed_records, [FailedRecord::stale("3")]);
    assert_eq!((gate.writes().await, gate.price(3).await), (vec![1, 2], "10.00".into()));
    assert_eq!(gate.events().await[0].payload["failedRecords"][0]["recordId"], "3");
}

#[tokio::test]
async fn a_change_between_the_recheck_and_the_write_survives() {
    let gate = Cluster::start().await;
    let (action, person) = (gate.stage("update", set_price(1, 20)).await, gate.person());
    let uncommitted = Held::new(&gate.shop, "UPDATE products SET price = 99 WHERE id = 1").await;
    let commit_once_it_waits = async {
        gate.blocked("FOR UPDATE OF t").await;
        uncommitted.release().await;
    };
    let outcome = tokio::join!(person.confirm(action.id), commit_once_it_waits).0.unwrap();

    assert!(!outcome.ok && outcome.pending_action.failure().unwrap().is(Code::StaleVersion), "{outcome:?}");
    assert_eq!(gate.price(1).await, "99.00");
    assert_eq!(gate.subjects().await, ["ai.action.failed"]);
}

#[tokio::test]
async fn a_changed_or_deleted_record_refuses_the_confirm_and_leaves_it_pending() {
    let gate = Cluster::start().await;
    let (changed, deleted) =
        (gate.stage("delete", json!({"id": 1})).await, gate.stage("update", set_price(2, 20)).await);
    gate.edit("UPDATE products SET price = 11 WHERE id = 1; DELETE FROM products WHERE id = 2").await;

    for action in [changed, deleted] {
        refused(gate.person().confirm(action.id).await, Code::StaleVersion);
        assert_eq!(gate.person().get(action.id).await.unwrap().status, Status::Pending);
        assert_eq!(gate.steps(action.id).await, ["staged", "refused"]);
    }
    assert_eq!(gate.writes().await, [0; 0]);
}

#[tokio::test]
async fn version_columns_ignore_other_columns_but_never_the_changed_field() {
    let gate = Setup::default().set("tools.update", "version_columns = ['name']").start().await;
    let (unrelated, same_field) =
        (gate.stage("update", set_price(1, 20)).await, gate.stage("update", set_price(2, 20)).await);
    gate.edit("UPDATE products SET details = '1' WHERE id = 1; UPDATE products SET price = 11 WHERE id = 2").await;

    assert!(gate.person().confirm(unrelated.id).await.unwrap().ok);
    refused(gate.person().confirm(same_field.id).await, Code::StaleVersion);
    assert_eq!(gate.stage("update", set_price(2, 20)).await.field_diff[0].before, "11.00");
    assert_eq!((gate.writes().await, gate.price(2).await), (vec![1], "11.00".into()));
}

#[tokio::test]
async fn a_record_that_needed_no_change_is_looked_at_again_on_a_repeat() {
    let gate = Cluster::start().await;
    let input = json!({"records": [set_price(1, 10), set_price(2, 20)]});
    let first = gate.run("update", input.clone()).await;
    assert_eq!((first.records.len(), gate.stage("update", input.clone()).await.id), (1, first.id));
    gate.edit("UPDATE products SET price = 5 WHERE id = 1").await;
    assert_eq!(gate.stage("update", input).await.target_record_id.unwrap(), "1");
}

#[tokio::test]
async fn no_session_setting_changes_a_version() {
    let columns = "ALTER TABLE products ADD at timestamptz DEFAULT now(), ADD span interval DEFAULT '1 day 2 hours', \
                   ADD ratio float8 DEFAULT 0.1::float8 + 0.2, ADD bytes bytea DEFAULT 'ab'";
    let mut gate = Setup::default().sql(columns).start().await;
    let action = gate.stage("update", set_price(1, 20)).await;
    for setting in [
        "TimeZone = 'Asia/Tokyo'",
        "DateStyle = 'German'",
        "IntervalStyle = 'iso_8601'",
        "extra_float_digits = -3",
        "bytea_output = 'escape'",
    ] {
        gate.edit(&format!("ALTER DATABASE shop SET {setting}")).await;
    }
    gate.reconfigure(gate.setup.clone()).await;
    assert!(gate.person().confirm(action.id).await.unwrap().ok);
}
