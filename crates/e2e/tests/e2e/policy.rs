//! The table of tiers, policies and write gates, and the overrides that tighten it.

use countersign_e2e::*;
use countersign_types::MutationPolicy::{ConfirmRequired, DestructiveConfirmRequired, ReadOnly};
use countersign_types::WriteGate::{PerWrite, PlanReviewed};
use countersign_types::{BatchCall, BatchRequest, Code, Status};
use serde_json::json;

fn manager() -> Who {
    Who::person("manager", &["ai_assistant.settings.manage"])
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Cell {
    Denied,
    ByName,
    CoveredByPlan,
}

#[tokio::test]
async fn every_cell_of_the_table_holds_at_staging_and_at_execution() {
    use Cell::*;
    let gate = Cluster::start().await;
    let (agent, person, manager) = (gate.agent(), gate.person(), gate.client(manager()));
    let columns = [
        (ReadOnly, PerWrite, Denied, Denied),
        (ReadOnly, PlanReviewed, Denied, Denied),
        (DestructiveConfirmRequired, PerWrite, ByName, ByName),
        (DestructiveConfirmRequired, PlanReviewed, ByName, ByName),
        (ConfirmRequired, PerWrite, ByName, ByName),
        (ConfirmRequired, PlanReviewed, CoveredByPlan, ByName),
    ];
    let (mut product, mut written) = (0, Vec::new());
    for (policy, write_gate, of_write, of_danger) in columns {
        for (tool, cell) in [("update", of_write), ("delete", of_danger)] {
            let mut stage = || {
                product += 1;
                let input = if tool == "update" { set_price(product, 20) } else { json!({"id": product}) };
                agent.prepare_batch(
                    BatchRequest::new(product.to_string(), vec![BatchCall::new("it", tool, input)], write_gate)
                        .title("One call"),
                )
            };
            // Staged under the loosest policy, so that only the confirm's own check can apply the cell.
            manager.clear_policy("assistant").await.unwrap();
            let earlier = stage().await.unwrap().batch;
            manager.set_policy("assistant", policy, None).await.unwrap();

            assert_eq!(agent.read("find", json!({"limit": 1})).await.unwrap()["records"].as_array().unwrap().len(), 1);
            let at_staging = match stage().await {
                Ok(staged) if staged.batch.actions[0].approved_by_name => ByName,
                Ok(_) => CoveredByPlan,
                Err(error) if error.code == Code::ReadOnlyAgent => Denied,
                Err(error) => panic!("{error}"),
            };
            assert_eq!(at_staging, cell, "{tool} under {policy} and {write_gate}");

            let unnamed = person.confirm_batch(earlier.id, &[""; 0]).await;
            match (cell, write_gate) {
                (CoveredByPlan, _) => assert!(unnamed.unwrap().ok),
                (_, PerWrite) => _ = refused(unnamed, Code::InvalidRequest),
                (ByName, PlanReviewed) => _ = refused(unnamed, Code::ConfirmationRequired),
                (Denied, PlanReviewed) => _ = refused(unnamed, Code::ReadOnlyAgent),
            }
            let named = gate.replicas()[1].confirm_batch(earlier.id, &["it"]).await;
            if cell == Denied {
                refused(named, Code::ReadOnlyAgent);
            } else {
                assert_eq!(named.unwrap().batch.actions[0].status, Status::Confirmed);
                written.push(product - 1);
            }
        }
    }
    assert_eq!(gate.writes().await, written);
}

#[tokio::test]
async fn an_override_can_only_tighten_and_only_its_own_scope() {
    let gate = Setup::default().replace(r#""confirm-required""#, r#""destructive-confirm-required""#).start().await;
    let (of_tenant, of_north) = (gate.client(manager()), gate.client(manager().with("org", "north")));
    let may_stage = async |who: Who, product| {
        gate.client(who).prepare(request("update", set_price(product, 20))).await.map_err(|error| error.code).map(drop)
    };

    refused(of_tenant.set_policy("assistant", ConfirmRequired, None).await, Code::EscalationNotAllowed);
    refused(of_tenant.set_policy("nobody", ReadOnly, None).await, Code::AgentUnknown);
    assert_eq!(
        of_north.set_policy("assistant", ReadOnly, Some("audit")).await.unwrap().own_override.unwrap().notes.unwrap(),
        "audit"
    );
    assert_eq!(may_stage(Who::agent().with("org", "north"), 1).await, Err(Code::ReadOnlyAgent));
    assert_eq!(may_stage(Who::agent().with("org", "south"), 1).await, Ok(()));

    of_tenant.set_policy("assistant", ReadOnly, None).await.unwrap();
    refused(of_north.set_policy("assistant", DestructiveConfirmRequired, None).await, Code::EscalationNotAllowed);
    assert_eq!(of_north.clear_policy("assistant").await.unwrap().effective, ReadOnly);
    assert_eq!(may_stage(Who::agent().with("org", "south"), 2).await, Err(Code::ReadOnlyAgent));
    assert_eq!(may_stage(Who::agent().with("tenant", "globex"), 5000).await, Ok(()));
    assert_eq!(
        gate.agent().list_tools().await.unwrap().iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>(),
        ["find"]
    );

    sqlx::query("UPDATE ai_agent_policy_overrides SET mutation_policy = 'from a later version'")
        .execute(&gate.store)
        .await
        .unwrap();
    assert_eq!(may_stage(Who::agent(), 3).await, Err(Code::ReadOnlyAgent));
    assert_eq!(of_tenant.clear_policy("assistant").await.unwrap().effective, DestructiveConfirmRequired);
    assert_eq!(may_stage(Who::agent(), 3).await, Ok(()));
}

#[tokio::test]
async fn of_managers_who_change_what_they_read_at_once_one_succeeds_and_each_change_is_in_the_history() {
    use countersign_types::MutationPolicy::ReadOnly;
    let gate = Cluster::start().await;
    let manager = |user: &str| gate.client(Who::person(user, &["ai_assistant.settings.manage"]));
    let managers = ["a", "b", "c", "d"].map(manager);
    let changes =
        managers.iter().map(|manager| manager.replace_policy("assistant", 0, Some(ReadOnly), Some("incident")));
    assert_eq!(futures::future::join_all(changes).await.into_iter().flatten().count(), 1);
    refused(manager("late").replace_policy("assistant", 0, None, None).await, Code::StaleVersion);
    assert_eq!(manager("late").policy("assistant").await.unwrap().effective, ReadOnly);

    for _ in 0..2 {
        assert_eq!(manager("late").clear_policy("assistant").await.unwrap().revision, 2);
    }
    let history =
        gate.client(Who::person("auditor", &["ai_assistant.audit"])).policy_history("assistant").await.unwrap();
    let told: Vec<_> = history.iter().map(|change| (change.mutation_policy, change.notes.as_deref())).collect();
    assert_eq!((told, &*history[0].user_id), (vec![(None, None), (Some(ReadOnly), Some("incident"))], "late"));
}
