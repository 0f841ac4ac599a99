//! From a provider's section of the configuration to the provider.

use std::sync::Arc;

use countersign_domain::config::{self, Config, Problem};

use crate::provider::Provider;
use crate::{Privilege, grpc, http, mcp, postgres, runtime};

/// What a kind needs besides its own keys.
pub struct Setup<'a> {
    pub name: &'a str,
    pub config: &'a Arc<Config>,
    pub privilege: Privilege,
    /// Reads the environment.
    pub variable: &'a dyn Fn(&str) -> Option<String>,
}

impl Setup<'_> {
    pub fn provider(&self, section: &config::Provider) -> Result<Box<dyn Provider>, Problem> {
        Ok(match section {
            config::Provider::Postgres { url_env, read_url_env, settings, timeout, .. } => {
                let url = self.least_privileged("url_env", url_env, read_url_env)?;
                Box::new(Arc::new(postgres::Database::new(self, &url, settings, *timeout)?))
            }
            config::Provider::Grpc { url_env, secret_env, read_secret_env, timeout, .. } => {
                let secret = self.least_privileged("secret_env", secret_env, read_secret_env)?;
                Box::new(grpc::Module::new(self, url_env, secret, *timeout)?)
            }
            config::Provider::Http { api, timeout } => Box::new(http::Api::new(self, api, *timeout)?),
            config::Provider::Mcp { server, timeout } => Box::new(mcp::Gated::new(self, server, *timeout)?),
            config::Provider::Runtime => Box::new(runtime::Runtime::default()),
        })
    }

    pub fn problem(&self, key: &str, message: impl Into<String>, fix: &str) -> Problem {
        Problem::new(&["providers", self.name, key], message.into(), fix)
    }

    /// The variable that `key` names.
    pub fn required(&self, key: &str, name: &str) -> Result<String, Problem> {
        let unset = || self.problem(key, format!("{name} is not set"), "set it in this process's environment");
        (self.variable)(name).ok_or_else(unset)
    }

    fn least_privileged(&self, key: &str, for_writes: &str, for_reads: &Option<String>) -> Result<String, Problem> {
        let for_reads = for_reads.as_deref().filter(|_| self.privilege == Privilege::Read);
        for_reads.and_then(self.variable).map_or_else(|| self.required(key, for_writes), Ok)
    }
}
