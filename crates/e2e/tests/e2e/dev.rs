//! `countersign dev`, the demo, and the examples that run on them.

use std::path::Path;
use std::process::Output;

use countersign_client::Client;
use countersign_e2e::*;
use countersign_local::{Process, Signal};
use countersign_types::{ListFilter, Status};
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection, PgPool};
use tokio::process::Command;

use crate::cli::printed;

struct Dev {
    process: Process,
    endpoints: Value,
    agent_token: String,
    agent: Client,
    person: Client,
}

async fn countersign(dir: &Path, arguments: &str) -> Output {
    Command::new(built("countersign")).current_dir(dir).args(arguments.split(' ')).output().await.unwrap()
}

impl Dev {
    async fn start(dir: &Path) -> Self {
        Self::start_from(&built("countersign"), dir).await
    }

    async fn start_from(program: &Path, dir: &Path) -> Self {
        let endpoints_file = dir.join(".countersign/dev.json");
        _ = std::fs::remove_file(&endpoints_file);
        let mut command = Process::command(program);
        command.current_dir(dir).args(["dev", "--port", "0"]);
        let mut process = Process::spawn(command, &dir.join("dev.log")).unwrap();
        process.ready("dev", || async { endpoints_file.exists() }).await.unwrap();

        let endpoints: Value = serde_json::from_str(&std::fs::read_to_string(endpoints_file).unwrap()).unwrap();
        let agent_token =
            printed(countersign(dir, "token agent --tenant acme --user requester --agent catalog.assistant").await);
        let agent = Client::new(endpoints["grpcUrl"].as_str().unwrap(), &agent_token).unwrap();
        let person =
            agent.with_token(&printed(countersign(dir, "token person --tenant acme --user requester").await)).unwrap();
        Self { process, endpoints, agent_token, agent, person }
    }

    fn url(&self, name: &str) -> &str {
        self.endpoints[name].as_str().unwrap()
    }
}

#[tokio::test]
async fn dev_survives_a_kill_with_its_data_and_stops_what_it_started() {
    let dir = scratch_dir();
    let mut first = Dev::start(dir.path()).await;
    let staged =
        first.agent.prepare(request("catalog.update_products", set_price(1, 20))).await.unwrap().pending_action;
    assert!(crate::cli::complaint(countersign(dir.path(), "dev --port 0").await).contains("another `countersign dev`"));
    first.process.stop_with(Signal::SIGKILL).await;

    let mut second = Dev::start(dir.path()).await;
    assert_eq!(second.person.confirm(staged.id).await.unwrap().pending_action.status, Status::Confirmed);
    eventually("the first one's services are gone", || async { first.agent.list_tools().await.is_err() }).await;

    second.process.stop_with(Signal::SIGTERM).await;
    assert!(PgConnection::connect(second.url("databaseUrl")).await.is_err());
    assert!(async_nats::connect(second.url("natsUrl")).await.is_err());
    assert!(second.agent.list_tools().await.is_err() && !dir.path().join(".countersign/dev.json").exists());
}

#[tokio::test]
async fn the_release_archive_runs_outside_the_checkout() {
    let dir = scratch_dir();
    let mut dist = Command::new(source("scripts/dist"));
    let archive = printed(dist.arg(built("countersign")).arg(dir.path()).arg("archive").output().await.unwrap());
    let mut tar = Command::new("tar");
    printed(tar.current_dir(dir.path()).args(["--strip-components=1", "-xf", archive.trim()]).output().await.unwrap());
    let completions = dir.path().join("share/bash-completion/completions/countersign");
    assert!(std::fs::read_to_string(completions).unwrap().contains("--write-gate"));

    let mut dev = Dev::start_from(&dir.path().join("bin/countersign"), dir.path()).await;
    let staged = dev.agent.prepare(request("catalog.update_products", set_price(1, 20))).await.unwrap().pending_action;
    assert_eq!(dev.person.confirm(staged.id).await.unwrap().pending_action.status, Status::Confirmed);
    dev.process.stop().await;
}

#[tokio::test]
async fn the_demo_plays_the_person_when_there_is_no_terminal() {
    let tour = printed(countersign(scratch_dir().path(), "demo").await);
    for part in [
        "plays the person",
        "orders: 2 rows updated, customer_id 2 → 1",
        "Harbour Cafe has 165 points, Station Bakery",
        "ai.action.confirmed",
        "Rows named \"Milk jug\": 1",
        "Refused: stale_version",
    ] {
        assert!(tour.contains(part), "{part:?} is not in:\n{tour}");
    }
}

#[tokio::test]
async fn the_example_runtime_stages_a_turn_and_the_example_subscriber_counts_each_event_once() {
    let dir = scratch_dir();
    let mut dev = Dev::start(dir.path()).await;
    let db = PgPool::connect(dev.url("databaseUrl")).await.unwrap();
    let mut runtime = Command::new(built("examples/agent_runtime"));
    let runtime =
        runtime.env("COUNTERSIGN_URL", dev.url("grpcUrl")).env("COUNTERSIGN_TOKEN", &dev.agent_token).output();
    let decide = async {
        let listed = async || dev.person.list(ListFilter::default()).await.unwrap().actions.pop();
        eventually("the turn is staged", || async { listed().await.is_some() }).await;
        dev.person.confirm_batch(listed().await.unwrap().batch_id.unwrap(), &["restock", "notify"]).await.unwrap()
    };
    let (output, outcome) = tokio::join!(runtime, decide);
    let said = printed(output.unwrap());
    assert_eq!(said.matches("stockroom@example.com").count(), 1, "{said}");
    assert!(outcome.ok && said.contains("restock: ") && said.contains("approved and written"), "{said}");

    // A copy that comes after JetStream's duplicate window has passed looks like this: the same payload, stored again.
    let jetstream = async_nats::jetstream::new(async_nats::connect(dev.url("natsUrl")).await.unwrap());
    let stream = jetstream.get_stream(ACTION_STREAM).await.unwrap();
    eventually("both events are out", || async { stream.get_raw_message(2).await.is_ok() }).await;
    jetstream
        .publish("ai.action.confirmed", stream.get_raw_message(1).await.unwrap().payload)
        .await
        .unwrap()
        .await
        .unwrap();
    let last =
        dev.agent.prepare(request("mail.send", json!({"to": "a", "text": "b"}))).await.unwrap().pending_action.id;
    dev.agent.cancel(last, None).await.unwrap();

    let mut command = Process::command(built("examples/subscriber"));
    command.env("COUNTERSIGN_NATS_URL", dev.url("natsUrl")).env("SUBSCRIBER_DATABASE_URL", dev.url("databaseUrl"));
    let mut subscriber = Process::spawn(command, &dir.path().join("subscriber.log")).unwrap();
    let counts = async || {
        sqlx::query_as::<_, (String, i64)>("SELECT status, count FROM action_counts ORDER BY 1")
            .fetch_all(&db)
            .await
            .unwrap_or_default()
    };
    subscriber.ready("the subscriber", || async { counts().await.len() == 2 }).await.unwrap();
    assert_eq!(counts().await, [("cancelled".into(), 1), ("confirmed".into(), 2)]);
    dev.process.stop().await;
}
