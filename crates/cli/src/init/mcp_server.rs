//! A tool for each that an MCP server lists.

use anyhow::Result;
use countersign_domain::config::McpServer;
use countersign_providers::{McpToolSurvey, survey_mcp_server};
use countersign_types::Tier;
use toml::Table;

use super::draft::{Draft, Section, key};

/// The argument by which a write is taken to replace a whole document.
const CONTENT: &str = "content";

pub async fn draft(
    provider: &str,
    tenant: &str,
    server: &McpServer,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Draft> {
    let offered = survey_mcp_server(provider, server, variable).await?;
    let mut provider_keys = vec![key("kind", "mcp")];
    match server.clone() {
        McpServer::Stdio { program, arguments, pass_env } => {
            provider_keys.push(key("command", [vec![program], arguments].concat()));
            provider_keys.extend((!pass_env.is_empty()).then(|| key("pass_env", pass_env)));
        }
        McpServer::Http { url_env, token_env } => {
            provider_keys.push(key("url_env", url_env));
            provider_keys.extend(token_env.map(|name| key("token_env", name)));
        }
    }
    let caution = "The tiers are the server's own word, and danger where it gave none. Check each read: it runs without approval.";
    let mut draft = Draft { notes: vec![caution.into()], ..Draft::new(tenant, provider, provider_keys) };

    let declared = |tool: &McpToolSurvey| format!("{provider}.{}", tool.name);
    for tool in &offered {
        let mut keys =
            vec![key("mcp_tool", &*tool.name), key("tier", tool.suggested_tier.to_string()), key("tenant", tenant)];
        if let Some(read) = read_before(tool, &offered) {
            let arguments: Table = read.required_arguments.iter().map(|name| key(name, &**name)).collect();
            let preview = [key("tool", declared(read)), key("arguments", arguments), key("after", CONTENT)];
            keys.push(key("preview", Table::from_iter(preview)));
        }
        let summary = tool.description.split(['\n', '.']).find(|part| !part.trim().is_empty());
        let comments = summary.map(|summary| format!("{:.110}.", summary.trim())).into_iter().collect();
        draft.add(Section { name: declared(tool), comments, keys, misfit: None });
    }
    Ok(draft)
}

/// For a write of `content` to some place, the read that needs just that place, and whose name ends alike.
fn read_before<'a>(write: &McpToolSurvey, offered: &'a [McpToolSurvey]) -> Option<&'a McpToolSurvey> {
    let place: Vec<_> = write.required_arguments.iter().filter(|name| *name != CONTENT).collect();
    if write.suggested_tier == Tier::Read || place.is_empty() || !write.arguments.iter().any(|name| name == CONTENT) {
        return None;
    }
    let noun = write.name.rsplit(['_', '-']).next()?;
    let reads = offered.iter().filter(|read| {
        read.suggested_tier == Tier::Read
            && (read.name.starts_with("read") || read.name.starts_with("get"))
            && read.name.ends_with(noun)
            && read.required_arguments.iter().eq(place.iter().copied())
    });
    reads.min_by_key(|read| !read.name.contains("text"))
}
