use anyhow::Result;
use countersign_types::{AgentPolicy, MutationPolicy};

use super::Session;
use crate::render::style::BOLD;
use crate::render::{self, visible};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show every agent's policy
    List,
    /// Show one agent's policy
    Show { agent: String },
    /// Tighten an agent's policy for the token's organization, or for its tenant if it has none
    Set {
        agent: String,
        /// read-only, destructive-confirm-required or confirm-required
        policy: MutationPolicy,
        #[arg(long)]
        notes: Option<String>,
    },
    /// Remove the override of the token's own scope
    Clear { agent: String },
    /// Show who changed an agent's overrides, newest first
    History { agent: String },
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    let client = &session.client;
    match command {
        Command::List => session
            .print(&client.policies().await?, |policies| render::lines(policies, "No agents are declared.", line)),
        Command::Show { agent } => session.print(&client.policy(&agent).await?, line),
        Command::Set { agent, policy, notes } => {
            session.print(&client.set_policy(&agent, policy, notes.as_deref()).await?, line)
        }
        Command::Clear { agent } => session.print(&client.clear_policy(&agent).await?, line),
        Command::History { agent } => {
            session.print(&client.policy_history(&agent).await?, |changes| render::policy_history(changes))
        }
    }
    Ok(())
}

fn line(policy: &AgentPolicy) -> String {
    let own = policy.own_override.as_ref().map(|own| {
        let notes = own.notes.as_ref().map(|notes| format!(": {}", visible(notes))).unwrap_or_default();
        format!("; overridden to {} by {}{notes}", own.mutation_policy, visible(&own.updated_by_user_id))
    });
    format!(
        "{BOLD}{}{BOLD:#}  {} (declared {}{})",
        visible(&policy.agent_id),
        policy.effective,
        policy.code_declared,
        own.unwrap_or_default()
    )
}
