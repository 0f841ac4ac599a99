//! Random prepares, confirms, cancels, expiries and outside edits, against a simple model of the gate.

use std::collections::BTreeMap;

use countersign_e2e::*;
use countersign_types::{Code, Status};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};
use uuid::Uuid;

/// The prices to set, by product.
type Call = BTreeMap<i64, i64>;

#[derive(Debug, Clone)]
enum Step {
    Prepare(Call),
    /// These name an action by how many were staged after it.
    Confirm(usize),
    Cancel(usize),
    Expire(usize),
    Edit {
        product: i64,
        price: i64,
    },
}

fn step() -> impl Strategy<Value = Step> {
    let (product, price, recent) = (1..=2i64, 10..=12i64, 0..3usize);
    prop_oneof![
        6 => prop::collection::btree_map(product.clone(), price.clone(), 1..=2).prop_map(Step::Prepare),
        4 => recent.clone().prop_map(Step::Confirm),
        1 => recent.clone().prop_map(Step::Cancel),
        1 => recent.prop_map(Step::Expire),
        2 => (product, price).prop_map(|(product, price)| Step::Edit { product, price }),
    ]
}

struct Action {
    call: Call,
    /// For each record on the card, the price that it has unless someone else changed it.
    expects: Call,
    status: Status,
}

/// Price is the only column that changes here, so it serves as the version.
struct Model {
    prices: Call,
    actions: Vec<Action>,
    writes: usize,
}

impl Model {
    /// The index of the action that answers.
    fn prepare(&mut self, call: &Call) -> Result<usize, Code> {
        let latest = self.actions.iter().rposition(|action| action.call == *call);
        let is_repeat = |action: &Action| {
            // A record that the card left out needed no change then, and must need none now.
            let is_as_left = |(product, asked)| self.prices[product] == *action.expects.get(product).unwrap_or(asked);
            action.status != Status::Expired && call.iter().all(is_as_left)
        };
        if let Some(index) = latest.filter(|&index| is_repeat(&self.actions[index])) {
            return Ok(index);
        }
        let expects: Call = call
            .keys()
            .map(|product| (*product, self.prices[product]))
            .filter(|(product, price)| call[product] != *price)
            .collect();
        if expects.is_empty() {
            return Err(Code::NoChange);
        }
        if let Some(index) = latest {
            _ = self.end(index, Status::Cancelled);
        }
        self.actions.push(Action { call: call.clone(), expects, status: Status::Pending });
        Ok(self.actions.len() - 1)
    }

    fn end(&mut self, index: usize, to: Status) -> Result<(), Code> {
        match self.actions[index].status {
            Status::Pending => self.actions[index].status = to,
            Status::Expired => return Err(Code::Expired),
            status if status != to => return Err(Code::InvalidStatus),
            _ => {}
        }
        Ok(())
    }

    fn confirm(&mut self, index: usize) -> Result<(), Code> {
        let action = &mut self.actions[index];
        if action.status == Status::Pending {
            let fresh: Vec<_> = action
                .expects
                .iter()
                .filter(|(product, price)| self.prices[product] == **price)
                .map(|(product, _)| *product)
                .collect();
            if fresh.is_empty() {
                return Err(Code::StaleVersion);
            }
            for product in fresh {
                self.prices.insert(product, action.call[&product]);
                action.expects.insert(product, action.call[&product]);
                self.writes += 1;
            }
        }
        self.end(index, Status::Confirmed)
    }
}

async fn check(gate: &Cluster, steps: Vec<Step>) {
    let user = Uuid::now_v7().to_string();
    let (agent, person) =
        (gate.client(Who::agent().with("sub", &*user)), gate.client(Who::requester().with("sub", &*user)));
    gate.edit("UPDATE products SET price = 10 WHERE id <= 2; DELETE FROM writes").await;
    let mut model = Model { prices: Call::from([(1, 10), (2, 10)]), actions: Vec::new(), writes: 0 };
    let mut ids = Vec::new();

    for step in steps {
        let index_of = |age: usize| ids.len().checked_sub(age + 1);
        match step {
            Step::Prepare(call) => {
                let records: Value = call.iter().map(|(product, price)| set_price(*product, *price)).collect();
                let answer = agent.prepare(request("update", json!({"records": records}))).await;
                ids.extend(
                    answer
                        .as_ref()
                        .ok()
                        .filter(|prepared| !prepared.collapsed)
                        .map(|prepared| prepared.pending_action.id),
                );
                assert_eq!(
                    answer.map(|prepared| prepared.pending_action.id).map_err(|error| error.code),
                    model.prepare(&call).map(|index| ids[index])
                );
            }
            Step::Confirm(age) if let Some(index) = index_of(age) => {
                assert_eq!(
                    person.confirm(ids[index]).await.map(drop).map_err(|error| error.code),
                    model.confirm(index)
                );
            }
            Step::Cancel(age) if let Some(index) = index_of(age) => {
                assert_eq!(
                    person.cancel(ids[index], None).await.map(drop).map_err(|error| error.code),
                    model.end(index, Status::Cancelled)
                );
            }
            Step::Expire(age) if let Some(index) = index_of(age) => {
                gate.make_overdue(ids[index]).await;
                _ = model.end(index, Status::Expired);
            }
            Step::Edit { product, price } => {
                gate.edit(&format!("UPDATE products SET price = {price} WHERE id = {product}")).await;
                model.prices.insert(product, price);
            }
            _ => {}
        }
        assert_eq!(
            [gate.price(1).await, gate.price(2).await],
            [1, 2].map(|product| format!("{}.00", model.prices[&product]))
        );
    }

    assert_eq!(gate.writes().await.len(), model.writes);
    crate::bad_input::raw_call(
        gate,
        Some(Who::person("operator", &["countersign.operate"]).token()),
        "SweeperService/Sweep",
        (),
    )
    .await
    .unwrap();
    for (id, action) in ids.iter().zip(&model.actions) {
        let query = format!(
            "SELECT status || (SELECT count(*) FROM ai_action_outbox WHERE action_id = a.id) FROM ai_pending_actions a WHERE id = '{id}'"
        );
        let expected = format!("{}{}", action.status, u8::from(action.status.has_ended()));
        // The sweeper's own pass may hold the row that the pass above skipped.
        eventually(&format!("{id} is {expected}"), || async { gate.stored(&query).await == expected }).await;
    }
}

#[test]
fn the_gate_does_what_the_model_does() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let gate = runtime.block_on(Cluster::start());
    let config = Config {
        cases: 24,
        max_shrink_iters: 60,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let agrees = |steps| {
        runtime.block_on(check(&gate, steps));
        Ok(())
    };
    TestRunner::new(config).run(&prop::collection::vec(step(), 15..35), agrees).unwrap();

    let ended = runtime.block_on(gate.stored("SELECT count(*) FROM ai_pending_actions WHERE resolved_at IS NOT NULL"));
    let subjects = runtime.block_on(gate.subjects());
    assert_eq!(subjects.len().to_string(), ended);
    assert!(
        ["confirmed", "cancelled", "expired"].iter().all(|status| subjects.contains(&format!("ai.action.{status}")))
    );
}
