use std::path::PathBuf;

use anstream::println;
use anyhow::{Result, ensure};
use countersign_domain::config::Problem;
use countersign_providers::{Findings, Privilege};
use countersign_store::Store;

use crate::dev::{DEFAULT_DIR, StateDir};
use crate::render;
use crate::settings::{ConfigArg, Loaded, POOLER_ADVICE, StoreArg, UNREACHABLE, variable};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// With the issuers: what prepare and execution use
    Providers,
    Notifiers,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    #[command(flatten)]
    store: StoreArg,
    /// Check the file alone, with no database, module or secret
    #[arg(long)]
    offline: bool,
    /// Check one part, for a process that holds only that part's secrets
    #[arg(long, value_name = "PART", conflicts_with = "offline")]
    only: Option<Part>,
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
    let wants = |part| !args.offline && args.only.is_none_or(|only| only == part);
    let mut problems = if wants(Part::Providers) { args.check_providers(&loaded).await? } else { Vec::new() };
    let store = if args.offline { None } else { args.store_if_ready().await? };
    if wants(Part::Providers) && wants(Part::Notifiers) {
        loaded.slack_secrets()?;
    }
    if wants(Part::Notifiers) {
        problems.extend(loaded.notifiers()?.check(store.as_ref()).await?);
    }
    let problems: Vec<_> = problems.iter().map(|problem| loaded.source.render(problem)).collect();
    ensure!(problems.is_empty(), "{}", problems.join("\n"));

    let tools = if wants(Part::Providers) { "Every tool fits its provider." } else { "Its providers were not asked." };
    let notifiers =
        if wants(Part::Notifiers) && !config.notifiers.is_empty() { " Every notifier answers." } else { "" };
    println!(
        "{} is valid. Tools: {}. Agents: {}. {tools}{notifiers}",
        loaded.source.file_name,
        config.tools.len(),
        config.agents.len()
    );
    Ok(())
}

impl Args {
    async fn check_providers(&self, loaded: &Loaded) -> Result<Vec<Problem>> {
        if !loaded.config.issuers.is_empty() {
            crate::serve::authenticator(loaded, None)?;
        }
        let remembered = StateDir::at(&self.dir).remembered()?.variables;
        let variable = |name: &str| variable(name).or_else(|| remembered.get(name).cloned());
        let Findings { mut problems, mut notes } = loaded.providers(Privilege::Read, variable)?.check().await;
        // The writing credentials are checked too, where this environment has them.
        if let Some(writers) = loaded.providers(Privilege::Write, variable).ok().filter(|_| problems.is_empty()) {
            Findings { problems, notes } = writers.check().await;
        }
        notes.iter().for_each(|note| render::note(render::visible(note)));
        Ok(problems)
    }

    /// A file may well be checked before the gate's database exists.
    async fn store_if_ready(&self) -> Result<Option<Store>> {
        if self.store.database_url.as_ref().is_none_or(String::is_empty) {
            return Ok(None);
        }
        match self.store.address()?.keeps_prepared_statements().await {
            Ok(keeps) => ensure!(keeps, POOLER_ADVICE),
            Err(error) => {
                render::warning(format_args!("{UNREACHABLE}: {error}"));
                return Ok(None);
            }
        }
        let store = self.store.lazy()?;
        Ok(store.is_migrated().await.unwrap_or(false).then_some(store))
    }
}
