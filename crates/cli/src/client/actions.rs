use anstream::println;
use anyhow::{Result, bail, ensure};
use countersign_client::Confirm;
use countersign_types::{ListFilter, Outcome, PrepareRequest, Prepared, QueueMode, Status, WriteGate};
use uuid::Uuid;

use super::{Session, ask, json_argument};
use crate::render;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Stage a write, as an agent
    Propose {
        tool: String,
        /// JSON, @file, or - for standard input
        input: String,
        /// per-write or plan-reviewed
        #[arg(long)]
        write_gate: WriteGate,
        #[arg(long, value_name = "ID")]
        conversation: Option<String>,
        #[arg(long, value_name = "ID", requires = "conversation")]
        call_id: Option<String>,
        /// inline or stack
        #[arg(long)]
        queue_mode: Option<QueueMode>,
    },
    /// List actions, newest first
    List {
        /// pending, executing, confirmed, failed, cancelled or expired
        #[arg(long)]
        status: Option<Status>,
        #[arg(long)]
        agent: Option<String>,
        #[arg(long)]
        tool: Option<String>,
        #[arg(long, value_name = "ID")]
        conversation: Option<String>,
        #[arg(long)]
        page_size: Option<u32>,
        #[arg(long)]
        page_token: Option<String>,
    },
    /// Find actions by record, person, time or label, the latest to end first
    Search(super::search::Args),
    /// Show an action and its diff
    Show { id: Uuid },
    /// Show who did what to an action, and when
    History { id: Uuid },
    /// Wait until an action has ended
    Wait { id: Uuid },
    /// Approve an action and run it, as a person
    Confirm {
        id: Uuid,
        /// Approve this record only, even if someone has left it out; may be repeated
        #[arg(long = "record", value_name = "ID")]
        records: Vec<String>,
        /// Don't show the diff and ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Cancel a pending action
    Cancel {
        id: Uuid,
        /// The model is told
        #[arg(long)]
        reason: Option<String>,
    },
    /// Note whether an action of unknown outcome turned out to have written
    Finding {
        id: Uuid,
        /// yes or no
        #[arg(long, required = true, action = clap::ArgAction::Set, value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
        written: bool,
        #[arg(long)]
        note: Option<String>,
    },
    /// Stage an action again with other input
    Revise {
        id: Uuid,
        /// JSON, @file, or - for standard input
        input: String,
    },
    /// Stage what went stale again, with a fresh diff
    Refresh { id: Uuid },
    /// Stage the inverse of a confirmed table update
    Undo { id: Uuid },
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    let client = &session.client;
    match command {
        Command::Propose { tool, input, write_gate, conversation, call_id, queue_mode } => {
            let mut request = PrepareRequest::new(tool, json_argument(&input)?, write_gate);
            (request.conversation_id, request.call_id, request.queue_mode) = (conversation, call_id, queue_mode);
            session.print(&client.prepare(request).await?, staged);
        }
        Command::List { status, agent, tool, conversation, page_size, page_token } => {
            let filter = ListFilter {
                status,
                agent_id: agent,
                tool_name: tool,
                conversation_id: conversation,
                page_size,
                page_token,
                past: None,
            };
            session.print(&client.list(filter).await?, render::page);
        }
        Command::Search(args) => session.print(&client.search(args.into()).await?, render::found),
        Command::Show { id } => session.print(&client.get(id).await?, render::action),
        Command::History { id } => session.print(&client.history(id).await?, |entries| render::history(entries)),
        Command::Wait { id } => report(session, &client.wait(id).await?)?,
        Command::Confirm { id, mut records, yes } => {
            if session.should_ask(yes) {
                let action = client.get(id).await?;
                println!("{}\n", render::action(&action));
                let question = if records.is_empty() {
                    "Confirm?".into()
                } else {
                    format!("Confirm only {}?", render::visible(&records.join(", ")))
                };
                if action.status == Status::Pending && !ask(&question)? {
                    bail!("not confirmed; the action is still pending");
                }
                // Someone may put a record back while the question is open.
                if records.is_empty() && !action.left_out_record_ids.is_empty() {
                    let shown = action.records.into_iter().map(|record| record.record_id);
                    records.extend(shown.filter(|id| !action.left_out_record_ids.contains(id)));
                }
            }
            let how = Confirm { record_ids: Some(records).filter(|ids| !ids.is_empty()), wait: None };
            report(session, &client.confirm_with(id, how).await?)?;
        }
        Command::Cancel { id, reason } => report(session, &client.cancel(id, reason.as_deref()).await?)?,
        Command::Finding { id, written, note } => session
            .print(&client.record_finding(id, written, note.as_deref()).await?, |entries| render::history(entries)),
        Command::Revise { id, input } => session.print(&client.revise(id, json_argument(&input)?).await?, staged),
        Command::Refresh { id } => session.print(&client.refresh(id).await?, staged),
        Command::Undo { id } => session.print(&client.undo(id).await?, staged),
    }
    Ok(())
}

fn staged(prepared: &Prepared) -> String {
    let repeat = if prepared.collapsed { "This repeats an earlier call, so nothing new was staged.\n\n" } else { "" };
    format!("{repeat}{}", render::action(&prepared.pending_action))
}

fn report(session: &Session, outcome: &Outcome) -> Result<()> {
    session.print(outcome, |outcome| render::outcome(&outcome.pending_action));
    ensure!(outcome.ok, "the action is {}", outcome.pending_action.status);
    Ok(())
}
