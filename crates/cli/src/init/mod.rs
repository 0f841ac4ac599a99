//! `countersign init`: a first configuration, from a database, an HTTP API or an MCP server.

mod draft;
mod http_api;
mod mcp_server;
mod offer;
mod platform;
mod secrets;
mod sql_tools;
mod table_tools;
mod tables;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anstream::println;
use anyhow::{Context, Result, bail, ensure};
use countersign_domain::config::{Config, McpServer, Source};
use countersign_providers::{Findings, Privilege, Providers};
use draft::{AGENT, Draft};
use serde_json::json;

use crate::dev::{DEFAULT_DIR, Identity, Remembered, StateDir};
use crate::render::style::{BOLD, DIM};
use crate::render::{self, shell_word};
use crate::serve::GATEWAY_PORT;
use crate::settings::{DEFAULT_CONFIG, variable};

const DEFAULT_TENANT: &str = "default";
const TOKEN_DAYS: u64 = 90;

#[derive(clap::Args)]
pub struct Args {
    /// The Postgres database whose tables the agent is to work on; it is only read
    #[arg(env = "DATABASE_URL", hide_env_values = true)]
    database_url: Option<String>,
    /// Declare three tools that take SQL, instead of four for each table
    #[arg(long, conflicts_with_all = ["mcp_url", "command"])]
    sql: bool,
    /// Only these tables, with commas between [default: all]
    #[arg(long, value_delimiter = ',')]
    tables: Vec<String>,
    /// The column that says whose a row is [default: tenant_id or tenant, where there is one]
    #[arg(long, value_name = "COLUMN")]
    tenant_column: Option<String>,
    #[command(flatten)]
    api: http_api::Args,
    /// Gate this MCP server instead of a database
    #[arg(long, value_name = "URL", group = "remote", conflicts_with_all = ["command", "tables", "tenant_column"])]
    mcp_url: Option<String>,
    /// The variable that holds that API's or server's token
    #[arg(long, value_name = "NAME", requires = "remote")]
    token_env: Option<String>,
    /// Gate the stdio MCP server that this command starts, instead of a database
    #[arg(last = true, conflicts_with_all = ["tables", "tenant_column"])]
    command: Vec<String>,
    /// Variables that the command needs, with commas between; it sees no others
    #[arg(long, value_name = "NAMES", value_delimiter = ',', requires = "command")]
    pass_env: Vec<String>,
    /// The provider's name [default: db, api or mcp]
    #[arg(long)]
    name: Option<String>,
    /// The tenant to work as [default: the first in the tenant column, or else "default"]
    #[arg(long)]
    tenant: Option<String>,
    /// The file to write
    #[arg(long, default_value = DEFAULT_CONFIG, value_name = "FILE")]
    config: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// The folder that `dev` will run in
    #[arg(long, default_value = DEFAULT_DIR)]
    dir: PathBuf,
    /// The port that `dev` will listen on
    #[arg(long, default_value_t = GATEWAY_PORT)]
    port: u16,
}

pub async fn run(args: Args) -> Result<()> {
    let file = args.config.display();
    ensure!(args.force || !args.config.exists(), "{file} exists; choose another --config, or replace it with --force");
    let (mut draft, variables) = args.draft().await?;
    // A document's operations were checked as they were drafted, and its API needn't be there yet.
    if args.api.openapi.is_none() {
        leave_out_misfits(&mut draft, &variables).await?;
    }
    let (tools, left_out) = draft.counts();
    draft.notes().for_each(render::note);
    ensure!(tools > 0, "nothing there can be a tool");

    std::fs::write(&args.config, draft.to_string()).with_context(|| format!("can't write {file}"))?;
    let dir = StateDir::create(&args.dir)?;
    dir.remember(Remembered { tenant: Some(draft.tenant.clone()), variables })?;
    let tables = draft.tables.iter().filter(|table| table.misfit.is_none()).count();
    let on_tables = if tables > 0 { format!(" on {tables} tables") } else { String::new() };
    let but = if left_out > 0 { format!(", and {left_out} more that are commented out") } else { String::new() };
    println!(
        "{BOLD}Wrote {file}{BOLD:#} with {tools} tools{on_tables}{but}. Read it: it is all that the agent may do."
    );
    args.print_next_steps(&dir, &draft.tenant)
}

