//! The processes that `dev` runs.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use countersign_domain::config::{Config, McpServer, Provider};
use countersign_events::Publisher;
use countersign_local::{Durability, Nats, Postgres, Process, free_port, is_free};
use countersign_providers::Privilege;
use countersign_store::Store;
use sqlx::{Connection, PgConnection};

use super::state_dir::{Endpoints, StateDir};
use crate::render;
use crate::serve::{Service, authenticator};
use crate::settings::{Loaded, variable};

pub struct Stack {
    pub dir: StateDir,
    pub loaded: Loaded,
    pub endpoints: Endpoints,
    /// In the order that they started, and the reverse of how they stop.
    processes: Vec<(String, Process)>,
    _lock: File,
}

type Variables = Vec<(String, String)>;

impl Stack {
    /// Without a configuration it runs the sample shop.
    pub async fn start(dir: &Path, config: Option<&Path>, port: u16) -> Result<Self> {
        let given = config.map(Loaded::read).transpose()?;
        let (dir, lock) = StateDir::occupy(dir)?;
        let config_file = config.map_or_else(|| sample_config(&dir), |path| Ok(path.canonicalize()?))?;
        let loaded = given.map_or_else(|| Loaded::read(&config_file), Ok)?;
        authenticator(&loaded, Some(&dir))?;
        loaded.notifiers().and(loaded.slack_secrets())?;

        let postgres = Postgres::start(dir.path(), || dir.port_of("postgres"), Durability::Durable).await?;
        if let Ok(elsewhere) = dir.path().join("postgres").read_link() {
            render::note(format_args!(
                "Postgres's user can't reach {}, so its data is in {}.",
                dir.path().display(),
                elsewhere.display()
            ));
        }
        let nats = match Nats::find() {
            Some(program) => Some(Nats::start(&program, dir.path(), dir.port_of("nats")?).await?),
            None => {
                render::note(format_args!(
                    "nats-server is not installed, so events wait in Postgres. Install it with {}.",
                    Nats::install_command()
                ));
                None
            }
        };
        let port = if port == 0 { free_port()? } else { port };
        let url = format!("http://127.0.0.1:{port}");
        let endpoints = Endpoints {
            http_url: url.clone(),
            grpc_url: url,
            database_url: postgres.url,
            nats_url: nats.as_ref().map(|nats| nats.url.clone()),
        };
        let servers = [("Postgres".to_owned(), postgres.process)]
            .into_iter()
            .chain(nats.map(|nats| ("nats-server".to_owned(), nats.process)));
        let mut stack = Self { dir, loaded, endpoints, processes: servers.collect(), _lock: lock };

        match stack.start_services(&config_file, port, config.is_none()).await {
            Ok(()) => Ok(stack),
            Err(error) => {
                stack.stop().await;
                Err(error)
            }
        }
    }

