//! An agent runtime on the sample shop. Its "model" is a script: it reads, then asks for two writes in one turn.
//!
//! Needs `COUNTERSIGN_URL`, and an agent's token in `COUNTERSIGN_TOKEN`.

use anyhow::Context;
use countersign_client::Client;
use countersign_client::types::{BatchCall, BatchRequest, WriteGate};
use serde_json::json;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let gate = Client::from_env()?;

    // A real runtime hands these to its model, schemas and all.
    for tool in gate.list_tools().await? {
        println!("tool {} ({})", tool.name, tool.tier);
    }

    // A read needs no approval.
    let found = gate.read("catalog.find_products", json!({"orderBy": "stock", "limit": 1})).await?;
    let scarcest = found["records"].get(0).context("the shop has no products")?;
    let restocked = scarcest["values"]["stock"].as_i64().context("the product has no stock figure")? + 20;

    // The model's call ids make a replay of this turn find the same batch, whatever has become of it.
    let calls = vec![
        BatchCall::new(
            "restock",
            "catalog.update_products",
            json!({"id": scarcest["id"], "patch": {"stock": restocked}}),
        ),
        BatchCall::new(
            "notify",
            "mail.send",
            json!({"to": "stockroom@example.com", "text": format!("Restocked {}.", scarcest["values"]["name"])}),
        ),
    ];
    let conversation = format!("example-{}", std::process::id());
    let batch = gate.prepare_batch(BatchRequest::new(conversation, calls, WriteGate::PerWrite)).await?.batch;
    println!("waiting for a decision at {}", batch.approval_url);

    // The gate writes the table itself. The mail is this process's own tool, so it runs here, once approved.
    for action in batch.actions.iter().filter(|action| action.runs_in_runtime) {
        let send = async |input: serde_json::Value, idempotency_key| {
            println!("mail {idempotency_key} to {}: {}", input["to"], input["text"]);
            Ok(json!({"sent": true}))
        };
        gate.run_when_approved(action.id, |_| Vec::new(), send).await?;
    }

    println!("the model is told:\n{}", gate.wait_batch(batch.id).await?.model_message);
    Ok(())
}
