//! The SQL tools, beside the same statements in psql.

use countersign_e2e::*;
use serde_json::json;
use tokio::process::Command;

use crate::bulk::milliseconds;
use crate::{TABLE, median, memory};

const REPEATS: usize = 9;
const GRANT: &str = "[providers.shop.tables.items]\ntenant = 'acme'\nselect = ['name', 'price']\nupdate = ['price']";
const QUERY: &str =
    "SELECT a.id % 10 AS bucket, count(*), sum(a.price * b.price) FROM items a JOIN items b ON b.id = a.id + 1
                     WHERE a.name LIKE 'product%' GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT 5";

/// As psql's `\timing` gives it for a second run, so neither its start nor its connection counts.
async fn in_psql(gate: &Cluster, sql: &str) -> f64 {
    let mut psql = Command::new("psql");
    let output = psql
        .args([&gate.shop_url, "-X", "-c", sql, "-c", "\\timing", "-c", sql])
        .env("LC_ALL", "C")
        .output()
        .await
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    printed.rsplit_once("Time: ").unwrap().1.split(' ').next().unwrap().parse().unwrap()
}

pub async fn compare() {
    let gate = Setup::default().durable().sql(TABLE).toml(GRANT).sql_tools().start().await;
    let (agent, person) = (gate.agent(), gate.person());

    let (mut own, mut plain) = (Vec::new(), Vec::new());
    for _ in 0..2 * REPEATS + 1 {
        own.push(milliseconds(async { agent.read("query", json!({"sql": QUERY})).await.unwrap() }).await);
        plain.push(in_psql(&gate, QUERY).await);
    }
    let (own, plain) = (median(own), median(plain));
    println!("A SQL query: {own:.1} ms, {:.2} times psql ({plain:.1} ms)", own / plain);

    for count in [1000, 10_000] {
        let (mut previews, mut writes, mut plain) = (Vec::new(), Vec::new(), Vec::new());
        for round in 1..=REPEATS {
            let sql = format!("UPDATE items SET price = price * 1.0{round} WHERE id <= {count}");
            let mut id = None;
            previews.push(milliseconds(async { id = Some(gate.stage("change", json!({"sql": sql})).await.id) }).await);
            let write = async {
                let outcome = person.confirm(id.unwrap()).await.unwrap();
                assert_eq!(outcome.mutation_result.unwrap().record_ids.len(), count);
            };
            writes.push(milliseconds(write).await);
            plain.push(in_psql(&gate, &sql).await);
        }
        let [preview, write, plain] = [previews, writes, plain].map(median);
        println!(
            "A SQL change of {count} rows: preview {preview:.0} ms and write {write:.0} ms, {:.1} times psql ({plain:.1} ms)",
            (preview + write) / plain
        );
    }
    println!("  Peak memory, MiB: {}", memory(&gate, "VmHWM"));
}
