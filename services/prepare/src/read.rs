//! What an agent gets without approval: its tools, and their reads.

use std::time::Duration;

use countersign_domain::caller::Agent;
use countersign_domain::config::Tool;
use countersign_domain::ending::beginning_of;
use countersign_domain::intake::{self, json_size};
use countersign_domain::policy::Access;
use countersign_types::{Code, JsonText, Result, ToolInfo, WriteGate};
use serde_json::{Value, json};

use crate::Prepare;

/// Well inside the time that clients give a listing.
const DESCRIBE_PATIENCE: Duration = Duration::from_secs(10);

impl Prepare {
    /// A tool whose provider can't describe it now is left out, so that it doesn't take the others with it.
    pub async fn list_tools(&self, agent: &Agent) -> Result<Vec<ToolInfo>> {
        let access = Access::new(&self.gate.config, &agent.requester, &agent.features)?;
        let overrides = self.gate.store.background(&agent.requester, None, &[]).await?.overrides;
        let usable = access.agent.tools.iter().filter_map(|name| {
            access
                .read(name)
                .or_else(|_| access.write(name, WriteGate::PerWrite, &overrides).map(|write| write.tool))
                .ok()
        });
        let open = async |tool: &'_ Tool| {
            let opened = tokio::time::timeout(DESCRIBE_PATIENCE, self.providers.open(tool, &agent.requester)).await;
            let opened = opened.unwrap_or_else(|_| Err(Code::ProviderUnavailable.error("its provider is too slow")));
            let open =
                opened.inspect_err(|error| tracing::warn!(tool = tool.name, %error, "a tool is not listed")).ok()?;
            Some(ToolInfo {
                name: tool.name.clone(),
                description: open.description().into(),
                tier: tool.tier,
                input_schema: open.listed_schema(access.max_records(tool)),
                runs_in_runtime: open.traits().runs_in_runtime,
            })
        };
        let listings: Vec<_> = usable.map(&open).collect();
        Ok(futures::future::join_all(listings).await.into_iter().flatten().collect())
    }

    pub async fn read(&self, agent: &Agent, tool_name: &str, input: &JsonText) -> Result<Value> {
        let config = &self.gate.config;
        let tool = Access::new(config, &agent.requester, &agent.features)?.read(tool_name)?;
        let mut input = intake::input(input, &config.limits)?;
        let tool = self.providers.open(tool, &agent.requester).await?;
        self.inputs.normalize(&tool, &agent.requester, &mut input, &[]).await?;

        let output = tool.read(agent, &input).await?;
        let limit = config.limits.result_bytes;
        Ok(if json_size(&output) > limit {
            json!({"truncated": true, "beginning": beginning_of(&output, limit)})
        } else {
            output
        })
    }
}
