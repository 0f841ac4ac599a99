//! What an agent gets without approval: its tools, and their reads.

use countersign_domain::caller::Agent;
use countersign_domain::ending::beginning_of;
use countersign_domain::intake::{self, json_size};
use countersign_domain::policy::Access;
use countersign_types::{JsonText, Result, ToolInfo, WriteGate};
use serde_json::{Value, json};

use crate::Prepare;

impl Prepare {
    /// A tool whose provider can't describe it now is left out, so that it doesn't take the others with it.
    pub async fn tools(&self, agent: &Agent) -> Result<Vec<ToolInfo>> {
        let access = Access::new(&self.gate.config, &agent.requester, &agent.features)?;
        let overrides = self.gate.store.override_policies(&agent.requester).await?;
        let usable = access.agent.tools.iter().filter_map(|name| {
            access
                .read(name)
                .or_else(|_| access.write(name, WriteGate::PerWrite, &overrides).map(|write| write.tool))
                .ok()
        });
        let opened = futures::future::join_all(usable.map(|tool| self.providers.open(tool))).await;
        let described = opened
            .into_iter()
            .filter_map(|tool| tool.inspect_err(|error| tracing::warn!(%error, "a tool is not listed")).ok());
        Ok(described
            .map(|open| ToolInfo {
                name: open.tool.name.clone(),
                description: open.description().into(),
                tier: open.tool.tier,
                input_schema: open.contract.schema.source().clone(),
                runs_in_runtime: open.runs_in_runtime(),
            })
            .collect())
    }

    pub async fn run_read(&self, agent: &Agent, tool_name: &str, input: &JsonText) -> Result<Value> {
        let config = &self.gate.config;
        let tool = Access::new(config, &agent.requester, &agent.features)?.read(tool_name)?;
        let mut input = intake::input(input, &config.limits)?;
        let tool = self.providers.open(tool).await?;
        tool.contract.schema.apply_defaults(&mut input);
        tool.contract.schema.validate(&input, &[])?;

        let output = tool.read(&agent.requester, &input).await?;
        let limit = config.limits.result_bytes;
        Ok(if json_size(&output) > limit {
            json!({"truncated": true, "beginning": beginning_of(&output, limit)})
        } else {
            output
        })
    }
}
