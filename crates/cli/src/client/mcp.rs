use anyhow::Result;
use countersign_gateway::DEFAULT_WAIT_SECONDS;

use super::Connection;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
    /// How long a write waits for its decision before it answers "pending"; 55 at most
    #[arg(long, default_value_t = DEFAULT_WAIT_SECONDS, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(..=55))]
    wait_seconds: u32,
}

pub async fn run(args: Args) -> Result<()> {
    countersign_gateway::serve_stdio(args.connection.client()?, args.wait_seconds).await
}
