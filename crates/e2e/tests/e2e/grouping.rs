//! Requests that share a statement or a transaction still succeed, fail and wait by themselves.

use countersign_e2e::*;
use countersign_types::{Action, Code, Status};
use futures::future::join_all;
use serde_json::json;

/// It has no trigger, so its updates can share a transaction.
async fn start() -> Cluster {
    let items = "CREATE TABLE items (id int PRIMARY KEY, price int NOT NULL, stock int NOT NULL DEFAULT 0, cap int NOT NULL DEFAULT 100 CHECK (price < cap));
                 INSERT INTO items SELECT n, 10 FROM generate_series(1, 200) n;";
    let tool = "table = 'items'\ncolumns = ['price', 'stock']\nversion_columns = ['price', 'stock']\ntenant = 'acme'\nentity = 'shop.item'";
    Setup::default().sql(items).table_tool("items.update", tool).start().await
}

async fn stage_all(gate: &Cluster, items: impl Iterator<Item = i64>) -> Vec<Action> {
    join_all(items.map(|item| gate.stage("items.update", set_price(item, 20 + item % 7)))).await
}

#[tokio::test]
async fn updates_that_share_a_transaction_each_get_their_own_receipt_and_events() {
    let gate = start().await;
    let (actions, person) = (stage_all(&gate, 1..=200).await, gate.person());
    for (action, outcome) in actions.iter().zip(join_all(actions.iter().map(|action| person.confirm(action.id))).await)
    {
        assert_eq!(outcome.unwrap().mutation_result.unwrap().record_id, action.target_record_id);
    }
    assert_eq!(gate.value("SELECT count(*) FROM items WHERE price = 20 + id % 7").await, "200");
    let paired = "SELECT count(*) FROM countersign.receipts r JOIN items i ON i.xmin = r.xmin
                  AND i.id::text = receipt #>> '{written,0,recordId}' AND i.id::text = receipt #>> '{events,0,payload,recordId}'";
    assert_eq!(gate.value(paired).await, "200");
    assert_eq!(gate.value("SELECT count(DISTINCT xmin::text) < 200 FROM items").await, "true");
    assert_eq!((gate.events().await.len(), gate.published("COUNTERSIGN_DOMAIN_EVENTS").await.len()), (200, 200));
}

#[tokio::test]
async fn a_locked_row_and_a_refused_one_stop_no_other_write() {
    let gate = start().await;
    let (actions, person) = (stage_all(&gate, 1..=60).await, gate.person());
    gate.edit("UPDATE items SET cap = 11 WHERE id = 40").await;
    let held = Held::new(&gate.shop, "UPDATE items SET price = 11 WHERE id = 20").await;
    let release = async {
        let written = "SELECT count(*) FROM items WHERE price > 10";
        eventually("all the others are written", || async { gate.value(written).await == "58" }).await;
        held.release().await;
    };
    let (outcomes, ()) = tokio::join!(join_all(actions.iter().map(|action| person.confirm(action.id))), release);
    let failures =
        outcomes.into_iter().filter_map(|outcome| Some(outcome.unwrap().pending_action.failure()?.code.clone()));
    assert_eq!(failures.collect::<Vec<_>>(), ["stale_version", "constraint_violation"]);
    assert_eq!(gate.value("SELECT array_agg(price ORDER BY id) FROM items WHERE id IN (20, 40)").await, "{11,10}");
}

#[tokio::test]
async fn of_two_writes_to_one_row_at_once_the_second_is_stale() {
    let gate = start().await;
    let person = gate.person();
    let twins = (1..=60).flat_map(|item| [20, 30].map(|price| gate.stage("items.update", set_price(item, price))));
    let actions = join_all(twins).await;
    let outcomes = join_all(actions.iter().map(|action| person.confirm(action.id))).await;
    for pair in outcomes.chunks(2) {
        let written: Vec<_> =
            pair.iter().flatten().filter(|outcome| outcome.pending_action.status == Status::Confirmed).collect();
        let [only] = written[..] else { panic!("{pair:?}") };
        let (item, shown) =
            (only.pending_action.target_record_id.as_ref().unwrap(), &only.pending_action.field_diff[0].after);
        assert_eq!(gate.value(&format!("SELECT price FROM items WHERE id = {item}")).await, shown.to_string());
    }
}

#[tokio::test]
async fn a_locked_action_holds_up_no_other_decision() {
    let gate = start().await;
    let (actions, person) = (stage_all(&gate, 1..=30).await, gate.person());
    let held =
        Held::new(&gate.store, &format!("SELECT FROM ai_pending_actions WHERE id = '{}' FOR UPDATE", actions[10].id))
            .await;
    let release = async {
        let ended = "SELECT count(*) FROM ai_pending_actions WHERE status = 'confirmed'";
        eventually("all the others have ended", || async { gate.stored(ended).await == "29" }).await;
        held.release().await;
    };
    let (outcomes, ()) = tokio::join!(join_all(actions.iter().map(|action| person.confirm(action.id))), release);
    assert!(outcomes.into_iter().all(|outcome| outcome.unwrap().pending_action.status == Status::Confirmed));
}

#[tokio::test]
async fn prepares_that_arrive_together_are_held_each_to_its_own_users_limit() {
    let gate = Setup::default().toml("[limits]\npending_actions = 20").start().await;
    let agents =
        [("busy", 21), ("quiet", 20)].map(|(user, count)| (gate.client(Who::agent().with("sub", user)), count));
    let calls = agents
        .iter()
        .flat_map(|(agent, count)| (0..*count).map(|n| agent.prepare(request("pay", json!({"amount": n})))));
    let answers = join_all(calls).await;
    assert!(answers[21..].iter().all(Result::is_ok) && answers[..21].iter().flatten().count() >= 20);
    refused(agents[0].0.prepare(request("pay", json!({"amount": 99}))).await, Code::TooManyPending);
}
