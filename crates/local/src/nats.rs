use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio::net::TcpStream;

use crate::Process;
use crate::install::{self, Program};

/// A nats-server with JetStream, on loopback.
pub struct Nats {
    pub url: String,
    pub process: Process,
    port: u16,
}

impl Nats {
    pub fn install_command() -> String {
        install::command(&[Program::Nats])
    }

    /// Debian puts it in /usr/sbin, which is not on every user's PATH.
    pub fn find() -> Option<PathBuf> {
        which::which("nats-server").or_else(|_| which::which("/usr/sbin/nats-server")).ok()
    }

    /// Keeps its streams and its log in `dir`.
    pub async fn start(program: &Path, dir: &Path, port: u16) -> Result<Self> {
        let mut command = Process::command(program);
        command
            .args(["--jetstream", "--addr", "127.0.0.1", "--port", &port.to_string(), "--store_dir"])
            .arg(dir.join("nats"));
        let process = Process::spawn(command, &dir.join("nats.log"))?;
        let mut nats = Self { url: format!("nats://127.0.0.1:{port}"), process, port };
        nats.ready().await?;
        Ok(nats)
    }

    pub async fn ready(&mut self) -> Result<()> {
        let port = self.port;
        self.process.ready("nats-server", || async { TcpStream::connect(("127.0.0.1", port)).await.is_ok() }).await
    }
}
