use std::sync::Arc;

use anstream::println;
use anyhow::{Context, Result};
use countersign_domain::config::Provider;
use countersign_providers::Privilege;

use crate::settings::{ConfigArg, Loaded, StoreArg, variable};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    #[command(flatten)]
    store: StoreArg,
    /// Change nothing, and print the SQL with which an administrator creates the targets' receipts tables
    #[arg(long)]
    print_receipts_sql: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let mut loaded = Loaded::read(&args.config.config)?;
    // Only databases have receipts to install, so this needs no other provider's secrets.
    if let Some(config) = Arc::get_mut(&mut loaded.config) {
        config.providers.retain(|_, provider| matches!(provider, Provider::Postgres { .. }));
    }
    let providers = loaded.providers(Privilege::Write, variable)?;
    if args.print_receipts_sql {
        println!("{}", providers.receipts_script().await?);
        return Ok(());
    }
    args.store.reachable().await?.migrate().await.context("can't migrate the gate's database")?;
    providers.install_receipts().await.context("can't create a receipts table")?;
    println!("The gate's tables and the targets' receipts tables are up to date.");
    Ok(())
}
