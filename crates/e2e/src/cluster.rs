use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Output, Stdio};

use countersign_local::{Nats, Postgres, Process, Signal, free_port};
use sqlx::PgPool;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use tempfile::TempDir;
use tokio::process::Command;

use crate::callers::{AGENT_SECRET, PERSON_SECRET};
use crate::{Setup, built};

pub async fn is_ready(url: &str) -> bool {
    countersign_service::is_serving(countersign_proto::lazy_channel(url).unwrap()).await.unwrap_or(false)
}

/// One service process.
pub struct Node {
    pub url: String,
    pub process: Process,
}

impl Node {
    pub async fn kill(&mut self) {
        self.process.stop_with(Signal::SIGKILL).await;
    }

    pub async fn restart(&mut self) {
        self.kill().await;
        self.process.respawn().unwrap();
        self.ready().await;
    }

    async fn ready(&mut self) {
        self.process.ready(&self.url, || is_ready(&self.url)).await.unwrap();
    }

    /// A figure of `/proc/<pid>/status`, such as `VmRSS`, in MiB.
    pub fn memory(&self, figure: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id().unwrap())).unwrap();
        let line = status.lines().find(|line| line.starts_with(figure)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
    }
}

pub struct Cluster {
    /// The gate's own database.
    pub store: PgPool,
    /// The target. What is written through this pool counts as an outside edit.
    pub shop: PgPool,
    pub shop_url: String,
    pub prepare: Node,
    /// The gateway uses the first.
    pub execution: [Node; 2],
    pub sweeper: Node,
    pub gateway: Node,
    pub postgres: Postgres,
    pub nats: Nats,
    pooler: Option<Process>,
    pub setup: Setup,
    variables: Vec<(String, String)>,
    pub dir: TempDir,
}

/// A folder that Postgres's user can reach when the tests run as root.
pub fn scratch_dir() -> TempDir {
    tempfile::Builder::new()
        .prefix("countersign-test-")
        .permissions(fs::Permissions::from_mode(0o755))
        .tempdir()
        .unwrap()
}

pub fn pool(url: &str) -> PgPool {
    PgPoolOptions::new()
        .max_connections(8)
        .connect_lazy_with(url.parse::<PgConnectOptions>().unwrap().application_name("by hand"))
}

impl Cluster {
    pub async fn start() -> Self {
        Setup::default().start().await
    }

    pub(crate) async fn launch(setup: Setup) -> Self {
        let dir = scratch_dir();
        let nats_program =
            Nats::find().unwrap_or_else(|| panic!("install nats-server with {}", Nats::install_command()));
        let (postgres, nats) = tokio::try_join!(
            Postgres::start(dir.path(), free_port, setup.durability),
            Nats::start(&nats_program, dir.path(), free_port().unwrap())
        )
        .unwrap();
        let shop_url = format!("{}/shop", postgres.url.strip_suffix("/postgres").unwrap());
        let (store, shop) = (pool(&postgres.url), pool(&shop_url));
        sqlx::query("CREATE DATABASE shop").execute(&store).await.unwrap();
        sqlx::raw_sql(sqlx::AssertSqlSafe(setup.sql.clone())).execute(&shop).await.unwrap();

        let (pooler, pooled_url) = crate::pooler::start(dir.path(), &shop_url).await.unzip();

        let config = dir.path().join("countersign.toml");
        fs::write(&config, &setup.config).unwrap();
        let urls = [(); 5].map(|()| format!("http://127.0.0.1:{}", free_port().unwrap()));
        let variables = [
            ("COUNTERSIGN_CONFIG", config.to_str().unwrap()),
            ("COUNTERSIGN_DATABASE_URL", &postgres.url),
            ("COUNTERSIGN_NATS_URL", &nats.url),
            ("COUNTERSIGN_PREPARE_URL", &urls[0]),
            ("COUNTERSIGN_EXECUTION_URL", &urls[1]),
            ("COUNTERSIGN_SWEEPER_URL", &urls[3]),
            ("COUNTERSIGN_PUBLIC_URL", &urls[4]),
            ("COUNTERSIGN_URL", &urls[4]),
            ("SHOP_URL", pooled_url.as_ref().unwrap_or(&shop_url)),
            ("AGENT_SECRET", AGENT_SECRET),
            ("PERSON_SECRET", PERSON_SECRET),
        ];
        let variables: Vec<_> = variables
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .chain(setup.variables.clone())
            .collect();
        let migrated =
            Command::new(built("countersign")).arg("migrate").envs(variables.clone()).output().await.unwrap();
        assert!(migrated.status.success(), "{}", String::from_utf8_lossy(&migrated.stderr));

        let node = |index: usize, service: &str| {
            let mut command = Process::command(built("countersign"));
            command
                .args(["serve", service, "--listen", urls[index].trim_start_matches("http://")])
                .envs(variables.clone());
            Node {
                url: urls[index].clone(),
                process: Process::spawn(command, &dir.path().join(format!("{service}-{index}.log"))).unwrap(),
            }
        };
        let (prepare, execution) = (node(0, "prepare"), [node(1, "execution"), node(2, "execution")]);
        let (sweeper, gateway) = (node(3, "sweeper"), node(4, "gateway"));
        let mut cluster = Self {
            store,
            shop,
            shop_url,
            prepare,
            execution,
            sweeper,
            gateway,
            postgres,
            nats,
            pooler,
            setup,
            variables,
            dir,
        };
        for node in cluster.nodes() {
            node.ready().await;
        }
        cluster
    }

    pub fn nodes(&mut self) -> [&mut Node; 5] {
        let [first, second] = &mut self.execution;
        [&mut self.prepare, first, second, &mut self.sweeper, &mut self.gateway]
    }

    /// Restarts the services on another configuration.
    pub async fn reconfigure(&mut self, setup: Setup) {
        fs::write(self.dir.path().join("countersign.toml"), setup.config).unwrap();
        futures::future::join_all(self.nodes().map(Node::restart)).await;
    }

    pub async fn restart_postgres(&mut self) {
        // SIGQUIT is Postgres's own way to crash: it skips the checkpoint, and recovers at the next start.
        self.postgres.process.stop_with(Signal::SIGQUIT).await;
        self.postgres.process.respawn().unwrap();
        self.postgres.ready().await.unwrap();
    }

    pub async fn restart_nats(&mut self) {
        self.nats.process.stop().await;
        self.nats.process.respawn().unwrap();
        self.nats.ready().await.unwrap();
    }

    /// Runs the command line against this cluster.
    pub async fn cli(&self, token: &str, arguments: &[&str]) -> Output {
        let mut command = Command::new(built("countersign"));
        command
            .args(arguments)
            .envs(self.variables.clone())
            .env("COUNTERSIGN_TOKEN", token)
            .stdin(Stdio::null())
            .output()
            .await
            .unwrap()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for node in self.nodes() {
            if std::thread::panicking() {
                eprintln!("{}", node.process.log_tail());
            }
            node.process.signal(Signal::SIGKILL);
        }
        // The folder is about to go, so nothing may write to it any more.
        self.postgres.process.signal(Signal::SIGQUIT);
        self.nats.process.signal(Signal::SIGKILL);
        self.pooler.iter().for_each(|pooler| pooler.signal(Signal::SIGKILL));
    }
}
