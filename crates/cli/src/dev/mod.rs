//! `countersign dev`: the whole gate on one machine, with no containers.

mod stack;
mod state_dir;
pub mod token;

use std::path::{Path, PathBuf};

use anstream::println;
use anyhow::Result;
use countersign_domain::config::Provider;
use countersign_service::stop_signal;
pub use stack::Stack;
pub use state_dir::{Identity, Remembered, StateDir};

use crate::render::shell_word;
use crate::render::style::{BOLD, DIM};
use crate::serve::GATEWAY_PORT;
use crate::settings::DEFAULT_CONFIG;

pub const DEFAULT_DIR: &str = ".countersign";

#[derive(clap::Args)]
pub struct Args {
    /// The configuration [default: countersign.toml if there is one, or else a sample shop]
    #[arg(long, env = "COUNTERSIGN_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where to keep data, keys and logs
    #[arg(long, default_value = DEFAULT_DIR)]
    dir: PathBuf,
    /// The gateway's port; 0 picks a free one
    #[arg(long, default_value_t = GATEWAY_PORT)]
    port: u16,
}

pub async fn run(args: Args) -> Result<()> {
    let stopping = stop_signal()?;
    let config = args.config.or_else(|| Path::new(DEFAULT_CONFIG).exists().then(|| DEFAULT_CONFIG.into()));
    let Some(stack) = stopping.run_until_cancelled(Stack::start(&args.dir, config.as_deref(), args.port)).await else {
        return Ok(());
    };
    let mut stack = stack?;

    let served = async {
        greet(&stack, &args.dir)?;
        stopping.run_until_cancelled(stack.supervise()).await.unwrap_or(Ok(()))
    };
    let result = served.await;
    stack.stop().await;
    result
}

fn greet(stack: &Stack, dir: &Path) -> Result<()> {
    let config = &stack.loaded.config;
    let Remembered { tenant: of_init, variables } = stack.dir.remembered()?;
    let is_from_init =
        |provider: &Provider| matches!(provider, Provider::Postgres { url_env, .. } if variables.contains_key(url_env));
    let remembered = of_init.filter(|_| config.providers.values().any(is_from_init));
    let declared = config.tools.values().find_map(|tool| tool.tenant.as_deref());
    let tenant = declared.or(remembered.as_deref()).unwrap_or("acme");
    let agent = config.agents.keys().next().map_or("AGENT", String::as_str);
    let link = stack.dir.link(&stack.endpoints.http_url, &Identity::owner(tenant))?;
    let [dir, agent] = [&dir.display().to_string(), agent].map(shell_word);
    println!("{BOLD}Countersign is ready{BOLD:#} at {} (gRPC and HTTP). Ctrl-C stops it.", stack.endpoints.http_url);
    println!("\n  The inbox, as user \"you\" of tenant {tenant:?} {DIM}(the link works once){DIM:#}:\n    {link}");
    println!("\n  To act as an agent, in another terminal:");
    println!("    export COUNTERSIGN_URL={}", stack.endpoints.grpc_url);
    println!(
        "    export COUNTERSIGN_TOKEN=$(countersign token agent --dir {dir} --tenant {} --user you --agent {agent} --features '*')",
        shell_word(tenant)
    );
    println!("    countersign tools list");
    println!("\n  {DIM}Addresses are in {dir}/dev.json, and logs in {dir}/*.log.");
    println!(
        "  For migrate, sweep and events, source {dir}/env.sh. It holds credentials that no agent should have.{DIM:#}"
    );
    Ok(())
}