    async fn start_services(&mut self, config_file: &Path, port: u16, is_sample: bool) -> Result<()> {
        ensure!(is_free(port), "port {port} is in use; choose another with --port");
        let mut variables = self.variables(config_file, is_sample)?;
        self.prepare_databases(&variables, is_sample).await?;
        self.prepare_streams().await?;

        let mut services = vec![
            (Service::Prepare, free_port()?),
            (Service::Execution, free_port()?),
            (Service::Sweeper, free_port()?),
            (Service::Gateway, port),
        ];
        if !self.loaded.config.notifiers.is_empty() {
            services.push((Service::Notifier, free_port()?));
        }
        let url_of = |port| format!("http://127.0.0.1:{port}");
        let upstreams = services
            .iter()
            .map(|&(service, port)| (format!("COUNTERSIGN_{}_URL", service.to_string().to_uppercase()), url_of(port)));
        let first = self.processes.len();
        for &(service, port) in &services {
            let mut command = Process::command(std::env::current_exe()?);
            command.args([
                "serve",
                &service.to_string(),
                "--listen",
                &format!("127.0.0.1:{port}"),
                "--public-url",
                &self.endpoints.http_url,
            ]);
            command
                .arg("--dev-dir")
                .arg(self.dir.path())
                .env_remove("COUNTERSIGN_NATS_URL")
                .env_remove("COUNTERSIGN_NATS_CREDS")
                .env_remove("COUNTERSIGN_NATS_NKEY")
                .env_remove("COUNTERSIGN_TLS_CERT")
                .env_remove("COUNTERSIGN_TLS_KEY")
                .envs(variables.clone())
                .envs(upstreams.clone());
            for name in withheld(&self.loaded.config, service) {
                command.env_remove(name);
            }
            self.processes
                .push((service.to_string(), Process::spawn(command, &self.dir.path().join(format!("{service}.log")))?));
        }
        for ((name, process), (_, port)) in self.processes[first..].iter_mut().zip(services) {
            process.ready(name, || is_serving(url_of(port))).await?;
        }
        variables.push(("COUNTERSIGN_URL".into(), self.endpoints.grpc_url.clone()));
        self.dir.publish_endpoints(&self.endpoints, &variables)
    }

    /// What the services need beyond this process's own environment.
    fn variables(&self, config_file: &Path, is_sample: bool) -> Result<Variables> {
        let Endpoints { database_url, nats_url, .. } = &self.endpoints;
        let mut variables = vec![
            ("COUNTERSIGN_CONFIG".into(), config_file.display().to_string()),
            ("COUNTERSIGN_DATABASE_URL".into(), database_url.clone()),
        ];
        variables.extend(nats_url.clone().map(|url| ("COUNTERSIGN_NATS_URL".into(), url)));
        variables.extend(self.dir.remembered()?.variables.into_iter().filter(|(name, _)| variable(name).is_none()));
        for (name, provider) in &self.loaded.config.providers {
            if let Provider::Postgres { url_env, .. } = provider
                && (is_sample || variable(url_env).is_none() && !variables.iter().any(|(name, _)| name == url_env))
            {
                if !is_sample {
                    render::note(format_args!("{url_env} is not set, so provider {name:?} uses dev's own database."));
                }
                variables.push((url_env.clone(), database_url.clone()));
            }
        }
        Ok(variables)
    }

    /// A target that isn't ready is only a warning: its tables may be created, or its module started, later.
    async fn prepare_databases(&self, variables: &Variables, is_sample: bool) -> Result<()> {
        Store::new(&self.endpoints.database_url.parse()?)?
            .migrate()
            .await
            .context("can't migrate the gate's database")?;
        if is_sample {
            let mut db = PgConnection::connect(&self.endpoints.database_url).await?;
            let parts = [
                ("products", include_str!("../../demo/shop.sql")),
                ("customers", include_str!("../../demo/sales.sql")),
            ];
            for (table, sql) in parts {
                if sqlx::query_scalar("SELECT to_regclass($1) IS NULL").bind(table).fetch_one(&mut db).await? {
                    sqlx::raw_sql(sql).execute(&mut db).await?;
                }
            }
        }
        let own = |name: &str| variables.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone());
        let providers = self.loaded.providers(Privilege::Write, |name| own(name).or_else(|| variable(name)))?;
        if let Err(error) = providers.install_receipts().await {
            render::warning(format_args!("{}\n  fix: when it is up, run `countersign migrate`", error.message));
        }
        for problem in providers.check().await.problems {
            render::warning(self.loaded.source.render(&problem));
        }
        Ok(())
    }

    /// The services would see to this too, but perhaps only after `dev` has said that it is ready.
    async fn prepare_streams(&self) -> Result<()> {
        let Some(url) = &self.endpoints.nats_url else { return Ok(()) };
        let mut publisher = Publisher::new(countersign_events::Nats::new(url)?.connect().await?);
        if let Err(error) = publisher.declare_streams(&self.loaded.config).await {
            render::warning(format_args!("can't create the event streams: {error}"));
        }
        Ok(())
    }

    /// Restarts whatever exits. It returns only when something won't stay up.
    pub async fn supervise(&mut self) -> Result<()> {
        let mut restarts = vec![Vec::<Instant>::new(); self.processes.len()];
        loop {
            tokio::time::sleep(Duration::from_millis(250)).await;
            for ((name, process), restarts) in self.processes.iter_mut().zip(&mut restarts) {
                if !process.has_exited() {
                    continue;
                }
                restarts.retain(|at| at.elapsed() < Duration::from_secs(10));
                if restarts.len() >= 10 {
                    bail!("{name} keeps exiting. {}", process.log_tail());
                }
                render::warning(format_args!("{name} exited, and is being restarted."));
                restarts.push(Instant::now());
                process.respawn()?;
            }
        }
    }

    pub async fn stop(&mut self) {
        self.dir.withdraw_endpoints();
        let server_count = 1 + usize::from(self.endpoints.nats_url.is_some());
        let (servers, services) = self.processes.split_at_mut(server_count);
        // Together, since the gateway waits for its long polls, which end when execution stops.
        for group in [services, servers] {
            futures::future::join_all(group.iter_mut().map(|(_, process)| process.stop())).await;
        }
    }
}

