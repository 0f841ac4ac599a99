use std::fs;
use std::os::unix::fs::{chown, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::unistd::{Uid, User};
use sqlx::{Connection, PgConnection};
use tokio::process::Command;

use crate::install::{self, Program};
use crate::{Nats, Process, secret, write_private};

/// For data whose own folder the server's user can't reach, such as one under /root.
const REACHABLE_ROOT: &str = "/var/lib/countersign";

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    Durable,
    /// Survives a kill of the server, but not of the machine.
    Scratch,
}

/// A Postgres server on loopback, with a password that only the owner of its folder can read.
pub struct Postgres {
    pub url: String,
    pub process: Process,
}

/// Postgres's programs, and who runs them: it refuses to run as root.
struct Installation {
    bin: PathBuf,
    user: Option<User>,
}

impl Postgres {
    /// Keeps its data and its log in `dir`. `port` is asked once an earlier server on that data has let go of its own.
    pub async fn start(dir: &Path, port: impl FnOnce() -> Result<u16>, durability: Durability) -> Result<Self> {
        let installation = Installation::find(dir)?;
        let password = secret(&dir.join("postgres.secret"))?;
        let data = installation.home(dir).await?.join("data");
        if !data.exists() {
            installation.create_cluster(&data, &password, durability).await?;
        }
        wait_for_predecessor(&data).await;

        let port = port()?;
        let mut command = Process::command(installation.bin.join("postgres"));
        command.arg("-D").arg(&data).args(["-p", &port.to_string(), "-h", "127.0.0.1", "-k", "", "-N", "200"]);
        if durability == Durability::Scratch {
            command.args(["-c", "fsync=off", "-c", "shared_buffers=16MB"]);
        }
        installation.drop_root(&mut command);
        let process = Process::spawn(command, &dir.join("postgres.log"))?;
        let mut postgres = Self { url: format!("postgres://postgres:{password}@127.0.0.1:{port}/postgres"), process };
        postgres.ready().await?;
        Ok(postgres)
    }

    pub async fn ready(&mut self) -> Result<()> {
        let url = &self.url;
        let answers = || async { PgConnection::connect(url).await?.close().await };
        self.process.ready("Postgres", || async { answers().await.is_ok() }).await
    }
}

/// After its owner was killed, the last server may still be shutting down.
async fn wait_for_predecessor(data: &Path) {
    let is_alive = || {
        let pid = fs::read_to_string(data.join("postmaster.pid")).ok()?.lines().next()?.parse().ok()?;
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), None).ok()
    };
    // If it never goes, Postgres says so itself.
    for _ in 0..200 {
        if is_alive().is_none() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

impl Installation {
    /// Debian keeps each version's programs off PATH. Data needs the version that made it; otherwise the newest serves.
    fn find(dir: &Path) -> Result<Self> {
        let debian = |version: &str| {
            Some(Path::new("/usr/lib/postgresql").join(version.trim()).join("bin"))
                .filter(|bin| bin.join("initdb").exists())
        };
        let of_data = || debian(&fs::read_to_string(dir.join("postgres/data/PG_VERSION")).ok()?);
        let on_path = || Some(which::which("initdb").ok()?.canonicalize().ok()?.parent()?.to_owned());
        let newest = || (14..40).rev().find_map(|version| debian(&version.to_string()));
        // Homebrew's formula isn't linked into PATH either.
        let homebrew = || {
            let kegs = ["/opt/homebrew", "/usr/local"].map(|prefix| Path::new(prefix).join("opt/postgresql/bin"));
            kegs.into_iter().find(|bin| bin.join("initdb").exists())
        };
        let bin = of_data().or_else(on_path).or_else(newest).or_else(homebrew).with_context(|| {
            let missing = [Program::Postgres].into_iter().chain(Nats::find().is_none().then_some(Program::Nats));
            format!("Postgres 14 or later is not installed. Run {}", install::command(&Vec::from_iter(missing)))
        })?;

        let unprivileged = || ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok()?);
        let user = Uid::effective()
            .is_root()
            .then(|| unprivileged().context("Postgres won't run as root, and there is no user postgres or nobody"));
        Ok(Self { bin, user: user.transpose()? })
    }

    fn drop_root(&self, command: &mut Command) {
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw()).current_dir("/");
        }
    }

    fn hand_over(&self, path: &Path) -> std::io::Result<()> {
        self.user.as_ref().map_or(Ok(()), |user| chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw())))
    }

    /// `dir/postgres`, or the folder that it links to, owned by the server's user.
    async fn home(&self, dir: &Path) -> Result<PathBuf> {
        let home = dir.join("postgres");
        if !home.exists() {
            let mut can_enter = Command::new("/bin/sh");
            can_enter.args(["-c", r#"cd "$1" 2>/dev/null"#, "sh"]).arg(dir.canonicalize()?);
            self.drop_root(&mut can_enter);
            if can_enter.status().await?.success() {
                fs::create_dir(&home)?;
            } else {
                let elsewhere = Path::new(REACHABLE_ROOT).join(hex::encode(rand::random::<[u8; 8]>()));
                fs::create_dir_all(&elsewhere)?;
                symlink(&elsewhere, &home).with_context(|| format!("{} links to data that is gone", home.display()))?;
            }
        }
        self.hand_over(&home)?;
        Ok(home.canonicalize()?)
    }

    /// Built beside its final place, so that a kill midway leaves nothing that looks like a cluster.
    async fn create_cluster(&self, data: &Path, password: &str, durability: Durability) -> Result<()> {
        let (partial, password_file) = (data.with_extension("partial"), data.with_extension("password"));
        if partial.exists() {
            fs::remove_dir_all(&partial)?;
        }
        write_private(&password_file, password)?;
        self.hand_over(&password_file)?;

        let mut initdb = Command::new(self.bin.join("initdb"));
        initdb.args(["--username=postgres", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]);
        initdb.arg("--pwfile").arg(&password_file).arg("-D").arg(&partial);
        if cfg!(target_os = "linux") {
            initdb.arg("--lc-ctype=C.UTF-8");
        }
        if durability == Durability::Scratch {
            initdb.arg("--no-sync");
        }
        self.drop_root(&mut initdb);
        let output = initdb.output().await.context("can't run initdb")?;
        fs::remove_file(password_file)?;
        ensure!(output.status.success(), "initdb failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(fs::rename(partial, data)?)
    }
}
