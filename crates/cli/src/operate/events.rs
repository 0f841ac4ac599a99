use std::io::Write;

use anstream::println;
use anyhow::{Context, Result, anyhow, ensure};
use async_nats::jetstream::consumer::{DeliverPolicy, pull};
use countersign_events::Publisher;
use countersign_store::ReplayFilter;
use countersign_types::{ACTION_SUBJECTS, ActionEvent};
use futures::{Stream, StreamExt};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use uuid::Uuid;

use crate::render;
use crate::settings::{NatsArg, StoreArg};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print ai.action.* events as they arrive
    Tail {
        #[command(flatten)]
        nats: NatsArg,
        /// Begin with the oldest event in the stream
        #[arg(long)]
        all: bool,
        /// Stop after this many
        #[arg(long)]
        count: Option<usize>,
        /// Print each payload as a line of JSON
        #[arg(long)]
        json: bool,
    },
    /// Publish events again from Postgres, with the ids that they had
    Replay {
        #[command(flatten)]
        store: StoreArg,
        #[command(flatten)]
        nats: NatsArg,
        /// Only actions that ended at or after this time, such as 2026-01-31T09:00:00Z
        #[arg(long, value_name = "TIME", value_parser = |text: &str| OffsetDateTime::parse(text, &Rfc3339))]
        since: Option<OffsetDateTime>,
        #[arg(long)]
        tenant: Option<String>,
        #[arg(long, value_name = "ID")]
        action: Option<Uuid>,
    },
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Tail { nats, all, count, json } => {
            let mut events =
                std::pin::pin!(follow(nats.connect().await?, all).await?.take(count.unwrap_or(usize::MAX)));
            while let Some(event) = events.next().await {
                let line = if json { render::json_line(&event?) } else { render::event(&event?) };
                // A closed pipe is how `| head` says that it has enough.
                if writeln!(anstream::stdout(), "{line}").is_err() {
                    break;
                }
            }
        }
        Command::Replay { store, nats, since, tenant, action } => {
            let filter = ReplayFilter { since, tenant_id: tenant, action_id: action };
            let (store, mut publisher) = (store.migrated().await?, Publisher::new(nats.connect().await?));
            let replayed =
                countersign_events::replay(&store, &mut publisher, &filter).await.map_err(|error| anyhow!(error))?;
            println!(
                "Published: {}. Dropped by JetStream as recent duplicates: {}.",
                replayed.published, replayed.duplicates
            );
            ensure!(replayed.failed == 0, "NATS did not acknowledge {} events", replayed.failed);
        }
    }
    Ok(())
}

/// Reads the stream without leaving a consumer behind.
pub async fn follow(client: async_nats::Client, from_start: bool) -> Result<impl Stream<Item = Result<ActionEvent>>> {
    Publisher::new(client.clone())
        .ensure_action_stream()
        .await
        .map_err(|error| anyhow!(error))
        .context("JetStream is not available")?;
    let jetstream = async_nats::jetstream::new(client);
    let stream = jetstream.get_stream(jetstream.stream_by_subject(ACTION_SUBJECTS).await?).await?;
    let deliver_policy = if from_start { DeliverPolicy::All } else { DeliverPolicy::New };
    let messages = stream
        .create_consumer(pull::OrderedConfig {
            deliver_policy,
            filter_subject: ACTION_SUBJECTS.into(),
            ..Default::default()
        })
        .await?
        .messages()
        .await?;
    Ok(messages.map(|message| Ok(serde_json::from_slice(&message?.payload)?)))
}
