//! The benchmark. docs/performance.md has its method and its figures.
//!
//! Its arguments name the parts to run.

mod baselines;
mod bulk;
mod cpu;
mod load;
mod search;
mod sql;
mod statements;
mod waiters;

use std::time::Duration;

use countersign_e2e::{Cluster, Setup};
use load::Load;
use serde_json::{Value, json};

const WARM_UP: Duration = Duration::from_secs(3);
const ROUND: Duration = Duration::from_secs(8);
const ROUNDS: usize = 5;

/// The floor's own table, under another name than the shop's products, which have a trigger.
const TABLE: &str = "CREATE TABLE items (id bigint PRIMARY KEY, name text NOT NULL, price numeric(10,2) NOT NULL);
    INSERT INTO items SELECT n, 'product ' || n, 10 FROM generate_series(1, 100000) n; ANALYZE items;";
const TOOL: &str = "items.update";

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let parts: Vec<_> = std::env::args().skip(1).collect();
    let known = ["rates", "waiters", "load", "stored", "memory", "records", "search", "sql", "statements", "expiry"];
    assert!(parts.iter().all(|part| known.contains(&&**part)), "the parts are {known:?}");
    let wants = |part: &str| parts.iter().any(|wanted| wanted == part);

    let mut gate = start().await;
    let load = Load::new(&gate).await;
    load.run(16, WARM_UP).await;

    let summary = if wants("rates") { Some(compare_rates(&gate, &load).await) } else { None };
    if wants("waiters") {
        waiters::compare(&gate, &load).await;
    }
    if wants("load") {
        for clients in [128, 16, 1] {
            let run = load.run(clients, ROUND).await;
            println!("{clients} at once: {:.0}/s\n{run}", run.rate);
        }
    }
    if wants("stored") {
        compare_with_full_store(&load).await;
    }
    if wants("memory") {
        for minute in 1..=10 {
            let rate = load.run(16, Duration::from_mins(1)).await.rate;
            println!("Minute {minute}, at {rate:.0}/s, MiB: {}", memory(&gate, "VmRSS"));
        }
    }
    if wants("records") {
        bulk::many_records(&gate).await;
    }
    drop(load);
    if wants("search") {
        search::time_searches(start().await).await;
    }
    if wants("sql") {
        sql::compare().await;
    }
    if wants("statements") {
        statements::profile(start().await).await;
    }
    if wants("expiry") {
        bulk::mass_expiry(&mut gate, 100_000).await;
    }
    if let Some(summary) = summary {
        println!("{summary}");
    }
}

async fn start() -> Cluster {
    let setup = Setup::default().durable().sql(TABLE);
    setup.table_tool(TOOL, "table = 'items'\ncolumns = ['price']\ntenant = 'acme'").start().await
}

/// Gives the rates at 16 clients, and at 128.
async fn compare_rates(gate: &Cluster, load: &Load<'_>) -> Value {
    let baselines = baselines::Baselines::new(gate).await;
    // The gate and the floor take turns, so that a machine that drifts affects both.
    let in_turns = async |clients, floor_clients| {
        let (mut runs, mut floors) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            runs.push(load.run(clients, ROUND).await);
            floors.push(baselines.floor(floor_clients, ROUND).await);
        }
        runs.sort_by(|a, b| a.rate.total_cmp(&b.rate));
        (runs.swap_remove(ROUNDS / 2), median(floors))
    };
    let (mut summary, mut best_floor) = (json!(null), 0_f64);
    for clients in [1, 16] {
        let ((run, floor), langgraph) = (in_turns(clients, clients).await, baselines.langgraph(clients, ROUND).await);
        println!("{clients} at once: gate {:.0}/s, floor {floor:.0}/s, LangGraph {langgraph:.0}/s", run.rate);
        println!("  {:.2} of the floor, {:.1} times LangGraph\n{run}", run.rate / floor, run.rate / langgraph);
        summary = json!({"clients": clients, "gate": run.rate.round(), "floor": floor.round(), "langgraph": langgraph.round()});
        best_floor = best_floor.max(floor);
    }
    println!("Peak memory, MiB: {}", memory(gate, "VmHWM"));

    // The floor takes a connection for each client, and Postgres has too few for 128 beside the gate's.
    let (run, floor) = in_turns(128, 32).await;
    let best_floor = best_floor.max(floor);
    println!(
        "128 at once: gate {:.0}/s, {:.2} of the floor's best, {best_floor:.0}/s\n{run}",
        run.rate,
        run.rate / best_floor
    );
    (summary["gate128"], summary["bestFloor"]) = (run.rate.round().into(), best_floor.round().into());
    summary
}

/// The two gates take turns. Filling a store takes minutes, in which the machine's own speed can drift.
async fn compare_with_full_store(on_new: &Load<'_>) {
    let full = start().await;
    let on_full = Load::new(&full).await;
    on_full.run(16, WARM_UP).await;
    bulk::store_ended(&full, 1_000_000).await;
    on_full.run(16, WARM_UP).await;

    let (mut new_rates, mut full_rates) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        new_rates.push(on_new.run(16, ROUND).await.rate);
        full_rates.push(on_full.run(16, ROUND).await.rate);
    }
    let (new, full) = (median(new_rates), median(full_rates));
    println!("With 1,000,000 ended actions: {full:.0}/s, {:.2} of {new:.0}/s without them", full / new);
}

fn memory(gate: &Cluster, figure: &str) -> String {
    let nodes = [
        ("gateway", &gate.gateway),
        ("prepare", &gate.prepare),
        ("execution", &gate.execution[0]),
        ("sweeper", &gate.sweeper),
    ];
    nodes.map(|(name, node)| format!("{name} {:.1}", node.memory(figure))).join(", ")
}
