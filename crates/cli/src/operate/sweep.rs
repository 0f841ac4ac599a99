use anstream::println;
use anyhow::Result;

use crate::settings::StoreArg;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    store: StoreArg,
}

pub async fn run(args: Args) -> Result<()> {
    println!("Expired: {}", countersign_sweeper::sweep(&args.store.migrated().await?).await?);
    Ok(())
}
