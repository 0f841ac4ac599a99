//! What the gate is measured against, on the same Postgres server.

use std::path::PathBuf;
use std::time::Duration;

use countersign_e2e::{Cluster, pool, source};
use tokio::process::Command;

pub struct Baselines {
    url: String,
}

async fn figure(command: &mut Command, is_it: impl Fn(&str) -> bool) -> f64 {
    let output = command
        .output()
        .await
        .unwrap_or_else(|error| panic!("can't run {:?}: {error}", command.as_std().get_program()));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(output.stdout).unwrap();
    printed
        .lines()
        .filter(|line| is_it(line))
        .flat_map(str::split_whitespace)
        .find_map(|word| word.parse().ok())
        .unwrap()
}

fn file(name: &str) -> PathBuf {
    source("crates/e2e/bench").join(name)
}

impl Baselines {
    pub async fn new(gate: &Cluster) -> Self {
        sqlx::query("CREATE DATABASE floor").execute(&gate.store).await.unwrap();
        let url = gate.shop_url.replace("/shop", "/floor");
        sqlx::raw_sql(include_str!("floor-schema.sql")).execute(&pool(&url)).await.unwrap();
        Self { url }
    }

    pub async fn floor(&self, clients: usize, time: Duration) -> f64 {
        let mut pgbench = Command::new("pgbench");
        pgbench.args(["--no-vacuum", "--protocol=prepared", "--file"]).arg(file("floor.pgbench"));
        pgbench.args([
            format!("--client={clients}"),
            format!("--jobs={}", clients.min(2)),
            format!("--time={}", time.as_secs()),
        ]);
        figure(pgbench.arg(&self.url), |line| line.starts_with("tps")).await
    }

    pub async fn langgraph(&self, clients: usize, time: Duration) -> f64 {
        let mut python = Command::new("python3");
        python.arg(file("langgraph_peer.py")).args([self.url.clone(), clients.to_string(), time.as_secs().to_string()]);
        figure(&mut python, |line| line.ends_with("lifecycles/s")).await
    }
}
