//! A store that is read-only or doesn't answer, and a gate that is down.

use std::time::Duration;

use countersign_client::{Client, Confirm};
use countersign_e2e::*;
use countersign_types::{Code, Report, Status};
use serde_json::json;

use crate::runtime::claimed;

/// Sessions that are open keep what they had, as those on a standby do when another server is promoted.
async fn set_read_only(gate: &Cluster, is_read_only: bool) {
    gate.edit(&format!("ALTER DATABASE postgres SET default_transaction_read_only = {is_read_only}")).await;
}

#[tokio::test]
async fn a_result_outlasts_a_store_that_is_read_only_for_longer_than_the_lease() {
    let gate = Setup::default().toml("[timing]\nlease_seconds = 4").start().await;
    let (id, held) = (gate.stage("update", set_price(1, 20)).await.id, gate.hold_write(1).await);
    gate.person().confirm_with(id, Confirm { wait: Some(Duration::ZERO), ..Confirm::default() }).await.unwrap();
    gate.blocked("UPDATE ONLY").await;
    let payment = claimed(&gate, json!({"amount": 1})).await;

    set_read_only(&gate, true).await;
    let of_gate = "datname = 'postgres' AND application_name <> 'by hand'";
    gate.value(&format!("SELECT count(pg_terminate_backend(pid, 30000)) FROM pg_stat_activity WHERE {of_gate}")).await;
    held.release().await;
    let lapsed = "SELECT bool_and(lease_expires_at < now()) FROM ai_pending_actions";
    eventually("the leases lapse", || async { gate.stored(lapsed).await == "true" }).await;
    let body = json!({"claimId": "claim", "output": 1});
    assert_eq!(gate.api(&Who::agent(), &format!("POST /api/ai/actions/{payment}/report"), body).await.0, 503);

    set_read_only(&gate, false).await;
    assert!(gate.agent().report(payment, "claim", Report::Output(json!(1).into())).await.unwrap().ok);
    assert_eq!(gate.agent().wait(id).await.unwrap().pending_action.status, Status::Confirmed);
    assert_eq!(gate.steps(id).await, ["staged", "approved", "started", "confirmed"]);
}

#[tokio::test]
async fn a_store_that_does_not_answer_is_unavailable() {
    let gate = Cluster::start().await;
    let (id, person) = (gate.stage("update", set_price(1, 20)).await.id, gate.person());
    let held = Held::new(&gate.store, "LOCK ai_pending_actions").await;
    let (got, listed) = tokio::join!(person.get(id), person.list(Default::default()));
    refused(got, Code::Unavailable);
    refused(listed, Code::Unavailable);
    held.release().await;
    assert!(person.confirm(id).await.unwrap().ok);
}

#[tokio::test]
async fn a_renewal_that_hangs_does_not_cost_the_lease() {
    let gate = Setup::default().toml("[timing]\nlease_seconds = 4").start().await;
    let first_hangs = "CREATE SEQUENCE renewals;
        CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF current_query() LIKE '%past_deadline%' THEN
                PERFORM pg_advisory_xact_lock(nextval('renewals')::int, 0);
            END IF;
            RETURN NULL;
        END $$;
        CREATE TRIGGER hang BEFORE UPDATE ON ai_pending_actions EXECUTE FUNCTION hang()";
    Held::new(&gate.store, first_hangs).await.release().await;
    let _hung = Held::new(&gate.store, "SELECT pg_advisory_xact_lock(1, 0)").await;
    let (id, held) = (gate.stage("update", set_price(1, 20)).await.id, gate.hold_write(1).await);
    gate.person().confirm_with(id, Confirm { wait: Some(Duration::ZERO), ..Confirm::default() }).await.unwrap();

    let outlasted_a_lease = "SELECT last_value > 5 FROM renewals";
    eventually("later renewals are sent", || async { gate.stored(outlasted_a_lease).await == "true" }).await;
    held.release().await;
    assert!(gate.agent().wait(id).await.unwrap().ok);
    assert!(!gate.steps(id).await.contains(&"recovered".into()));
}

#[tokio::test]
async fn a_runtimes_result_outlasts_a_gate_that_is_down_for_longer_than_the_lease() {
    let mut gate = Setup::default().toml("[timing]\nlease_seconds = 60").start().await;
    let payment = claimed(&gate, json!({"amount": 1})).await;
    for replica in &mut gate.execution {
        replica.kill().await;
    }
    Held::new(&gate.store, "UPDATE ai_pending_actions SET lease_expires_at = now()").await.release().await;
    for replica in &mut gate.execution {
        replica.restart().await;
    }
    let replica = Client::new(&gate.execution[0].url, &Who::agent().token()).unwrap();
    assert!(replica.report(payment, "claim", Report::Output(json!(1).into())).await.unwrap().ok);
}
