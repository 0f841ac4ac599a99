use std::path::PathBuf;

use anstream::println;
use anyhow::{Result, ensure};
use countersign_providers::{Findings, Privilege};

use crate::dev::{DEFAULT_DIR, StateDir};
use crate::render;
use crate::settings::{ConfigArg, Loaded, POOLER_ADVICE, StoreArg, UNREACHABLE, variable};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    #[command(flatten)]
    store: StoreArg,
    /// Check the file alone, with no database, module or secret
    #[arg(long)]
    offline: bool,
    /// The folder in which `init` left the addresses that it was given
    #[arg(long, default_value = DEFAULT_DIR)]
    dir: PathBuf,
}

pub async fn run(args: Args) -> Result<()> {
    let loaded = Loaded::read(&args.config.config)?;
    let config = &loaded.config;
    if config.issuers.is_empty() {
        render::note("No [issuers] are declared, which is enough for `countersign dev` only.");
    }
    if !args.offline {
        if !config.issuers.is_empty() {
            crate::serve::authenticator(&loaded, None)?;
        }
        let remembered = StateDir::at(&args.dir).remembered()?.variables;
        let variable = |name: &str| variable(name).or_else(|| remembered.get(name).cloned());
        let Findings { mut problems, mut notes } = loaded.providers(Privilege::Read, variable)?.check().await;
        // The writing credentials are checked too, where this environment has them.
        if let Some(writers) = loaded.providers(Privilege::Write, variable).ok().filter(|_| problems.is_empty()) {
            Findings { problems, notes } = writers.check().await;
        }
        notes.iter().for_each(|note| render::note(render::visible(note)));
        let mut store = None;
        if args.store.database_url.as_ref().is_some_and(|url| !url.is_empty()) {
            // A file may well be checked before the gate's database exists.
            match args.store.address()?.keeps_prepared_statements().await {
                Ok(keeps) => {
                    ensure!(keeps, POOLER_ADVICE);
                    store = args.store.migrated().await.ok();
                }
                Err(error) => render::warning(format_args!("{UNREACHABLE}: {error}")),
            }
        }
        loaded.slack_secrets()?;
        problems.extend(loaded.notifiers()?.check(store.as_ref()).await?);
        ensure!(
            problems.is_empty(),
            "{}",
            problems.iter().map(|problem| loaded.source.render(problem)).collect::<Vec<_>>().join("\n")
        );
    }
    let depth = if args.offline { "Its providers were not asked." } else { "Every tool fits its provider." };
    println!(
        "{} is valid. Tools: {}. Agents: {}. {depth}",
        loaded.source.file_name,
        config.tools.len(),
        config.agents.len()
    );
    Ok(())
}
