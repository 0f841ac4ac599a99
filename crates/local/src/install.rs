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
    command_on(|program| Path::new(program).exists(), Uid::effective().is_root(), missing)
}

fn command_on(has: impl Fn(&str) -> bool, is_root: bool, missing: &[Program]) -> String {
    let sudo = if is_root { "" } else { "sudo " };
    let (install, postgres) = match MANAGERS.into_iter().find(|(program, ..)| has(program)) {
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

#[cfg(test)]
mod tests {
    use super::Program::*;
    use super::*;

    #[test]
    fn one_command_installs_all_that_is_missing_with_the_systems_own_manager() {
        let on = |manager: &str, is_root, missing| command_on(|program| program.ends_with(manager), is_root, missing);
        assert_eq!(on("apt-get", false, &[Postgres, Nats]), "`sudo apt-get install postgresql nats-server`");
        assert_eq!(on("dnf", false, &[Postgres]), "`sudo dnf install postgresql-server`");
        assert_eq!(on("apk", true, &[Nats]), "`apk add nats-server`");
    }
}
