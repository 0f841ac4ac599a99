use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use countersign_domain::config::MAX_TTL_SECONDS;
use countersign_domain::view::Views;
use countersign_events::Bus;
use countersign_providers::Privilege;
use countersign_service::{Authenticator, Gate, Listener, stop_signal, telemetry};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::dev::StateDir;
use crate::settings::{ConfigArg, Loaded, NatsArg, StoreArg, variable};

pub const GATEWAY_PORT: u16 = 7400;
pub const GATEWAY_URL: &str = "http://127.0.0.1:7400";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Service {
    /// The one address for gRPC, HTTP and the inbox (port 7400)
    Gateway,
    /// Reads targets and stages writes (port 7401)
    Prepare,
    /// Takes decisions and writes targets (port 7402)
    Execution,
    /// Expires overdue actions (port 7403)
    Sweeper,
    /// Tells approvers by webhook, Slack or e-mail (port 7404)
    Notifier,
}

#[derive(clap::Args)]
pub struct Args {
    service: Service,
    #[command(flatten)]
    config: ConfigArg,
    /// Where to listen [default: the service's port on loopback]
    #[arg(long, env = "COUNTERSIGN_LISTEN", value_name = "IP:PORT")]
    listen: Option<SocketAddr>,
    /// Serve over TLS, with this PEM certificate chain
    #[arg(long, env = "COUNTERSIGN_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "COUNTERSIGN_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Where browsers reach the gateway; approval links begin with it
    #[arg(long, env = "COUNTERSIGN_PUBLIC_URL", default_value = GATEWAY_URL, value_name = "URL")]
    public_url: Url,
    #[command(flatten)]
    store: StoreArg,
    #[command(flatten)]
    nats: NatsArg,
    /// How long an action waits, unless its tool says otherwise
    #[arg(long, env = "AI_PENDING_ACTION_TTL_SECONDS", default_value_t = 900, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_TTL_SECONDS)))]
    ttl_seconds: u32,
    /// For the gateway: where the prepare service is
    #[arg(long, env = "COUNTERSIGN_PREPARE_URL", default_value = "http://127.0.0.1:7401", value_name = "URL")]
    prepare_url: String,
    /// For the gateway: where the execution service is
    #[arg(long, env = "COUNTERSIGN_EXECUTION_URL", default_value = "http://127.0.0.1:7402", value_name = "URL")]
    execution_url: String,
    /// For the gateway: where the sweeper is
    #[arg(long, env = "COUNTERSIGN_SWEEPER_URL", default_value = "http://127.0.0.1:7403", value_name = "URL")]
    sweeper_url: String,
    /// Set by `dev`, whose issuers and sign-in links then count too
    #[arg(long, hide = true)]
    dev_dir: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<()> {
    let stopping = stop_signal()?;
    let _telemetry = telemetry::init(&args.service.to_string())?;
    let loaded = Loaded::read(&args.config.config)?;
    let url = &args.public_url;
    ensure!(
        matches!(url.scheme(), "http" | "https") && url.path() == "/",
        "the public URL must be http(s)://host[:port], with no path"
    );

    let address = args.listen.unwrap_or((Ipv4Addr::LOCALHOST, GATEWAY_PORT + args.service as u16).into());
    let mut listener = Listener::bind(address).await?;
    if let (Some(certificate), Some(key)) = (&args.tls_cert, &args.tls_key) {
        listener = listener.with_tls(certificate, key).await?;
    }
    match args.service {
        Service::Gateway => {
            countersign_gateway::serve(loaded.config.clone(), args.gateway_settings(&loaded)?, listener, stopping).await
        }
        Service::Prepare => {
            let (providers, ttl) =
                (loaded.providers(Privilege::Read, variable)?, Duration::from_secs(args.ttl_seconds.into()));
            countersign_prepare::serve(args.gate(&loaded, stopping).await?, providers, ttl, listener).await
        }
        Service::Execution => {
            let providers = loaded.providers(Privilege::Write, variable)?;
            countersign_execution::serve(
                args.gate(&loaded, stopping).await?,
                providers,
                loaded.slack_secrets()?,
                listener,
            )
            .await
        }
        Service::Sweeper => countersign_sweeper::serve(args.gate(&loaded, stopping).await?, listener).await,
        Service::Notifier => {
            let notifiers = loaded.notifiers()?;
            countersign_notifier::serve(args.gate(&loaded, stopping).await?, notifiers, listener).await
        }
    }
}

impl Args {
    async fn gate(&self, loaded: &Loaded, stopping: CancellationToken) -> Result<Gate> {
        // Nobody calls the notifier and it publishes nothing, so it needs neither the issuers' secrets nor NATS.
        let is_notifier = self.service == Service::Notifier;
        let dev = self.dev_dir.as_deref().map(StateDir::at);
        let auth = if is_notifier { Authenticator::default() } else { authenticator(loaded, dev.as_ref())? };
        let store = self.store.lazy()?;
        // A database that is down may come back. One that lacks its tables won't mend by itself.
        let address = self.store.address()?;
        let probed = tokio::time::timeout(Duration::from_secs(5), address.keeps_prepared_statements()).await;
        ensure!(!matches!(probed, Ok(Ok(false))), crate::settings::POOLER_ADVICE);
        ensure!(
            store.is_migrated().await.unwrap_or(true),
            "the gate's database lacks this version's tables; run `countersign migrate`"
        );
        let nats = if is_notifier { None } else { self.nats.nats()? };
        if nats.is_none() && !is_notifier {
            tracing::warn!("COUNTERSIGN_NATS_URL is not set, so events wait in the outbox");
        }
        let (config, views) = (loaded.config.clone(), Views::new(&self.public_url, loaded.config.clone()));
        Ok(Gate { config, store, bus: Bus::connect(nats).await?, auth, views, tasks: Default::default(), stopping })
    }

    fn gateway_settings(self, loaded: &Loaded) -> Result<countersign_gateway::Settings> {
        let secret_env = loaded.config.sign_in.as_ref().and_then(|sign_in| sign_in.client_secret_env.as_ref());
        let sign_in_secret = secret_env
            .map(|name| variable(name).with_context(|| format!("{name}, which [sign_in] names, is not set")))
            .transpose()?;
        let Self { prepare_url, execution_url, sweeper_url, public_url, dev_dir, .. } = self;
        let links_dir = dev_dir.map(|dir| StateDir::at(&dir).links());
        Ok(countersign_gateway::Settings {
            prepare_url,
            execution_url,
            sweeper_url,
            public_url,
            sign_in_secret,
            links_dir,
        })
    }
}

pub fn authenticator(loaded: &Loaded, dev: Option<&StateDir>) -> Result<Authenticator> {
    let mut issuers = loaded.config.issuers.clone();
    let mut secrets = std::collections::HashMap::new();
    for (issuer, secret) in dev.map(StateDir::issuers).transpose()?.into_iter().flatten() {
        secrets.insert(issuer.issuer.clone(), secret);
        issuers.insert(issuer.issuer.clone(), issuer);
    }
    ensure!(!issuers.is_empty(), "{} declares no [issuers], so nobody could call the gate", loaded.source.file_name);
    Authenticator::new(&issuers, |name| secrets.get(name).cloned().or_else(|| variable(name)))
        .map_err(|problem| loaded.error(&problem))
}
