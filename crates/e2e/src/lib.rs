//! A whole gate as real processes: Postgres, NATS, prepare, two execution replicas, the sweeper and the gateway.

mod callers;
mod cluster;
mod observe;
mod pooler;
mod setup;

use std::fmt::Debug;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use callers::{UNLUCKY, Who, call, request, set_price};
pub use cluster::{Cluster, Node, is_ready, pool, scratch_dir};
use countersign_types::{Code, Error};
pub use observe::{ACTION_STREAM, Held, Published};
pub use setup::Setup;

/// A program that `cargo test --workspace` has built, by its path in the profile's folder.
/// `COUNTERSIGN_BIN` names another build of the gate.
pub fn built(program: &str) -> PathBuf {
    let named = std::env::var_os("COUNTERSIGN_BIN").filter(|_| program == "countersign").map(PathBuf::from);
    let beside = || std::env::current_exe().unwrap().parent().unwrap().with_file_name(program);
    let path = named.map_or_else(beside, |path| std::path::absolute(path).unwrap());
    assert!(path.exists(), "{} is not built; run `cargo build --bins --examples`", path.display());
    path
}

/// A file of the repository.
pub fn source(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// Polls until the condition holds. The limit only turns a hang into a failure.
#[track_caller]
pub fn eventually<F: Future<Output = bool>>(what: &str, holds: impl Fn() -> F) -> impl Future<Output = ()> {
    let (started, caller) = (Instant::now(), std::panic::Location::caller());
    async move {
        while !holds().await {
            assert!(started.elapsed() < Duration::from_secs(90), "{caller}: gave up waiting until {what}");
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    }
}

#[track_caller]
pub fn refused<T: Debug>(result: Result<T, Error>, code: Code) -> Error {
    let error = result.expect_err("this should have been refused");
    assert_eq!(error.code, code, "{error}");
    error
}
