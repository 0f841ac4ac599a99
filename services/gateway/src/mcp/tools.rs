//! The agent's tools as MCP lists them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use countersign_domain::config::{WAIT_TOOL, former_portable_name, portable_name};
use countersign_types::{Code, Result, Tier, ToolInfo};
use rmcp::model::{Tool, ToolAnnotations, object};
use serde_json::json;

use super::McpServer;

pub const ASK_AGAIN: &str = "countersignAskAgain";

/// Declared names by portable name. The configuration keeps those apart, so all agents can share one map.
#[derive(Clone, Default)]
pub struct Names(Arc<Mutex<HashMap<String, String>>>);

impl Names {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl McpServer {
    /// A runtime tool is left out, since an MCP client can't claim and run it.
    pub(super) async fn tools(&self) -> Result<Vec<Tool>> {
        let mut declared = self.prepare.list_tools().await?;
        declared.retain(|tool| !tool.runs_in_runtime);
        for ToolInfo { name, .. } in &declared {
            self.names.lock().extend([former_portable_name(name), portable_name(name)].map(|key| (key, name.clone())));
        }
        Ok(declared.into_iter().map(listed).chain([wait_tool()]).collect())
    }

    pub(super) async fn declared_name(&self, portable: &str) -> Result<String> {
        if !self.names.lock().contains_key(portable) {
            self.tools().await?;
        }
        let unknown = || Code::ToolNotWhitelisted.error(format_args!("this agent has no tool named {portable:?} now"));
        self.names.lock().get(portable).cloned().ok_or_else(unknown)
    }
}

fn listed(tool: ToolInfo) -> Tool {
    let mut schema = object(tool.input_schema);
    schema.insert("type".into(), "object".into());
    if tool.tier != Tier::Read
        && let Some(properties) = schema.entry("properties").or_insert(json!({})).as_object_mut()
    {
        let usage = "Leave this out, unless the user wants a call that has ended to be made anew. Then it is that call's pendingActionId.";
        properties.insert(ASK_AGAIN.into(), json!({"type": "string", "description": usage}));
    }
    let hints = ToolAnnotations::new().read_only(tool.tier == Tier::Read).destructive(tool.tier == Tier::Danger);
    let description = if tool.description.is_empty() { tool.name.clone() } else { tool.description };
    Tool::new(portable_name(&tool.name), description, schema).with_annotations(hints)
}

fn wait_tool() -> Tool {
    let schema = json!({
        "type": "object",
        "properties": {"pendingActionId": {"type": "string", "description": "From a result whose status was pending or executing."}},
        "required": ["pendingActionId"],
    });
    let description = "Waits for a person's decision on a write, and gives its outcome. It can't approve anything.";
    Tool::new(WAIT_TOOL, description, object(schema)).with_annotations(ToolAnnotations::new().read_only(true))
}
