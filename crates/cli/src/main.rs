//! `countersign`: the services, the tools to operate them, and a client.

mod client;
mod demo;
mod dev;
mod operate;
mod render;
mod serve;
mod settings;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    /// Run everything on loopback, with a private Postgres and NATS
    Dev(dev::Args),
    /// Print a token from `dev`'s own issuers
    Token(dev::token::Args),
    /// Run one service
    Serve(serve::Args),
    /// Create or upgrade the gate's tables, and the receipts table of each target database
    Migrate(operate::migrate::Args),
    /// Check the configuration, and its tools against their databases and modules
    Check(operate::check::Args),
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
}

#[tokio::main]
async fn main() -> ExitCode {
    // rustls panics unless it is told which provider to use.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds without cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let result = match Cli::parse().command {
        Command::Demo => demo::run().await,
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
