//! Tools that a domain module serves, with the workspace example as the module.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use countersign_client::Confirm;
use countersign_e2e::*;
use countersign_local::{Process, Signal, free_port};
use countersign_proto::v1::tool_provider_service_client::ToolProviderServiceClient;
use countersign_proto::{CallApproval, CallClaims, Method, content_digest, lazy_channel, v1};
use countersign_types::{Action, BatchRequest, Code, Status};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

const SECRET: &str = "a secret that the gate and the module share";

struct Workspace {
    module: Process,
    port: u16,
    /// While set, the module's answers are lost on the way to the gate.
    is_muted: Arc<AtomicBool>,
    gate: Cluster,
}

impl Workspace {
    async fn start(flags: &[&str], timeout_seconds: u32) -> Self {
        let (port, is_muted) = (free_port().unwrap(), Arc::default());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let provider = format!(
            "[providers.workspace]\nkind = 'grpc'\nurl_env = 'WORKSPACE_URL'\nsecret_env = 'WORKSPACE_SECRET'\ntimeout_seconds = {timeout_seconds}"
        );
        let setup = Setup::default()
            .toml(&provider)
            .variable("WORKSPACE_URL", &format!("http://{}", listener.local_addr().unwrap()))
            .variable("WORKSPACE_SECRET", SECRET);
        let tools = [
            ("list_tables", "read"),
            ("create_table", "write"),
            ("add_field", "write"),
            ("add_row", "write"),
            ("drop_field", "danger"),
            ("unserved", "write"),
        ];
        let gate = tools
            .iter()
            .fold(setup, |setup, (name, tier)| {
                setup.tool(&format!("workspace.{name}"), &format!("provider = 'workspace'\ntier = '{tier}'"))
            })
            .start()
            .await;
        tokio::spawn(forward(listener, port, Arc::clone(&is_muted)));

        let mut command = Process::command(built("examples/workspace_module"));
        command
            .args(flags)
            .env("WORKSPACE_DATABASE_URL", &gate.shop_url)
            .env("WORKSPACE_SECRET", SECRET)
            .env("WORKSPACE_LISTEN", format!("127.0.0.1:{port}"));
        let mut workspace = Self {
            module: Process::spawn(command, &gate.dir.path().join("module.log")).unwrap(),
            port,
            is_muted,
            gate,
        };
        workspace.ready().await;
        workspace
    }

    async fn ready(&mut self) {
        let agent = self.gate.agent();
        self.module
            .ready("the module", || async { agent.read("workspace.list_tables", json!({})).await.is_ok() })
            .await
            .unwrap();
    }

    async fn tables_named_deals(&self) -> String {
        self.gate.value("SELECT count(*) FROM workspace.tables WHERE name = 'Deals'").await
    }

    /// Approves a new table, and kills the module in the middle of writing it.
    async fn crash(&mut self, after_commit: bool) -> Action {
        let id = self.gate.stage("workspace.create_table", json!({"name": "Deals"})).await.id;
        let held = Held::new(&self.gate.shop, "LOCK workspace.tables IN SHARE MODE").await;
        self.gate
            .person()
            .confirm_with(id, Confirm { wait: Some(Default::default()), ..Default::default() })
            .await
            .unwrap();
        self.gate.blocked("INSERT INTO workspace.tables").await;
        if after_commit {
            self.is_muted.store(true, Ordering::SeqCst);
            held.release().await;
            eventually("the module has committed", || async { self.tables_named_deals().await == "1" }).await;
            self.module.stop_with(Signal::SIGKILL).await;
        } else {
            self.module.stop_with(Signal::SIGKILL).await;
            held.release().await;
        }
        eventually("the gate has lost the module", || async {
            self.gate.agent().read("workspace.list_tables", json!({})).await.is_err()
        })
        .await;
        self.is_muted.store(false, Ordering::SeqCst);
        self.module.respawn().unwrap();
        self.ready().await;
        self.gate.agent().wait(id).await.unwrap().pending_action
    }
}

async fn forward(listener: TcpListener, port: u16, is_muted: Arc<AtomicBool>) {
    while let Ok((gate, _)) = listener.accept().await {
        let Ok(module) = TcpStream::connect(("127.0.0.1", port)).await else { continue };
        let is_muted = is_muted.clone();
        tokio::spawn(async move {
            let ((mut from_gate, mut to_gate), (mut from_module, mut to_module)) =
                (gate.into_split(), module.into_split());
            let answers = async {
                let (mut buffer, mut has_lost_bytes) = ([0; 8192], false);
                while let Ok(length @ 1..) = from_module.read(&mut buffer).await {
                    has_lost_bytes |= is_muted.load(Ordering::SeqCst);
                    if !has_lost_bytes {
                        _ = to_gate.write_all(&buffer[..length]).await;
                    }
                }
            };
            tokio::select! {
                _ = tokio::io::copy(&mut from_gate, &mut to_module) => {}
                () = answers => {}
            }
        });
    }
}

