//! The one command that installs a missing server on this system.

use std::path::Path;

use nix::unistd::Uid;

#[derive(Clone, Copy)]
pub enum Program {
    Postgres,
    Nats,
}

/// A system's package manager: its program, its words for installing, and its package with Postgres's server.
const MANAGERS: [(&str, &str, &str); 4] = [
    ("/usr/bin/apt-get", "apt-get install", "postgresql"),
    ("/usr/bin/dnf", "dnf install", "postgresql-server"),
    ("/usr/bin/pacman", "pacman -S", "postgresql"),
    ("/sbin/apk", "apk add", "postgresql"),
];

pub fn command(missing: &[Program]) -> String {
    let sudo = if Uid::effective().is_root() { "" } else { "sudo " };
    let (install, postgres) = match MANAGERS.into_iter().find(|(program, ..)| Path::new(program).exists()) {
        Some((_, install, postgres)) => (format!("{sudo}{install}"), postgres),
        None if cfg!(target_os = "macos") => ("brew install".into(), "postgresql"),
        None => ("conda install -c conda-forge".into(), "postgresql"),
    };
    let packages = missing.iter().map(|program| match program {
        Program::Postgres => postgres,
        Program::Nats => "nats-server",
    });
    format!("`{install} {}`", Vec::from_iter(packages).join(" "))
}
