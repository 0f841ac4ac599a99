//! The flags and variables that several commands share.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use countersign_connect::Address;
use countersign_domain::config::{Config, Problem, Source};
use countersign_events::Nats;
use countersign_notifier::Notifiers;
use countersign_providers::{Privilege, Providers};
use countersign_store::Store;

pub const DEFAULT_CONFIG: &str = "countersign.toml";
pub const UNREACHABLE: &str = "can't connect to the gate's database";
pub const POOLER_ADVICE: &str = "the gate's own database is behind a transaction pooler that loses prepared statements
  fix: set max_prepared_statements = 200 in PgBouncer 1.21 or later, or use the database's direct or session-mode URL";

/// An empty variable counts as one that isn't set.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

#[derive(clap::Args)]
pub struct ConfigArg {
    /// The file that declares providers, tools and agents
    #[arg(long, env = "COUNTERSIGN_CONFIG", default_value = DEFAULT_CONFIG, value_name = "FILE")]
    pub config: PathBuf,
}

/// A configuration, with the text that its problems point into.
pub struct Loaded {
    pub config: Arc<Config>,
    pub source: Source,
}

impl Loaded {
    pub fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("can't read the configuration {}", path.display()))?;
        let source = Source { file_name: path.display().to_string(), text };
        let config = Config::parse(&source).map_err(|problems| anyhow!(problems.join("\n")))?;
        Ok(Self { config: Arc::new(config), source })
    }

    pub fn error(&self, problem: &Problem) -> anyhow::Error {
        anyhow!(self.source.render(problem))
    }

    pub fn providers(&self, privilege: Privilege, variable: impl Fn(&str) -> Option<String>) -> Result<Providers> {
        Providers::new(self.config.clone(), privilege, variable).map_err(|problem| self.error(&problem))
    }

    pub fn notifiers(&self) -> Result<Notifiers> {
        Notifiers::new(&self.config, variable).map_err(|problem| self.error(&problem))
    }

    /// The signing secret of each notifier that has buttons.
    pub fn slack_secrets(&self) -> Result<HashMap<String, String>> {
        let with_buttons = self.config.notifiers.iter().filter_map(|(name, own)| Some((name, own.buttons()?)));
        let secrets = with_buttons.map(|(name, buttons)| {
            let secret =
                variable(&buttons.signing_secret_env).filter(|secret| !secret.trim().is_empty()).ok_or_else(|| {
                    let message = format!("{} is not set", buttons.signing_secret_env);
                    let fix = "give the execution service the Slack app's signing secret";
                    self.error(&Problem::new(&["notifiers", name, "signing_secret_env"], message, fix))
                })?;
            Ok((name.clone(), secret.trim().into()))
        });
        secrets.collect()
    }
}

#[derive(clap::Args)]
pub struct StoreArg {
    /// The gate's own database
    #[arg(long, env = "COUNTERSIGN_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: Option<String>,
}

impl StoreArg {
    pub fn address(&self) -> Result<Address> {
        let url = self.database_url.as_ref().context("set COUNTERSIGN_DATABASE_URL to the gate's own database")?;
        let address = url.parse().and_then(|address: Address| address.sqlx_options().map(|_| address));
        address.context("COUNTERSIGN_DATABASE_URL can't be used")
    }

    /// Connects on first use.
    pub fn lazy(&self) -> Result<Store> {
        Ok(Store::new(&self.address()?)?)
    }

    /// Fails at once, and with the cause, where a pool would wait and then time out.
    pub async fn reachable(&self) -> Result<Store> {
        ensure!(self.address()?.keeps_prepared_statements().await.context(UNREACHABLE)?, POOLER_ADVICE);
        self.lazy()
    }

    pub async fn migrated(&self) -> Result<Store> {
        let store = self.reachable().await?;
        if !store.is_migrated().await? {
            bail!("the gate's database lacks this version's tables; run `countersign migrate`");
        }
        Ok(store)
    }
}

#[derive(clap::Args)]
pub struct NatsArg {
    /// NATS servers with JetStream, with commas between
    #[arg(long, env = "COUNTERSIGN_NATS_URL", hide_env_values = true, value_name = "URL")]
    nats_url: Option<String>,
    /// A NATS user's .creds file
    #[arg(long, env = "COUNTERSIGN_NATS_CREDS", value_name = "FILE")]
    nats_creds: Option<String>,
    /// A file with a NATS user's nkey seed
    #[arg(long, env = "COUNTERSIGN_NATS_NKEY", value_name = "FILE")]
    nats_nkey: Option<String>,
}

impl NatsArg {
    pub fn nats(&self) -> Result<Option<Nats>> {
        let given = |setting: &Option<String>| setting.clone().filter(|value| !value.is_empty());
        let Some(urls) = given(&self.nats_url) else { return Ok(None) };
        let nats = Nats::new(&urls).context("COUNTERSIGN_NATS_URL is not a NATS URL")?;
        Ok(Some(match (given(&self.nats_creds), given(&self.nats_nkey)) {
            (None, None) => nats,
            (Some(file), None) => {
                nats.with_credentials(file.as_ref()).context("COUNTERSIGN_NATS_CREDS can't be used")?
            }
            (None, Some(file)) => nats.with_nkey(file.as_ref()).context("COUNTERSIGN_NATS_NKEY can't be used")?,
            (Some(_), Some(_)) => bail!("set COUNTERSIGN_NATS_CREDS or COUNTERSIGN_NATS_NKEY, not both"),
        }))
    }

    pub async fn connect(&self) -> Result<async_nats::Client> {
        self.nats()?.context("set COUNTERSIGN_NATS_URL")?.connect().await.context("can't connect to NATS")
    }
}
