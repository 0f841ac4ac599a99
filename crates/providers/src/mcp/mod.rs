//! Tools that an MCP server runs. It keeps no receipts, so a call that ends in doubt is never made again.

mod preview;
mod server;
mod survey;

use std::sync::Arc;

use countersign_domain::config::{McpPreview, McpTool, Tool};
use countersign_store::Approved;
use countersign_types::{Code, FailedRecord, Receipt, RecordVersion, Result, ToolDescription};
use serde_json::{Value, json};
pub use server::{Address, Server};
pub use survey::{McpToolSurvey, survey_mcp_server};

use crate::{Contract, RunError};

/// A declared tool, with its server.
pub struct BoundTool<'a> {
    server: &'a Server,
    tool: &'a Tool,
    spec: &'a McpTool,
    /// With the server's own name for the read.
    preview: Option<(&'a McpPreview, &'a str)>,
}

impl BoundTool<'_> {
    pub async fn describe(&self) -> Result<Arc<Contract>> {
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

    pub async fn read(&self, input: &Value) -> Result<Value> {
        let answer = self.server.read(&self.spec.server_name, input).await?;
        if answer.is_error { Err(Code::InvalidInput.error(answer.text)) } else { Ok(answer.output) }
    }

    pub async fn execute(&self, approved: Approved) -> Result<Receipt, RunError> {
        let Some(record) = approved.records().first() else { return self.call(&approved).await };
        // The check isn't atomic with the write, but at least this replica's own writes can't come between the two.
        let _turn = self.server.turn.lock().await;
        match self.version(&record.record_id).await {
            Ok(version) if Some(&version) == record.record_version.as_ref() => {}
            Ok(_) => return Ok(Receipt::all_failed(vec![FailedRecord::stale(&record.record_id)])),
            Err(error) => return Ok(Receipt::failed(error.context("not run, because the check before it failed"))),
        }
        let receipt = self.call(&approved).await?;
        let version = self.version(&record.record_id).await.ok();
        Ok(Receipt { written: vec![RecordVersion { record_id: record.record_id.clone(), version }], ..receipt })
    }

    async fn call(&self, approved: &Approved) -> Result<Receipt, RunError> {
        let answer = self.server.call(&self.spec.server_name, approved.input()).await?;
        let error = answer.is_error.then(|| Code::ProviderError.failure(answer.text));
        Ok(Receipt { error, output: answer.output, ..Receipt::default() })
    }
}
