use anstream::println;
use anyhow::{Context, Result, bail, ensure};
use countersign_types::{BatchOutcome, BatchRequest, Status};
use uuid::Uuid;

use super::{Session, ask, json_argument};
use crate::render;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Stage a batch or a plan, as an agent
    Propose {
        /// The body of POST /api/ai/batches: JSON, @file, or - for standard input
        request: String,
    },
    /// Show a batch and its diffs
    Show { id: Uuid },
    /// Wait until every call has ended
    Wait { id: Uuid },
    /// Decide a batch or a plan, as a person
    Confirm {
        id: Uuid,
        /// A call to approve; may be repeated. A batch's other calls are cancelled. A plan runs whole, and needs each danger call named
        #[arg(long = "call", value_name = "ID")]
        calls: Vec<String>,
        /// Don't show the diffs and ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Cancel every call of a pending batch
    Cancel {
        id: Uuid,
        /// The model is told
        #[arg(long)]
        reason: Option<String>,
    },
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    let client = &session.client;
    match command {
        Command::Propose { request } => {
            let request: BatchRequest =
                serde_json::from_str(&json_argument(&request)?.0).context("this is not a batch")?;
            session.print(&client.prepare_batch(request).await?, |prepared| render::batch(&prepared.batch));
        }
        Command::Show { id } => session.print(&client.get_batch(id).await?, render::batch),
        Command::Wait { id } => report(session, &client.wait_batch(id).await?)?,
        Command::Confirm { id, calls, yes } => {
            if session.should_ask(yes) {
                let batch = client.get_batch(id).await?;
                println!("{}\n", render::batch(&batch));
                let question = format!("Confirm, naming [{}]?", render::visible(&calls.join(", ")));
                if batch.actions.iter().all(|action| action.status == Status::Pending) && !ask(&question)? {
                    bail!("not confirmed; the batch is still pending");
                }
            }
            report(session, &client.confirm_batch(id, &calls).await?)?;
        }
        Command::Cancel { id, reason } => report(session, &client.cancel_batch(id, reason.as_deref()).await?)?,
    }
    Ok(())
}

fn report(session: &Session, outcome: &BatchOutcome) -> Result<()> {
    session.print(outcome, |outcome| outcome.batch.actions.iter().map(render::outcome).collect::<Vec<_>>().join("\n"));
    ensure!(outcome.ok, "the batch did not run to its end");
    Ok(())
}
