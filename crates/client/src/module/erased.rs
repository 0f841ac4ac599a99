//! Tools with their input types erased, so that one map can hold them.

use async_trait::async_trait;
use countersign_types::{Code, Preview, Receipt, ToolDescription};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sqlx::PgConnection;

use super::{Call, ReadTool, ToolResult, WriteTool};

#[async_trait]
pub trait Write: Send + Sync {
    async fn describe(&self, call: Option<&Call>) -> ToolResult<ToolDescription>;
    async fn preview(&self, db: &mut PgConnection, call: &Call, input_json: &str) -> ToolResult<Preview>;
    async fn version(&self, db: &mut PgConnection, call: &Call, record_id: &str) -> ToolResult<Option<String>>;
    async fn execute(&self, db: &mut PgConnection, call: &Call, input_json: &str) -> ToolResult<Receipt>;
}

#[async_trait]
pub trait Read: Send + Sync {
    async fn describe(&self, call: Option<&Call>) -> ToolResult<ToolDescription>;
    async fn read(&self, db: &mut PgConnection, call: &Call, input_json: &str) -> ToolResult<Value>;
}

fn typed<T: DeserializeOwned>(input_json: &str) -> ToolResult<T> {
    Ok(serde_json::from_str(input_json).map_err(|error| Code::InvalidInput.error(error))?)
}

#[async_trait]
impl<T: WriteTool> Write for T {
    async fn describe(&self, call: Option<&Call>) -> ToolResult<ToolDescription> {
        match call {
            Some(call) => self.describe_for(call).await,
            None => Ok(WriteTool::describe(self)),
        }
    }

    async fn preview(&self, db: &mut PgConnection, call: &Call, input_json: &str) -> ToolResult<Preview> {
        let input = typed(input_json)?;
        WriteTool::preview(self, db, call, input).await
    }

    async fn version(&self, db: &mut PgConnection, call: &Call, record_id: &str) -> ToolResult<Option<String>> {
        WriteTool::version(self, db, call, record_id).await
    }

    async fn execute(&self, db: &mut PgConnection, call: &Call, input_json: &str) -> ToolResult<Receipt> {
        let input = typed(input_json)?;
        WriteTool::execute(self, db, call, input).await
    }
}

#[async_trait]
impl<T: ReadTool> Read for T {
    async fn describe(&self, call: Option<&Call>) -> ToolResult<ToolDescription> {
        match call {
            Some(call) => self.describe_for(call).await,
            None => Ok(ReadTool::describe(self)),
        }
    }

    async fn read(&self, db: &mut PgConnection, call: &Call, input_json: &str) -> ToolResult<Value> {
        let input = typed(input_json)?;
        ReadTool::read(self, db, call, input).await
    }
}
