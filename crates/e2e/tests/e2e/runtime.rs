//! Tools that the agent's own process runs.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use countersign_client::Confirm;
use countersign_e2e::*;
use countersign_types::{
    BatchCall, BatchRequest, Code, FieldDiff, JsonText, Preview, RecordChange, RecordVersion, Report, Status, WriteGate,
};
use serde_json::{Value, json};
use uuid::Uuid;

pub async fn offer(gate: &Cluster, id: Uuid) {
    gate.person().confirm_with(id, Confirm { wait: Some(Duration::ZERO), ..Confirm::default() }).await.unwrap();
    assert!(gate.agent().wait_until_claimable(id, Duration::from_secs(60)).await.unwrap().pending_action.claimable);
}

/// A payment that is approved, and claimed under the id "claim".
pub async fn claimed(gate: &Cluster, input: Value) -> Uuid {
    let id = gate.stage("pay", input).await.id;
    offer(gate, id).await;
    assert!(gate.agent().claim(id, "claim", vec![]).await.unwrap().granted);
    id
}

#[tokio::test]
async fn only_an_approved_action_is_granted_and_only_to_one_claim_id() {
    let gate = Cluster::start().await;
    let (action, agent) = (gate.stage("pay", json!({"amount": 100})).await, gate.agent());
    assert!(action.runs_in_runtime && action.side_effects_summary.unwrap().contains("no preview"));
    assert!(!agent.claim(action.id, "early", vec![]).await.unwrap().granted);
    refused(agent.report(action.id, "early", Report::Output(json!(1).into())).await, Code::InvalidStatus);

    offer(&gate, action.id).await;
    let ids: Vec<_> = (0..8).map(|n| n.to_string()).collect();
    let claims = futures::future::join_all(ids.iter().map(|id| agent.claim(action.id, id, vec![]))).await;
    let granted: Vec<_> = ids.iter().zip(claims).filter(|(_, claim)| claim.as_ref().unwrap().granted).collect();
    let [(winner, Ok(claim))] = &granted[..] else { panic!("{granted:?}") };
    assert_eq!(claim.input, json!({"amount": 100, "currency": "EUR"}));
    assert_eq!(&agent.claim(action.id, winner, vec![]).await.unwrap(), claim);
    agent.renew(action.id, winner).await.unwrap();
    refused(agent.renew(action.id, "another").await, Code::InvalidStatus);

    let unstorable = Report::Output(JsonText(r#"["\u0000", "\ud800", 0.12345678901234567890, "🦀"]"#.into()));
    for _ in 0..2 {
        let result = agent.report(action.id, winner, unstorable.clone()).await.unwrap().mutation_result.unwrap();
        assert_eq!(result.output, json!([r"\u0000", r"\ud800", "0.12345678901234567890", "🦀"]));
    }
    assert!(!agent.claim(action.id, winner, vec![]).await.unwrap().granted);
    assert_eq!(gate.steps(action.id).await, ["staged", "approved", "started", "confirmed"]);
    assert_eq!(gate.subjects().await, ["ai.action.confirmed"]);
}

#[tokio::test]
async fn a_runtime_that_never_comes_or_goes_silent_fails_its_action() {
    let gate = Setup::default()
        .short_lease()
        .tool("unwanted", "provider = 'runtime'\ntier = 'write'\nclaim_ttl_seconds = 1")
        .start()
        .await;
    let agent = gate.agent();
    let silent = claimed(&gate, json!({"amount": 1})).await;
    assert!(gate.run("unwanted", json!({})).await.failure().unwrap().is(Code::NeverClaimed));

    let outcome = agent.wait(silent).await.unwrap();
    assert!(
        outcome.pending_action.failure().unwrap().is(Code::OutcomeUnknown)
            && outcome.model_message.contains("Don't ask again")
    );
    assert!(!agent.claim(silent, "claim", vec![]).await.unwrap().granted);
    assert_eq!(agent.report(silent, "claim", Report::Output(json!("paid").into())).await.unwrap(), outcome);
    let late = agent.history(silent).await.unwrap().pop().unwrap();
    assert_eq!((late.step.as_str(), &late.detail["output"]), ("late_result", &json!("paid")));
    for output in ["paid", "a", "a", "b", "c", "d"] {
        assert_eq!(agent.report(silent, "claim", Report::Output(json!(output).into())).await.unwrap(), outcome);
    }
    let late = agent.history(silent).await.unwrap().into_iter().filter(|entry| entry.step == "late_result");
    assert_eq!(late.map(|entry| entry.detail["output"].clone()).collect::<Vec<_>>(), ["paid", "a", "b", "c"]);

    assert!(agent.prepare(request("pay", json!({"amount": 1}))).await.unwrap().collapsed);
    assert_eq!(gate.subjects().await, ["ai.action.failed"; 2]);
}

#[tokio::test]
async fn a_claim_with_other_versions_than_were_shown_fails_as_stale() {
    let gate = Cluster::start().await;
    let record = RecordChange {
        record_id: "invoice".into(),
        field_diff: vec![FieldDiff::new("paid", false, true)],
        record_version: Some("1".into()),
        ..Default::default()
    };
    let preview = Preview { records: vec![record], ..Default::default() };
    refused(gate.agent().prepare(request("update", set_price(1, 20)).preview(&preview)).await, Code::InvalidRequest);
    let action = gate.agent().prepare(request("pay", json!({})).preview(&preview)).await.unwrap().pending_action;
    assert_eq!(action.records, preview.records);
    offer(&gate, action.id).await;

    refused(gate.agent().claim(action.id, "claim", vec![]).await, Code::InvalidRequest);
    let claim = gate
        .agent()
        .claim(action.id, "claim", vec![RecordVersion { record_id: "invoice".into(), version: Some("2".into()) }])
        .await
        .unwrap();
    assert!(!claim.granted && claim.pending_action.failure().unwrap().is(Code::StaleVersion));
}

#[tokio::test]
async fn the_warning_of_a_write_in_doubt_survives_a_revision_and_a_cancelled_repeat() {
    let gate = Cluster::start().await;
    let (agent, person) = (gate.agent(), gate.person());
    let batch =
        BatchRequest::new("chat", vec![BatchCall::new("pay", "pay", json!({"amount": 5}))], WriteGate::PerWrite);
    let batch = agent.prepare_batch(batch).await.unwrap().batch;
    let in_doubt = batch.actions[0].id;
    let time_out = async |_, _| Err(Code::OutcomeUnknown.failure("the bank did not answer"));
    tokio::try_join!(agent.run_when_approved(in_doubt, |_| vec![], time_out), person.confirm_batch(batch.id, &["pay"]))
        .unwrap();

    let revised = person.revise(in_doubt, json!({"amount": 5})).await.unwrap().pending_action;
    person.cancel(revised.id, None).await.unwrap();
    let again = agent.prepare(request("pay", json!({"amount": 5})).call("chat", "again")).await.unwrap().pending_action;
    for action in [revised, again] {
        assert_eq!(
            (action.repeat_of, action.repeat.unwrap().error_code),
            (Some(in_doubt), Some("outcome_unknown".into()))
        );
    }
}

#[tokio::test]
async fn two_runtimes_run_a_batchs_call_once_in_its_turn_and_renew_meanwhile() {
    let gate = Setup::default().short_lease().start().await;
    let (agent, person, runs) = (gate.agent(), gate.person(), AtomicUsize::new(0));
    let calls = vec![call("before", 1), BatchCall::new("pay", "pay", json!({"amount": 5})), call("after", 2)];
    let batch = agent.prepare_batch(BatchRequest::new("chat", calls, WriteGate::PerWrite)).await.unwrap().batch;

    let pay = async |input: Value, _| {
        runs.fetch_add(1, Ordering::SeqCst);
        let outlasted_a_lease =
            "SELECT now() > deadline_at - interval '597 s' FROM ai_pending_actions WHERE claim_id IS NOT NULL";
        eventually("the first lease would have lapsed", || async { gate.stored(outlasted_a_lease).await == "true" })
            .await;
        assert_eq!(gate.writes().await, [1]);
        Ok(input["amount"].clone())
    };
    let runtime = || agent.run_when_approved(batch.actions[1].id, |_| vec![], &pay);
    let (first, second, confirmed) =
        tokio::join!(runtime(), runtime(), person.confirm_batch(batch.id, &["before", "pay", "after"]));

    assert_eq!(first.unwrap(), second.unwrap());
    assert!(confirmed.unwrap().ok);
    assert!(
        agent.wait_batch(batch.id).await.unwrap().batch.actions.iter().all(|action| action.status == Status::Confirmed)
    );
    assert_eq!((runs.into_inner(), gate.writes().await), (1, vec![1, 2]));
}
