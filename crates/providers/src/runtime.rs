//! Tools that the agent's own process runs. The gate knows only what that process tells it.

use std::sync::Arc;

use async_trait::async_trait;
use countersign_domain::action::StoredAction;
use countersign_domain::caller::Agent;
use countersign_domain::config::{Tool, ToolKind};
use countersign_store::Approved;
use countersign_types::{Code, Error, Receipt, Result, ToolDescription};
use serde_json::Value;

use crate::contract::Contracts;
use crate::provider::{Backend, Provider};
use crate::{Contract, PreviewRequest, Previewed, RunError, Traits};

#[derive(Default)]
pub struct Runtime(Contracts);

struct RuntimeTool;

fn runtime_only() -> Error {
    Code::Internal.error("only the agent's runtime can run this tool")
}

#[async_trait]
impl Provider for Runtime {
    async fn open<'a>(&'a self, tool: &'a Tool) -> Result<(Arc<Contract>, Box<dyn Backend + 'a>)> {
        let ToolKind::Runtime(own) = &tool.kind else {
            return Err(Code::Internal.error("the tool is not a runtime's"));
        };
        let described = ToolDescription {
            input_schema: own.input_schema.clone(),
            intent: own.intent,
            skips_records: own.skips_records,
            ..Default::default()
        };
        Ok((self.0.of(tool, described)?, Box::new(RuntimeTool)))
    }
}

#[async_trait]
impl Backend for RuntimeTool {
    async fn read(&self, _: &Agent, _: &Value) -> Result<Value> {
        Err(runtime_only())
    }

    async fn preview(&self, request: &PreviewRequest<'_>) -> Result<Previewed> {
        Ok(request.sent.cloned().unwrap_or_default().into())
    }

    /// The runtime sends its records' versions with its claim.
    async fn changed_since(&self, _: &StoredAction) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn write(&self, _: Approved) -> Result<Receipt, RunError> {
        Err(RunError::Refused(runtime_only()))
    }

    fn traits(&self) -> Traits {
        Traits { runs_in_runtime: true, ..Traits::default() }
    }
}
