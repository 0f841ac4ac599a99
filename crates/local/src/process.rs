use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::{Child, ChildStdin, Command};

/// Becomes the program, and leaves a watcher that interrupts it when standard input closes. Standard
/// input is a pipe from this process, so the program stops even if this one is killed outright.
const TETHER: &str =
    r#"exec 3<&0; (read -r _ <&3; kill -s CONT $$; kill -s INT $$) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-"#;

/// A child that doesn't outlive its owner.
pub struct Process {
    command: Command,
    log: PathBuf,
    child: Child,
    _tether: Option<ChildStdin>,
}

impl Process {
    /// A command to add arguments to, and then to [`Process::spawn`].
    pub fn command(program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("/bin/sh");
        // In a group of its own, Ctrl-C reaches only the owner, which stops its children in order.
        command.args(["-c", TETHER, "sh"]).arg(program).stdin(Stdio::piped()).process_group(0);
        command
    }

    pub fn spawn(mut command: Command, log: &Path) -> Result<Self> {
        let file = File::options()
            .create(true)
            .append(true)
            .open(log)
            .with_context(|| format!("can't open {}", log.display()))?;
        let mut child = command.stdout(file.try_clone()?).stderr(file).spawn()?;
        Ok(Self { _tether: child.stdin.take(), child, command, log: log.into() })
    }

    /// Starts the same command again, once the process has exited.
    pub fn respawn(&mut self) -> Result<()> {
        self.child = self.command.spawn()?;
        self._tether = self.child.stdin.take();
        Ok(())
    }

    /// Takes effect at the next respawn.
    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.command.env(name, value);
    }

    pub fn has_exited(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// None once it has exited.
    pub fn id(&self) -> Option<u32> {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(pid) = self.id() {
            _ = kill(Pid::from_raw(pid.cast_signed()), signal);
        }
    }

    /// Sends the signal and waits for the exit. A process that takes over half a minute is killed.
    pub async fn stop_with(&mut self, signal: Signal) {
        self.signal(signal);
        if tokio::time::timeout(Duration::from_secs(30), self.child.wait()).await.is_err() {
            _ = self.child.kill().await;
        }
    }

    pub async fn stop(&mut self) {
        self.stop_with(Signal::SIGINT).await;
    }

    /// Waits until `is_ready`. If the process exits first, the error has the end of its log.
    pub async fn ready<F: Future<Output = bool>>(&mut self, name: &str, is_ready: impl Fn() -> F) -> Result<()> {
        let started = Instant::now();
        while !is_ready().await {
            if self.has_exited() || started.elapsed() > Duration::from_secs(120) {
                bail!("{name} did not start. {}", self.log_tail());
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
        Ok(())
    }

    pub fn log_tail(&self) -> String {
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().collect();
        format!("The end of {}:\n{}", self.log.display(), lines[lines.len().saturating_sub(12)..].join("\n"))
    }
}
