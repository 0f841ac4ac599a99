//! What a server offers, for `countersign init`.

use std::time::Duration;

use countersign_domain::config::{Limits, McpServer, Problem};
use countersign_types::{Code, Result, Tier};

use super::{Address, Server};

pub struct McpToolSurvey {
    pub name: String,
    pub description: String,
    /// From the server's annotations, which are only its word. With none, it is `danger`.
    pub suggested_tier: Tier,
    pub arguments: Vec<String>,
    pub required_arguments: Vec<String>,
}

/// `variable` reads the environment.
pub async fn survey_mcp_server(
    name: &str,
    server: &McpServer,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Vec<McpToolSurvey>> {
    let required =
        |_: &str, name: &str| variable(name).ok_or_else(|| Problem::new(&[], format!("{name} is not set"), ""));
    let address = Address::resolve(server, required).map_err(|problem| Code::InvalidRequest.error(problem.message))?;
    // A launcher such as npx may have to download the server first.
    let tools = Server::new(name, address, Duration::from_mins(2), &Limits::default()).tools().await?;
    let surveyed = tools.into_iter().map(|tool| {
        let (schema, hints) = (tool.schema_as_json_value(), tool.annotations.unwrap_or_default());
        let required = schema["required"].as_array().into_iter().flatten();
        McpToolSurvey {
            name: tool.name.into(),
            description: tool.description.unwrap_or_default().into(),
            suggested_tier: match (hints.read_only_hint, hints.destructive_hint) {
                (Some(true), _) => Tier::Read,
                (_, Some(false)) => Tier::Write,
                _ => Tier::Danger,
            },
            arguments: schema["properties"].as_object().into_iter().flat_map(|all| all.keys().cloned()).collect(),
            required_arguments: required.filter_map(|name| Some(name.as_str()?.to_owned())).collect(),
        }
    });
    Ok(surveyed.collect())
}