fn sample_config(dir: &StateDir) -> Result<PathBuf> {
    let path = dir.path().join("sample.toml");
    std::fs::write(&path, include_str!("../../demo/countersign.toml"))?;
    Ok(path)
}

/// The credentials that a service has no business holding.
fn withheld<'a>(config: &'a Config, service: Service) -> Vec<&'a str> {
    let credentials = config.providers.values().flat_map(|provider| match provider {
        Provider::Postgres { url_env: write, read_url_env: read, .. }
        | Provider::Grpc { secret_env: write, read_secret_env: read, .. } => vec![(write, read)],
        Provider::Mcp { server: McpServer::Stdio { pass_env, .. }, .. } => {
            pass_env.iter().map(|name| (name, &None)).collect()
        }
        Provider::Mcp { server: McpServer::Http { url_env, token_env }, .. } => {
            token_env.iter().chain([url_env]).map(|name| (name, &None)).collect()
        }
        Provider::Http { api, .. } => {
            let others = api.headers_env.values().chain([&api.url_env]).map(|name| (name, &None));
            api.token_env.iter().map(|name| (name, &api.read_token_env)).chain(others).collect()
        }
        Provider::Runtime => Vec::new(),
    });
    let for_reads = |(write, read): (&'a String, &'a Option<String>)| {
        read.as_ref().filter(|read| variable(read).is_some()).unwrap_or(write)
    };
    let needed: Vec<_> = credentials.clone().filter(|_| service == Service::Prepare).map(for_reads).collect();
    let of_providers = credentials.flat_map(|(write, read)| [write].into_iter().chain(read));
    let of_providers = of_providers.filter(|name| service != Service::Execution && !needed.contains(name));
    // A provider may share the gate's own database, and the variable that names it.
    let of_providers = of_providers.map(String::as_str).filter(|name| *name != "COUNTERSIGN_DATABASE_URL");
    let of_notifiers = config.notifiers.values().flat_map(|notifier| {
        let signing =
            notifier.buttons().map(|buttons| &buttons.signing_secret_env).filter(|_| service != Service::Execution);
        notifier.variables().into_iter().filter(move |_| service != Service::Notifier).chain(signing)
    });
    of_providers
        .chain(of_notifiers.map(String::as_str))
        .chain((service == Service::Gateway).then_some("COUNTERSIGN_DATABASE_URL"))
        .collect()
}

async fn is_serving(url: String) -> bool {
    let Ok(channel) = countersign_proto::lazy_channel(&url) else { return false };
    countersign_service::is_serving(channel).await.unwrap_or(false)
}
