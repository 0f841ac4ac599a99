use anyhow::Result;
use countersign_types::ToolInfo;

use super::{Session, json_argument};
use crate::render::style::{BOLD, DIM};
use crate::render::{self, visible};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the agent's tools; with --json, their input schemas too
    List,
    /// Run a tool of the read tier
    Read {
        tool: String,
        /// JSON, @file, or - for standard input
        #[arg(default_value = "{}")]
        input: String,
    },
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    match command {
        Command::List => session.print(&session.client.list_tools().await?, |tools| {
            render::lines(tools, "This agent has no tools that it may use now.", line)
        }),
        Command::Read { tool, input } => {
            session.print(&session.client.read(&tool, json_argument(&input)?).await?, render::json)
        }
    }
    Ok(())
}

fn line(tool: &ToolInfo) -> String {
    format!("{BOLD}{}{BOLD:#} ({})\n  {DIM}{}{DIM:#}", visible(&tool.name), tool.tier, visible(&tool.description))
}
