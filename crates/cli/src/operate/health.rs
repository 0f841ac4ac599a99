use anstream::println;
use anyhow::{Result, anyhow, ensure};

use crate::serve::GATEWAY_URL;

#[derive(clap::Args)]
pub struct Args {
    /// The gateway, or one of the services
    #[arg(env = "COUNTERSIGN_URL", default_value = GATEWAY_URL)]
    url: String,
}

pub async fn run(Args { url }: Args) -> Result<()> {
    let answer = countersign_service::is_serving(countersign_proto::lazy_channel(&url)?).await;
    let is_serving = answer.map_err(|status| anyhow!("{url} doesn't answer: {}", status.message()))?;
    ensure!(is_serving, "{url} is up, but not ready: it can't reach Postgres, or the services behind it");
    println!("{url} is ready.");
    Ok(())
}
