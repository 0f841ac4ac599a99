//! The Rust SDK's module server, in the test's own process.

use countersign_client::module::{Call, Module, ReadTool, ToolResult};
use countersign_e2e::*;
use countersign_types::ToolDescription;
use serde_json::{Value, json};
use sqlx::PgConnection;
use tokio::net::TcpListener;
use tokio::process::Command;

const SECRET: &str = "a secret that the gate and the module share";

struct Greet;

impl ReadTool for Greet {
    type Input = Value;

    fn describe(&self) -> ToolDescription {
        ToolDescription { input_schema: json!({"type": "object"}), ..Default::default() }
    }

    async fn describe_for(&self, call: &Call) -> ToolResult<ToolDescription> {
        Ok(ToolDescription { description: format!("Greets {}", call.requester.tenant_id), ..self.describe() })
    }

    async fn read(&self, _: &mut PgConnection, _: &Call, _: Value) -> ToolResult<Value> {
        Ok(json!("hello"))
    }
}

#[tokio::test]
async fn a_module_serves_tls_and_describes_its_tools_for_whoever_asks() {
    let dir = scratch_dir();
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out certificate \
                     -subj /CN=module -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    crate::cli::printed(Command::new("openssl").current_dir(&dir).args(arguments.split(' ')).output().await.unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let gate = Setup::default()
        .toml("[providers.module]\nkind = 'grpc'\nurl_env = 'MODULE_URL'\nsecret_env = 'MODULE_SECRET'")
        .tool("greet", "provider = 'module'\ntier = 'read'")
        .variable("MODULE_URL", &format!("https://{}", listener.local_addr().unwrap()))
        .variable("MODULE_SECRET", SECRET)
        .variable("SSL_CERT_FILE", dir.path().join("certificate").to_str().unwrap())
        .start()
        .await;
    let [certificate, key] = ["certificate", "key"].map(|name| std::fs::read(dir.path().join(name)).unwrap());
    tokio::spawn(
        Module::new(gate.shop.clone(), SECRET).tls(certificate, key).read_tool("greet", Greet).serve(listener),
    );

    assert_eq!(gate.agent().read("greet", json!({})).await.unwrap(), "hello");
    for tenant in ["acme", "globex"] {
        let tools = gate.client(Who::agent().with("tenant", tenant)).list_tools().await.unwrap();
        assert!(tools.iter().any(|tool| tool.description == format!("Greets {tenant}")), "{tools:?}");
    }
}
