//! `countersign`: the services, the tools to operate them, and a client.

mod client;
mod demo;
mod dev;
mod init;
mod operate;
mod render;
mod serve;
mod settings;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// An approval gate for AI agents' writes.
#[derive(Parser)]
#[command(name = "countersign", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the gate at work on a sample shop
    Demo,
    /// Write a first configuration, from a Postgres database or an MCP server
    Init(init::Args),
    /// Run everything on loopback, with a private Postgres and NATS
    Dev(dev::Args),
    /// Print a token from `dev`'s own issuers
    Token(dev::token::Args),
    /// Serve an agent's tools to an MCP client, on standard input and output
    Mcp(client::mcp::Args),
    /// Run one service
    Serve(serve::Args),
    /// Create or upgrade the gate's tables, and the receipts table of each target database
    Migrate(operate::migrate::Args),
    /// Check the configuration, and its tools against their databases and modules
    Check(operate::check::Args),
    /// Succeed if a service is ready
    Health(operate::health::Args),
    /// Expire overdue actions now
    Sweep(operate::sweep::Args),
    /// Follow or republish events
    #[command(subcommand)]
    Events(operate::events::Command),
    /// Stage, inspect and decide actions
    Actions(client::Args<client::actions::Command>),
    /// Stage, inspect and decide batches and plans
    Batches(client::Args<client::batches::Command>),
    /// List an agent's tools, or run one that reads
    Tools(client::Args<client::tools::Command>),
    /// See and tighten agents' policies
    Policy(client::Args<client::policy::Command>),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // clap_complete panics if it can't write, as when its reader is `head`.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "countersign", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    // rustls panics unless it is told which provider to use.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds without cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let result = match Cli::parse().command {
        Command::Demo => demo::run().await,
        Command::Init(args) => init::run(args).await,
        Command::Mcp(args) => client::mcp::run(args).await,
        Command::Health(args) => operate::health::run(args).await,
        Command::Completions { shell } => print_completions(shell),
        Command::Dev(args) => dev::run(args).await,
        Command::Token(args) => dev::token::run(args),
        Command::Serve(args) => serve::run(args).await,
        Command::Migrate(args) => operate::migrate::run(args).await,
        Command::Check(args) => operate::check::run(args).await,
        Command::Sweep(args) => operate::sweep::run(args).await,
        Command::Events(command) => operate::events::run(command).await,
        Command::Actions(args) => args.run(client::actions::run).await,
        Command::Batches(args) => args.run(client::batches::run).await,
        Command::Tools(args) => args.run(client::tools::run).await,
        Command::Policy(args) => args.run(client::policy::run).await,
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            render::error(&error);
            ExitCode::FAILURE
        }
    }
}
