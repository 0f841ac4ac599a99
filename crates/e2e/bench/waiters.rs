//! What idle long polls cost the other clients.

use std::time::Duration;

use countersign_e2e::*;
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::task::JoinSet;

use crate::cpu::CpuTimes;
use crate::load::Load;
use crate::{ROUND, ROUNDS, median};

const WAITERS: usize = 5000;

/// Until the long polls have arrived, or have been cleared away: that is, until the services are all but idle.
async fn settle(gate: &Cluster) {
    loop {
        let before = CpuTimes::now(gate);
        tokio::time::sleep(Duration::from_secs(1)).await;
        if CpuTimes::now(gate).milliseconds_since(&before) < 300.0 {
            return;
        }
    }
}

pub async fn compare(gate: &Cluster, load: &Load<'_>) {
    // One user may have only so many actions pending.
    let connection = gate.agent();
    let agent =
        |n: usize| connection.with_token(&Who::agent().with("sub", format!("user {}", n % 10)).token()).unwrap();
    let stage =
        async |n| (agent(n), agent(n).prepare(request("pay", json!({"amount": n}))).await.unwrap().pending_action.id);
    let pending: Vec<_> = stream::iter(0..WAITERS).map(stage).buffer_unordered(32).collect().await;

    let (mut with, mut without) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let mut waits: JoinSet<_> = pending
            .iter()
            .cloned()
            .map(|(agent, id)| async move { agent.wait_at_most(id, Duration::from_mins(1)).await })
            .collect();
        settle(gate).await;
        with.push(load.run(16, ROUND).await.rate);
        assert!(waits.try_join_next().is_none(), "a waiter was turned away");
        waits.shutdown().await;
        settle(gate).await;
        without.push(load.run(16, ROUND).await.rate);
    }
    let (with, without) = (median(with), median(without));
    println!("With {WAITERS} idle waiters: {with:.0}/s, {:.2} of {without:.0}/s without them", with / without);
    stream::iter(&pending)
        .for_each_concurrent(32, async |(agent, id)| drop(agent.cancel(*id, None).await.unwrap()))
        .await;
    gate.relayed().await;
}