#[tokio::test]
async fn one_reviewed_plan_changes_schema_and_data() {
    let Workspace { gate, module: _module, .. } = Workspace::start(&[], 30).await;
    let plan: BatchRequest = serde_json::from_str(include_str!("../../../../examples/workspace/plan.json")).unwrap();
    let stale = gate.agent().prepare_batch(plan.clone()).await.unwrap().batch;
    assert_eq!(stale.actions[3].side_effects_summary.as_deref(), Some("Values that will be lost: 1."));
    gate.edit("UPDATE workspace.t1 SET f2 = '555-0101' WHERE f2 IS NULL").await;
    refused(gate.person().confirm_batch(stale.id, &["drop"]).await, Code::StaleVersion);

    let mut plan = plan;
    plan.conversation_id = "again".into();
    let id = gate.agent().prepare_batch(plan).await.unwrap().batch.id;
    refused(gate.person().confirm_batch(id, &["table"]).await, Code::ConfirmationRequired);
    assert_eq!(
        crate::batches::endings(&gate.person().confirm_batch(id, &["drop"]).await.unwrap().batch),
        ["confirmed"; 4]
    );

    let tables = json!([
        {"tableId": 1, "name": "Suppliers", "fields": [{"fieldId": 1, "name": "Company"}]},
        {"tableId": 2, "name": "Deals", "fields": [{"fieldId": 3, "name": "Amount"}]},
    ]);
    assert_eq!(gate.agent().read("workspace.list_tables", json!({})).await.unwrap(), tables);
    assert_eq!(gate.value("SELECT f3 + 1 FROM workspace.t2").await, "1201");
    let event = gate.published("COUNTERSIGN_DOMAIN_EVENTS").await.remove(0);
    assert_eq!(
        (event.subject.as_str(), &event.payload["approvedBy"]),
        ("workspace.table.created", &json!(["requester"]))
    );

    let theirs = gate
        .client(Who::agent().with("tenant", "globex"))
        .prepare(request("workspace.drop_field", json!({"fieldId": 1})))
        .await;
    assert_eq!(refused(theirs, Code::RecordNotFound).field.unwrap(), "/fieldId");
    let twin = gate.run("workspace.create_table", json!({"name": "Deals"})).await;
    assert!(twin.failure().unwrap().message.contains("unique"), "{twin:?}");
}

#[tokio::test]
async fn with_receipts_a_module_killed_before_or_after_its_commit_writes_once() {
    for after_commit in [false, true] {
        let mut workspace = Workspace::start(&[], 30).await;
        let action = workspace.crash(after_commit).await;
        assert_eq!(
            (action.status, workspace.tables_named_deals().await),
            (Status::Confirmed, "1".into()),
            "{action:?}"
        );
        assert!(workspace.gate.steps(action.id).await.iter().filter(|step| *step == "started").count() > 1);
    }
}

#[tokio::test]
async fn without_receipts_a_killed_module_is_never_called_again() {
    for (after_commit, tables) in [(false, "0"), (true, "1")] {
        let mut workspace = Workspace::start(&["--without-receipts"], 30).await;
        let action = workspace.crash(after_commit).await;
        assert!(action.failure().unwrap().is(Code::OutcomeUnknown), "{action:?}");
        assert_eq!(workspace.gate.steps(action.id).await, ["staged", "approved", "started", "failed"]);
        assert_eq!(workspace.tables_named_deals().await, tables);
    }
}

#[tokio::test]
async fn a_module_that_is_slow_or_down_gives_a_clear_answer_and_holds_up_no_other_tool() {
    let mut workspace = Workspace::start(&[], 2).await;
    let gate = &workspace.gate;
    let staged = gate.stage("workspace.create_table", json!({"name": "Deals"})).await;
    refused(gate.agent().prepare(request("workspace.unserved", json!({}))).await, Code::ProviderError);

    for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
        workspace.module.signal(signal);
        let (agent, person) = (gate.agent(), gate.person());
        let (prepared, confirmed, tools, other) = tokio::join!(
            agent.prepare(request("workspace.create_table", json!({"name": "More"}))),
            person.confirm(staged.id),
            agent.list_tools(),
            gate.run("update", set_price(signal as i64, 20)),
        );
        refused(prepared, Code::ProviderUnavailable);
        refused(confirmed, Code::ProviderUnavailable);
        assert_eq!((tools.unwrap().len(), other.status), (5, Status::Confirmed));
    }

    workspace.module.respawn().unwrap();
    workspace.ready().await;
    eventually("execution has reconnected", || async {
        workspace.gate.person().confirm(staged.id).await.is_ok_and(|outcome| outcome.ok)
    })
    .await;
}

#[tokio::test]
async fn a_module_runs_only_what_the_gate_signed() {
    let workspace = Workspace::start(&[], 30).await;
    let input_json = json!({"name": "Deals"}).to_string();
    let execute = async |method, secret: &str, signed_input: &str, is_approved: bool| {
        let mut claims = CallClaims::new(method, "workspace.create_table");
        (claims.digest, claims.approval) =
            (Some(content_digest(signed_input, &[])), is_approved.then(CallApproval::default));
        let mut request = tonic::Request::new(v1::ExecuteRequest { input_json: input_json.clone(), records: vec![] });
        request
            .metadata_mut()
            .insert("authorization", format!("Bearer {}", claims.sign(secret).unwrap()).parse().unwrap());
        let mut module =
            ToolProviderServiceClient::new(lazy_channel(&format!("http://127.0.0.1:{}", workspace.port)).unwrap());
        module.execute(request).await.map(drop).map_err(|status| status.code())
    };

    assert_eq!(
        execute(Method::Execute, &"another secret ".repeat(3), &input_json, true).await,
        Err(tonic::Code::Unauthenticated)
    );
    assert_eq!(execute(Method::Preview, SECRET, &input_json, true).await, Err(tonic::Code::Unauthenticated));
    assert_eq!(execute(Method::Execute, SECRET, "{}", true).await, Err(tonic::Code::Unauthenticated));
    assert_eq!(execute(Method::Execute, SECRET, &input_json, false).await, Err(tonic::Code::PermissionDenied));
    assert_eq!(workspace.tables_named_deals().await, "0");
    assert_eq!(execute(Method::Execute, SECRET, &input_json, true).await, Ok(()));
}
