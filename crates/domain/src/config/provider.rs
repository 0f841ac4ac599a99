use std::num::NonZeroU16;
use std::time::Duration;

use serde::Deserialize;

use super::Problem;

/// Who runs a tool. Each `_env` names an environment variable, so the file holds no secret.
#[derive(Debug)]
pub enum Provider {
    Postgres { url_env: String, read_url_env: Option<String>, timeout: Duration },
    Grpc { url_env: String, secret_env: String, read_secret_env: Option<String>, timeout: Duration },
    Runtime,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Postgres,
    Grpc,
    Runtime,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ProviderEntry {
    kind: Kind,
    url_env: Option<String>,
    read_url_env: Option<String>,
    secret_env: Option<String>,
    read_secret_env: Option<String>,
    timeout_seconds: Option<NonZeroU16>,
}

impl ProviderEntry {
    pub(super) fn check(self, name: &str) -> Result<Provider, Problem> {
        let section = ["providers", name];
        let variable = |key: &str, value: Option<String>| {
            let example = format!(
                "{}_{}",
                name.to_uppercase().replace(['.', '-'], "_"),
                key.trim_end_matches("_env").to_uppercase()
            );
            let fix = format!("write {key} = {example:?}, and put the value in that environment variable");
            match value {
                Some(variable) if is_variable_name(&variable) => Ok(variable),
                Some(_) => {
                    Err(Problem::new(&["providers", name, key], format!("{key} must be a variable's name"), fix))
                }
                None => Err(Problem::new(&section, format!("this provider needs {key}"), fix)),
            }
        };
        let optional = |key, value: Option<String>| value.map(|value| variable(key, Some(value))).transpose();
        let timeout = Duration::from_secs(self.timeout_seconds.map_or(30, NonZeroU16::get).into());
        let secrets = [("secret_env", self.secret_env.is_some()), ("read_secret_env", self.read_secret_env.is_some())];
        let read_url = ("read_url_env", self.read_url_env.is_some());
        match self.kind {
            Kind::Postgres => {
                Problem::refuse_set(section, "a postgres provider", &secrets)?;
                let url_env = variable("url_env", self.url_env)?;
                Ok(Provider::Postgres { url_env, read_url_env: optional("read_url_env", self.read_url_env)?, timeout })
            }
            Kind::Grpc => {
                Problem::refuse_set(section, "a grpc provider", &[read_url])?;
                Ok(Provider::Grpc {
                    url_env: variable("url_env", self.url_env)?,
                    secret_env: variable("secret_env", self.secret_env)?,
                    read_secret_env: optional("read_secret_env", self.read_secret_env)?,
                    timeout,
                })
            }
            Kind::Runtime => {
                let rest = [
                    ("url_env", self.url_env.is_some()),
                    ("timeout_seconds", self.timeout_seconds.is_some()),
                    read_url,
                ];
                Problem::refuse_set(section, "a runtime provider", &[&secrets[..], &rest].concat())?;
                Ok(Provider::Runtime)
            }
        }
    }
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
