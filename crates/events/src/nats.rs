//! How a process reaches NATS.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use async_nats::{Client, ConnectError, ConnectOptions, ServerAddr};

/// The servers of one cluster, and the credentials for all of them.
pub struct Nats {
    servers: Vec<ServerAddr>,
    options: ConnectOptions,
}

impl Nats {
    /// `urls` has commas between the servers.
    pub fn new(urls: &str) -> Result<Self> {
        // A comma in a password is no separator, and only a list has a second address after one.
        let is_list =
            urls.matches("://").count() > 1 || !urls.rsplit_once('@').is_some_and(|(user, _)| user.contains(','));
        let urls = if is_list { urls.split(',').collect() } else { vec![urls] };
        let urls = urls.into_iter().map(str::trim).filter(|url| !url.is_empty());
        let servers: Vec<ServerAddr> = urls.map(str::parse).collect::<Result<_, _>>()?;
        ensure!(!servers.is_empty(), "it names no server");
        // async-nats leaves a URL's user and password unused.
        let options = match servers.iter().find_map(|server| Some((server.username()?, server.password()))) {
            Some((user, Some(password))) => ConnectOptions::with_user_and_password(user.into(), password.into()),
            Some((token, None)) => ConnectOptions::with_token(token.into()),
            None => ConnectOptions::new(),
        };
        Ok(Self { servers, options })
    }

    /// A `.creds` file: a user's JWT and its seed.
    pub fn with_credentials(self, file: &Path) -> Result<Self> {
        let options = self.options.credentials(&text_of(file)?).context("it is not a NATS credentials file")?;
        Ok(Self { options, ..self })
    }

    /// A file with a user's seed on a line of its own.
    pub fn with_nkey(self, file: &Path) -> Result<Self> {
        let text = text_of(file)?;
        let seed = text.lines().map(str::trim).find(|line| line.starts_with("SU"));
        let seed = seed.context("it has no user's seed, which begins with SU")?;
        Ok(Self { options: self.options.nkey(seed.into()), ..self })
    }

    pub async fn connect(self) -> Result<Client, ConnectError> {
        self.options.connect(self.servers).await
    }

    /// Doesn't wait for a server.
    pub(crate) async fn connect_in_background(self) -> Result<Client, ConnectError> {
        Self { options: self.options.retry_on_initial_connect(), ..self }.connect().await
    }
}

fn text_of(file: &Path) -> Result<String> {
    let text = std::fs::read_to_string(file).with_context(|| format!("can't read {}", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n") + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_part_servers_and_not_a_password() {
        let hosts = |urls| Nats::new(urls).unwrap().servers.iter().map(|one| one.host().to_owned()).collect::<Vec<_>>();
        assert_eq!(hosts("nats://a:4222, nats://u:p@b,c:4222,"), ["a", "b", "c"]);
        assert_eq!(hosts("nats://u:p@a,b"), ["a", "b"]);
        assert_eq!(hosts("nats://u:p,q@a"), ["a"]);
    }
}
