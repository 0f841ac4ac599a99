//! The gate's answers as tool results.

use countersign_domain::config::WAIT_TOOL;
use countersign_domain::message::ASK_ANEW;
use countersign_types::{Action, Error, ExecutionResult, Status};
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Deserialize;
use serde_json::{Value, json};

use super::ASK_AGAIN;

/// The output of a tool that an MCP server ran.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct McpOutput {
    content: Vec<ContentBlock>,
    structured_content: Option<Value>,
}

impl McpOutput {
    fn of(output: &Value) -> Self {
        let own = output.is_object().then(|| Self::deserialize(output).ok()).flatten();
        let mut own = own.unwrap_or_else(|| Self {
            content: vec![ContentBlock::text(output.to_string())],
            structured_content: output.is_object().then(|| output.clone()),
        });
        // Many clients give the model only the text.
        if own.content.iter().all(|block| block.as_text().is_none_or(|block| block.text.is_empty())) {
            own.content.extend(own.structured_content.as_ref().map(|value| ContentBlock::text(value.to_string())));
        }
        own
    }
}

pub fn read(output: Value) -> CallToolResult {
    let McpOutput { content, structured_content } = McpOutput::of(&output);
    let mut result = CallToolResult::success(content);
    result.structured_content = structured_content;
    result
}

pub fn action(action: &Action, model_message: &str) -> CallToolResult {
    let id = action.id;
    let message = match model_message.strip_suffix(ASK_ANEW) {
        Some(said) => {
            format!("{said}To ask for it anew, call again with \"{ASK_AGAIN}\": \"{id}\" added to the arguments.")
        }
        None if action.status.has_ended() => model_message.to_owned(),
        None => format!("{model_message}\nTo get the outcome, call {WAIT_TOOL} with \"pendingActionId\": \"{id}\"."),
    };
    let mut content = vec![ContentBlock::text(&message)];
    if let Some(result) = action.execution_result.as_ref().filter(|result| !result.output.is_null()) {
        content.extend(McpOutput::of(&result.output).content);
    }
    let mut result = match action.status {
        Status::Pending | Status::Executing | Status::Confirmed => CallToolResult::success(content),
        Status::Failed | Status::Cancelled | Status::Expired => CallToolResult::error(content),
    };
    // Some clients give the model only this part.
    result.structured_content = Some(json!({
        "status": action.status,
        "pendingActionId": id,
        "approvalUrl": action.approval_url,
        "modelMessage": message,
        "executionResult": briefly(action),
        "failedRecords": action.failed_records,
    }));
    result
}

/// A change can write ten thousand rows, and a model has no use for their ids. Its output has the counts and new keys.
fn briefly(action: &Action) -> Option<ExecutionResult> {
    const MAX_IDS: usize = 100;
    let mut result = action.execution_result.clone()?;
    if !action.record_groups.is_empty() && result.record_ids.len() > MAX_IDS {
        result.record_ids.truncate(MAX_IDS);
        result.truncated = true;
    }
    Some(result)
}

pub fn refusal(error: &Error) -> CallToolResult {
    let message = error.model_message();
    let mut result = CallToolResult::error(vec![ContentBlock::text(&message)]);
    result.structured_content = Some(
        json!({"status": "refused", "code": error.code.to_string(), "field": error.field, "modelMessage": message}),
    );
    result
}
