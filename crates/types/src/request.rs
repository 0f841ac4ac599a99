use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Binding, Failure, JsonText, Preview, QueueMode, Status, WriteGate};

/// One write that an agent asks for.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct PrepareRequest {
    pub tool_name: String,
    #[schema(value_type = Object)]
    pub input: JsonText,
    pub write_gate: WriteGate,
    pub conversation_id: Option<String>,
    /// The model's id for this call. The same id always answers with the same action.
    pub call_id: Option<String>,
    pub queue_mode: Option<QueueMode>,
    /// For a `runtime` tool: a [`Preview`] of what it would change.
    #[schema(value_type = Option<Preview>)]
    pub preview: Option<JsonText>,
    /// A small object of the runtime's own, which the action and its events give back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    metadata: Option<JsonText>,
}

impl PrepareRequest {
    pub fn new(tool_name: impl Into<String>, input: impl Into<JsonText>, write_gate: WriteGate) -> Self {
        Self {
            tool_name: tool_name.into(),
            input: input.into(),
            write_gate,
            conversation_id: None,
            call_id: None,
            queue_mode: None,
            preview: None,
            metadata: None,
        }
    }

    /// Names the call, so that a replay finds its action in any state.
    pub fn call(mut self, conversation_id: impl Into<String>, call_id: impl Into<String>) -> Self {
        self.conversation_id = Some(conversation_id.into());
        self.call_id = Some(call_id.into());
        self
    }

    pub fn preview(mut self, preview: &Preview) -> Self {
        self.preview = Some(serde_json::json!(preview).into());
        self
    }

    /// Attaches a small JSON object, which the action and its events give back.
    pub fn metadata(mut self, metadata: impl Into<JsonText>) -> Self {
        self.metadata = Some(metadata.into());
        self
    }

    pub fn sent_metadata(&self) -> Option<&JsonText> {
        self.metadata.as_ref()
    }
}

/// Calls that are staged together or not at all.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct BatchRequest {
    pub calls: Vec<BatchCall>,
    pub write_gate: WriteGate,
    pub conversation_id: String,
    /// A plan needs one.
    pub title: Option<String>,
    pub queue_mode: Option<QueueMode>,
}

impl BatchRequest {
    pub fn new(conversation_id: impl Into<String>, calls: Vec<BatchCall>, write_gate: WriteGate) -> Self {
        Self { calls, write_gate, conversation_id: conversation_id.into(), title: None, queue_mode: None }
    }

    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct BatchCall {
    pub call_id: String,
    pub tool_name: String,
    #[schema(value_type = Object)]
    pub input: JsonText,
    #[serde(default)]
    pub bindings: Vec<Binding>,
    /// For a `runtime` tool: a [`Preview`] of what it would change.
    #[schema(value_type = Option<Preview>)]
    pub preview: Option<JsonText>,
    /// A small object of the runtime's own, which the action and its events give back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    metadata: Option<JsonText>,
}

impl BatchCall {
    pub fn new(call_id: impl Into<String>, tool_name: impl Into<String>, input: impl Into<JsonText>) -> Self {
        Self {
            call_id: call_id.into(),
            tool_name: tool_name.into(),
            input: input.into(),
            bindings: Vec::new(),
            preview: None,
            metadata: None,
        }
    }

    /// Fills `pointer` in this call's input from `result_pointer` in an earlier call's result.
    pub fn bind(mut self, pointer: &str, from_call_id: &str, result_pointer: &str) -> Self {
        self.bindings.push(Binding {
            pointer: pointer.into(),
            from_call_id: from_call_id.into(),
            result_pointer: result_pointer.into(),
        });
        self
    }

    /// Attaches a small JSON object, which the action and its events give back.
    pub fn metadata(mut self, metadata: impl Into<JsonText>) -> Self {
        self.metadata = Some(metadata.into());
        self
    }

    pub fn sent_metadata(&self) -> Option<&JsonText> {
        self.metadata.as_ref()
    }
}

/// How a runtime's own tool went.
#[derive(Debug, Clone)]
pub enum Report {
    /// It ran, and answered this.
    Output(JsonText),
    /// It failed. Use the code `outcome_unknown` if it may have written.
    Error(Failure),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListFilter {
    pub status: Option<Status>,
    /// Only actions that have left `pending`.
    pub past: Option<bool>,
    pub agent_id: Option<String>,
    pub tool_name: Option<String>,
    pub conversation_id: Option<String>,
    /// 50 by default, and 200 at most. A page of large actions is shorter.
    pub page_size: Option<u32>,
    pub page_token: Option<String>,
}
