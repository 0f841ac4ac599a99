//! Tools that an MCP server runs. It keeps no receipts, so a call that ends in doubt is never made again.

mod http_client;
mod preview;
mod server;
mod survey;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use countersign_domain::action::{StoredAction, past_deadline};
use countersign_domain::caller::Agent;
use countersign_domain::config::{Config, McpPreview, McpServer, McpTool, Problem, Tool};
use countersign_store::Approved;
use countersign_types::{Code, FailedRecord, Receipt, RecordVersion, Result, ToolDescription};
use serde_json::{Value, json};
use server::{Address, Server};
pub use survey::{McpToolSurvey, survey_mcp_server};
use tokio::time::timeout_at;

use crate::provider::{Backend, Provider};
use crate::{Contract, PreviewRequest, Previewed, RunError, Setup, Traits};

/// A server, with the configuration that says which of its tools are offered.
pub struct Gated {
    server: Server,
    config: Arc<Config>,
}

impl Gated {
    pub fn new(setup: &Setup<'_>, server: &McpServer, timeout: Duration) -> Result<Self, Problem> {
        let address = Address::resolve(server, |key, name| setup.required(key, name))?;
        Ok(Self {
            server: Server::new(setup.name, address, timeout, &setup.config.limits),
            config: setup.config.clone(),
        })
    }
}

#[async_trait]
impl Provider for Gated {
    async fn open<'a>(&'a self, tool: &'a Tool) -> Result<(Arc<Contract>, Box<dyn Backend + 'a>)> {
        let bound = self.server.bind(tool, &self.config)?;
        Ok((bound.describe().await?, Box::new(bound)))
    }
}

/// A declared tool, with its server.
pub struct BoundTool<'a> {
    server: &'a Server,
    tool: &'a Tool,
    spec: &'a McpTool,
    /// With the server's own name for the read.
    preview: Option<(&'a McpPreview, &'a str)>,
}

impl BoundTool<'_> {
    async fn describe(&self) -> Result<Arc<Contract>> {
        let (offered, name) = (self.server.tools().await?, &self.spec.server_name);
        let find = |name: &str| {
            let missing = || Code::SchemaDrift.error(format_args!("the MCP server has no tool {name:?}"));
            offered.iter().find(|tool| tool.name == name).ok_or_else(missing)
        };
        let listed = find(name)?;
        if let Some((preview, read)) = self.preview {
            find(read)?;
            let takes =
                |argument: &str| listed.input_schema.get("properties").is_some_and(|all| all.get(argument).is_some());
            if let Some(unknown) = preview.arguments.values().chain(&preview.after).find(|argument| !takes(argument)) {
                return Err(
                    Code::SchemaDrift.error(format_args!("the preview names {unknown:?}, which {name:?} doesn't take"))
                );
            }
        }
        let described = ToolDescription {
            description: listed.description.as_deref().unwrap_or_default().into(),
            input_schema: listed.schema_as_json_value(),
            intent: self.spec.intent,
            revision: json!([self.server.identity(), name, self.preview]).to_string(),
            ..ToolDescription::default()
        };
        self.server.contracts.of(self.tool, described)
    }

    async fn call(&self, approved: &Approved) -> Result<Receipt, RunError> {
        let answer = self.server.call(&self.spec.server_name, approved.input(), || approved.check_deadline()).await?;
        let error = answer.is_error.then(|| Code::ProviderError.failure(answer.text));
        Ok(Receipt { error, output: answer.output, ..Receipt::default() })
    }
}

#[async_trait]
impl Backend for BoundTool<'_> {
    fn traits(&self) -> Traits {
        Traits { has_own_defaults: true, is_opaque: true, ..Traits::default() }
    }

    async fn read(&self, _: &Agent, input: &Value) -> Result<Value> {
        let answer = self.server.read(&self.spec.server_name, input).await?;
        if answer.is_error { Err(Code::InvalidInput.error(answer.text)) } else { Ok(answer.output) }
    }

    async fn preview(&self, request: &PreviewRequest<'_>) -> Result<Previewed> {
        self.preview_by_reading(request).await.map(Into::into)
    }

    async fn changed_since(&self, action: &StoredAction) -> Result<Vec<String>> {
        let mut changed = Vec::new();
        for record in action.expected_records() {
            if record.version != Some(&self.version(record.record_id).await?) {
                changed.push(record.record_id.into());
            }
        }
        Ok(changed)
    }

    async fn write(&self, approved: Approved) -> Result<Receipt, RunError> {
        let Some(record) = approved.records().first() else { return self.call(&approved).await };
        // The check isn't atomic with the write, but at least this replica's own writes can't come between the two.
        let turn = timeout_at(approved.deadline(), self.server.turn.lock()).await;
        let _turn = turn.map_err(|_| RunError::Refused(past_deadline()))?;
        match self.version(&record.record_id).await {
            Ok(version) if Some(&version) == record.record_version.as_ref() => {}
            Ok(_) => return Ok(Receipt::all_failed(vec![FailedRecord::stale(&record.record_id)])),
            Err(error) => return Ok(Receipt::failed(error.context("not run, because the check before it failed"))),
        }
        let receipt = self.call(&approved).await?;
        let version = self.version(&record.record_id).await.ok();
        Ok(Receipt { written: vec![RecordVersion { record_id: record.record_id.clone(), version }], ..receipt })
    }
}
