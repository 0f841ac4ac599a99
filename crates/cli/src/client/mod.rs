//! Commands that call the gate with a token.

pub mod actions;
pub mod batches;
pub mod mcp;
pub mod policy;
mod search;
pub mod tools;

use std::io::{IsTerminal, Write};

use anstream::{print, println};
use anyhow::{Context, Result};
use countersign_client::Client;
use countersign_types::{Code, Error, JsonText};
use serde::Serialize;
use serde_json::json;

use crate::render;
use crate::serve::GATEWAY_URL;

#[derive(clap::Args)]
struct Connection {
    /// The gateway
    #[arg(long, global = true, env = "COUNTERSIGN_URL", default_value = GATEWAY_URL)]
    url: String,
    /// An agent's or a person's token
    #[arg(long, global = true, env = "COUNTERSIGN_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

impl Connection {
    fn client(&self) -> Result<Client> {
        let token = self
            .token
            .as_ref()
            .context("set COUNTERSIGN_TOKEN; under `countersign dev`, `countersign token` prints one")?;
        Ok(Client::new(&self.url, token)?)
    }
}

#[derive(clap::Args)]
pub struct Args<C: clap::Subcommand> {
    #[command(flatten)]
    connection: Connection,
    /// Print the answer as JSON, and never ask
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: C,
}

impl<C: clap::Subcommand> Args<C> {
    pub async fn run(self, run: impl AsyncFnOnce(&Session, C) -> Result<()>) -> Result<()> {
        let session = Session { client: self.connection.client()?, json: self.json };
        let Err(error) = run(&session, self.command).await else { return Ok(()) };
        let Some(refusal) = error.downcast_ref::<Error>() else { return Err(error) };
        if self.json {
            let body = json!({"error": refusal.message, "code": refusal.code.to_string(), "field": refusal.field, "modelMessage": refusal.model_message()});
            println!("{}", render::json(&body));
        }
        // A refusal quotes its caller's text, which must not start a line of its own.
        let text = render::visible(&refusal.to_string());
        Err(if refusal.code == Code::Unavailable {
            anyhow::anyhow!("{text} (at {})", self.connection.url)
        } else {
            anyhow::anyhow!(text)
        })
    }
}

pub struct Session {
    client: Client,
    json: bool,
}

impl Session {
    fn print<T: Serialize>(&self, answer: &T, readable: impl FnOnce(&T) -> String) {
        println!("{}", if self.json { render::json(answer) } else { readable(answer) });
    }

    /// In a script, the command itself is the decision.
    fn should_ask(&self, yes: bool) -> bool {
        !yes && !self.json && has_terminal()
    }
}

pub fn has_terminal() -> bool {
    std::io::stdin().is_terminal() && std::io::stdout().is_terminal()
}

/// Anything but a plain yes is a no.
pub fn ask(question: &str) -> std::io::Result<bool> {
    print!("{question} [y/N] ");
    std::io::stdout().flush()?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// JSON given in place, as `@file`, or as `-` for standard input. It goes to the gate unparsed.
fn json_argument(argument: &str) -> Result<JsonText> {
    let text = match argument.strip_prefix('@') {
        Some(path) => std::fs::read_to_string(path).with_context(|| format!("can't read {path}"))?,
        None if argument == "-" => std::io::read_to_string(std::io::stdin()).context("can't read standard input")?,
        None => argument.to_owned(),
    };
    Ok(JsonText(text.trim_start_matches('\u{feff}').to_owned()))
}
