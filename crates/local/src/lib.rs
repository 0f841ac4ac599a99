//! Private servers from installed programs, for `countersign dev` and for tests.

mod install;
mod nats;
mod postgres;
mod process;

use std::collections::BTreeSet;
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use anyhow::Context;
pub use nats::Nats;
pub use nix::sys::signal::Signal;
pub use postgres::{Durability, Postgres};
pub use process::Process;

/// A loopback port that is free, and that this process hasn't handed out before.
///
/// It lies below the range that the system gives to outgoing connections, so none of those can take it meanwhile.
pub fn free_port() -> anyhow::Result<u16> {
    static TAKEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let mut taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut candidates = std::iter::repeat_with(|| rand::random_range(12_000..32_000)).take(1000);
    candidates.find(|&port| taken.insert(port) && is_free(port)).context("no free port was found")
}

pub fn is_free(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
}

/// The secret in this file, which is made on first use.
pub fn secret(path: &Path) -> io::Result<String> {
    if !path.exists() {
        write_private(path, &hex::encode(rand::random::<[u8; 32]>()))?;
    }
    fs::read_to_string(path)
}

/// Writes a file that only its owner can read, and that appears whole or not at all.
pub fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let partial = path.with_added_extension("partial");
    fs::File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(&partial)?
        .write_all(text.as_bytes())?;
    fs::rename(partial, path)
}
