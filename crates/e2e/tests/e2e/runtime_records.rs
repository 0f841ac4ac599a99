//! The records that a runtime previewed, through revisions, refreshes and skips.

use countersign_client::Confirm;
use countersign_e2e::*;
use countersign_types::{Action, Code, FieldDiff, Preview, RecordChange, RecordVersion, Report, Status};
use serde_json::{Value, json};

use crate::runtime::offer;

async fn stage(gate: &Cluster, invoices: &[&str]) -> Action {
    let record = |id: &&str| RecordChange {
        record_id: (*id).into(),
        label: format!("Invoice {id}"),
        field_diff: vec![FieldDiff::new("amount", 0, 100)],
        record_version: Some("old".into()),
        ..Default::default()
    };
    let preview = Preview { records: invoices.iter().map(record).collect(), ..Default::default() };
    let call = request("pay", json!({"invoices": invoices, "amount": 100})).preview(&preview);
    gate.agent().prepare(call).await.unwrap().pending_action
}

fn versions(of: &[(&str, &str)]) -> Vec<RecordVersion> {
    of.iter().map(|(id, version)| RecordVersion { record_id: (*id).into(), version: Some((*version).into()) }).collect()
}

#[tokio::test]
async fn a_revision_keeps_the_diff_and_refuses_to_overwrite_a_concurrent_change() {
    let gate = Cluster::start().await;
    let (action, person) = (stage(&gate, &["a"]).await, gate.person());
    assert_eq!(action.intent.label, "Run pay on “Invoice a”");
    refused(person.revise(action.id, json!({"invoices": ["b"], "amount": 100})).await, Code::InvalidInput);
    let revised = person.revise(action.id, json!({"invoices": ["a"], "amount": 80})).await.unwrap().pending_action;
    assert_eq!(
        (revised.field_diff, revised.record_version),
        (vec![FieldDiff::new("amount", 0, 80)], action.record_version)
    );

    offer(&gate, revised.id).await;
    let claim = gate.agent().claim(revised.id, "claim", versions(&[("a", "new")])).await.unwrap();
    assert!(!claim.granted && claim.pending_action.failure().unwrap().is(Code::StaleVersion));
    refused(person.refresh(revised.id).await, Code::StaleVersion);
}

#[tokio::test]
async fn an_expired_action_is_refreshed_as_it_was_shown_and_its_runtime_follows() {
    let gate = Cluster::start().await;
    for expired in [stage(&gate, &["a"]).await, gate.stage("pay", json!({})).await] {
        gate.make_overdue(expired.id).await;
        assert_eq!(gate.agent().wait(expired.id).await.unwrap().pending_action.status, Status::Expired);
        let fresh = gate.person().refresh(expired.id).await.unwrap().pending_action;
        assert_eq!((&fresh.records, &fresh.side_effects_summary), (&expired.records, &expired.side_effects_summary));

        offer(&gate, fresh.id).await;
        let ran = gate
            .agent()
            .run_when_approved(expired.id, |_| versions(&[("a", "old")]), async |_, _| Ok(Value::Null))
            .await;
        assert_eq!(ran.map(|outcome| (outcome.is_written(), outcome.pending_action.id)).unwrap(), (true, fresh.id));
    }
}

#[tokio::test]
async fn a_tool_that_skips_records_is_granted_only_those_that_are_approved_and_fresh() {
    let gate = Setup::default().set("tools.pay", "label = 'Pay invoices'\nskips_records = true").start().await;
    let (action, agent) = (stage(&gate, &["a", "b", "c"]).await, gate.agent());
    assert_eq!(action.intent.label, "Pay invoices: 3 records");
    let only = Confirm { record_ids: Some(vec!["a".into(), "b".into()]), wait: Some(Default::default()) };
    gate.person().confirm_with(action.id, only).await.unwrap();
    offer(&gate, action.id).await;

    // The second time, the claim's own write has changed the record.
    for version in ["old", "written"] {
        let claim = agent.claim(action.id, "claim", versions(&[("a", "new"), ("b", version)])).await.unwrap();
        assert_eq!((claim.granted, claim.record_ids), (true, vec!["b".to_owned()]));
    }
    let ended = agent.report(action.id, "claim", Report::Output(json!(1).into())).await.unwrap().pending_action;
    let failed = ended.failed_records.iter().map(|record| format!("{} {}", record.record_id, record.error.code));
    assert_eq!(Vec::from_iter(failed), ["c declined", "a stale_version"]);
    assert_eq!(ended.execution_result.unwrap().record_ids, ["b"]);

    let all_stale = stage(&gate, &["d"]).await.id;
    offer(&gate, all_stale).await;
    assert!(!agent.claim(all_stale, "claim", versions(&[("d", "new")])).await.unwrap().granted);

    let for_old_runtime = stage(&gate, &["e", "f"]).await.id;
    offer(&gate, for_old_runtime).await;
    let writes_all = async |_, _| panic!("it would write the stale record too");
    let outcome =
        agent.run_when_approved(for_old_runtime, |_| versions(&[("e", "new"), ("f", "old")]), writes_all).await;
    assert!(!outcome.unwrap().ok);
}