impl Args {
    /// With the variables that it names, and their values.
    async fn draft(&self) -> Result<(Draft, BTreeMap<String, String>)> {
        let is_mcp = self.mcp_url.is_some() || !self.command.is_empty();
        let name = self.name.as_deref().or(self.api.openapi.as_ref().map(|_| "api")).unwrap_or(if is_mcp {
            "mcp"
        } else {
            "db"
        });
        let prefix = name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let tenant = self.tenant.as_deref().unwrap_or(DEFAULT_TENANT);

        if let [program, arguments @ ..] = &self.command[..] {
            let server = McpServer::Stdio {
                program: program.clone(),
                arguments: arguments.to_vec(),
                pass_env: self.pass_env.clone(),
            };
            return Ok((mcp_server::draft(name, tenant, &server, variable).await?, BTreeMap::new()));
        }
        // With the gate's own prefix, since `dev` would prefer an application's variable of the same name.
        let url_env = format!("COUNTERSIGN_PROVIDER_{prefix}_URL");
        if let Some(file) = &self.api.openapi {
            let (draft, url) = http_api::draft(name, tenant, &url_env, file, self)?;
            return Ok((draft, url.map(|url| (url_env, url)).into_iter().collect()));
        }
        let (draft, url) = match (&self.mcp_url, &self.database_url) {
            (Some(url), _) => {
                let server = McpServer::Http { url_env: url_env.clone(), token_env: self.token_env.clone() };
                let with_url = |name: &str| if name == url_env { Some(url.clone()) } else { variable(name) };
                (mcp_server::draft(name, tenant, &server, with_url).await?, url)
            }
            (None, Some(url)) => (tables::draft(name, &url_env, url, self).await?, url),
            (None, None) => bail!("give a database URL, --openapi, --mcp-url, or an MCP server's command after --"),
        };
        Ok((draft, BTreeMap::from([(url_env, url.clone())])))
    }

    fn print_next_steps(&self, dir: &StateDir, tenant: &str) -> Result<()> {
        let flags = [
            (
                "--config",
                self.config.display().to_string(),
                variable("COUNTERSIGN_CONFIG").unwrap_or(DEFAULT_CONFIG.into()),
            ),
            ("--dir", self.dir.display().to_string(), DEFAULT_DIR.into()),
            ("--port", self.port.to_string(), GATEWAY_PORT.to_string()),
        ];
        let flags = flags.into_iter().filter(|(_, value, default)| value != default);
        let flags: String = flags.map(|(flag, value, _)| format!(" {flag} {}", shell_word(&value))).collect();
        println!("\nNext, start the gate. It prints the link to your inbox.\n\n  countersign dev{flags}");

        let lifetime = Duration::from_hours(24 * TOKEN_DAYS);
        let agent = Identity { agent: Some(AGENT.into()), features: Vec::new(), lifetime, ..Identity::owner(tenant) };
        let variables = json!({"COUNTERSIGN_URL": format!("http://127.0.0.1:{}", self.port), "COUNTERSIGN_TOKEN": dir.token(&agent)?});
        let server = json!({"command": std::env::current_exe()?, "args": ["mcp"], "env": variables});
        println!(
            "\nThen give this to your MCP client. {DIM}The token can ask but not approve, and lasts {TOKEN_DAYS} days.{DIM:#}\n"
        );
        println!("{}", render::json(&json!({"mcpServers": {"countersign": server}})));
        Ok(())
    }
}

/// Runs the gate's own checks, so that the file passes `countersign check`. Leaving one tool out can affect another.
async fn leave_out_misfits(draft: &mut Draft, variables: &BTreeMap<String, String>) -> Result<()> {
    loop {
        ensure!(
            draft.tables.is_empty() || draft.tables.iter().any(|table| table.misfit.is_none()),
            "nothing there can be a tool"
        );
        let source = Source { file_name: "the draft".into(), text: draft.to_string() };
        let config = Config::parse(&source).map_err(|problems| anyhow::anyhow!(problems.join("\n")))?;
        let providers = Providers::new(config.into(), Privilege::Write, |name| {
            variables.get(name).cloned().or_else(|| variable(name))
        });
        let Findings { problems, notes } = providers.map_err(|problem| anyhow::anyhow!(problem.message))?.check().await;
        if !draft.leave_out(&problems) {
            draft.notes.extend(notes);
            return Ok(());
        }
    }
}
