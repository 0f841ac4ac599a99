use std::path::PathBuf;
use std::time::Duration;

use anstream::println;
use anyhow::{Result, ensure};
use countersign_domain::caller::VIEW;
use countersign_domain::config::CallerKind;

use super::{DEFAULT_DIR, Identity, StateDir};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    Agent,
    Person,
    /// Runs an agent's approved actions, for any of its users
    Worker,
}

#[derive(clap::Args)]
pub struct Args {
    kind: Kind,
    /// The folder that `dev` runs in
    #[arg(long, default_value = DEFAULT_DIR)]
    dir: PathBuf,
    /// For a worker, * means all
    #[arg(long)]
    tenant: String,
    /// The person, or the user for whom the agent acts
    #[arg(long, required_if_eq_any([("kind", "agent"), ("kind", "person")]))]
    user: Option<String>,
    /// The agent's name in the configuration
    #[arg(long, required_if_eq_any([("kind", "agent"), ("kind", "worker")]))]
    agent: Option<String>,
    #[arg(long)]
    org: Option<String>,
    /// Grants, with commas between [default: ai_assistant.view for a person, none for an agent]
    #[arg(long, value_delimiter = ',')]
    features: Option<Vec<String>>,
    /// How long the token is good for
    #[arg(long, default_value_t = 24 * 60 * 60, value_name = "SECONDS")]
    ttl_seconds: u32,
    /// Print a link that signs the person in to the inbox, once
    #[arg(long)]
    link: bool,
}

pub fn run(args: Args) -> Result<()> {
    let Args { kind, dir, tenant, user, agent, org, features, ttl_seconds, link } = args;
    let is_person = kind == Kind::Person;
    ensure!(is_person || !link, "only a person can sign in to the inbox");
    ensure!(kind != Kind::Worker || user.is_none(), "a worker acts for every user, so it takes no --user");
    let features = match features {
        Some(features) => {
            features.iter().map(|feature| feature.trim().to_owned()).filter(|feature| !feature.is_empty()).collect()
        }
        None => is_person.then(|| VIEW.to_owned()).into_iter().collect(),
    };
    let identity = Identity {
        tenant,
        user: user.unwrap_or_default(),
        org,
        agent: agent.filter(|_| !is_person),
        features,
        lifetime: Duration::from_secs(ttl_seconds.into()),
    };
    let dir = StateDir::at(&dir);
    let printed = match kind {
        Kind::Worker => dir.token_of_kind(CallerKind::Worker, &identity)?,
        Kind::Person if link => dir.link(&dir.endpoints()?.http_url, &identity)?,
        Kind::Person | Kind::Agent => dir.token(&identity)?,
    };
    println!("{printed}");
    Ok(())
}
