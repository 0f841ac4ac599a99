use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::sql::TableEntry;
use super::{Auth, Headers, HttpApi, Problem, SessionSettings, SqlAccess};
use crate::subject::check_domain_subject;

/// Who runs a tool. Each `_env` names an environment variable, so the file holds no secret.
#[derive(Debug)]
pub enum Provider {
    Postgres {
        url_env: String,
        read_url_env: Option<String>,
        settings: SessionSettings,
        sql: SqlAccess,
        timeout: Duration,
    },
    Grpc {
        url_env: String,
        secret_env: String,
        read_secret_env: Option<String>,
        event_subjects: Vec<String>,
        timeout: Duration,
    },
    Http {
        api: HttpApi,
        timeout: Duration,
    },
    Mcp {
        server: McpServer,
        timeout: Duration,
    },
    Runtime,
}

#[derive(Debug, Clone)]
pub enum McpServer {
    /// Each process that needs the server starts a copy of its own.
    Stdio {
        program: String,
        arguments: Vec<String>,
        pass_env: Vec<String>,
    },
    Http {
        url_env: String,
        token_env: Option<String>,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Postgres,
    Grpc,
    Http,
    Mcp,
    Runtime,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ProviderEntry {
    kind: Kind,
    url_env: Option<String>,
    read_url_env: Option<String>,
    settings: Option<toml::Table>,
    tables: Option<BTreeMap<String, TableEntry>>,
    functions: Option<Vec<String>>,
    secret_env: Option<String>,
    read_secret_env: Option<String>,
    event_subjects: Option<Vec<String>>,
    command: Option<Vec<String>>,
    pass_env: Option<Vec<String>>,
    token_env: Option<String>,
    read_token_env: Option<String>,
    auth: Option<Auth>,
    headers: Option<Headers>,
    headers_env: Option<BTreeMap<String, String>>,
    idempotency_header: Option<String>,
    openapi: Option<PathBuf>,
    timeout_seconds: Option<NonZeroU16>,
}

impl ProviderEntry {
    pub(super) fn check(self, name: &str, folder: &Path) -> Result<Provider, Problem> {
        let section = ["providers", name];
        let variable = |key: &str, value| Problem::require_variable(section, key, value);
        let optional = |key, value: Option<String>| value.map(|value| variable(key, Some(value))).transpose();
        let timeout = Duration::from_secs(self.timeout_seconds.map_or(30, NonZeroU16::get).into());
        let keys = [
            ("url_env", self.url_env.is_some()),
            ("read_url_env", self.read_url_env.is_some()),
            ("settings", self.settings.is_some()),
            ("tables", self.tables.is_some()),
            ("functions", self.functions.is_some()),
            ("secret_env", self.secret_env.is_some()),
            ("read_secret_env", self.read_secret_env.is_some()),
            ("event_subjects", self.event_subjects.is_some()),
            ("command", self.command.is_some()),
            ("pass_env", self.pass_env.is_some()),
            ("token_env", self.token_env.is_some()),
            ("read_token_env", self.read_token_env.is_some()),
            ("auth", self.auth.is_some()),
            ("headers", self.headers.is_some()),
            ("headers_env", self.headers_env.is_some()),
            ("idempotency_header", self.idempotency_header.is_some()),
            ("openapi", self.openapi.is_some()),
            ("timeout_seconds", self.timeout_seconds.is_some()),
        ];
        let takes_only = |kind, own: &[&str]| Problem::refuse_all_but(section, kind, &keys, own);
        match self.kind {
            Kind::Postgres => {
                takes_only(
                    "a postgres provider",
                    &["url_env", "read_url_env", "settings", "tables", "functions", "timeout_seconds"],
                )?;
                let tables = self.tables.into_iter().flatten().map(|(table, entry)| entry.check(name, &table));
                Ok(Provider::Postgres {
                    url_env: variable("url_env", self.url_env)?,
                    read_url_env: optional("read_url_env", self.read_url_env)?,
                    settings: SessionSettings::check(name, self.settings.unwrap_or_default())?,
                    sql: SqlAccess {
                        tables: tables.collect::<Result<_, _>>()?,
                        functions: self.functions.unwrap_or_default(),
                    },
                    timeout,
                })
            }
            Kind::Grpc => {
                takes_only(
                    "a grpc provider",
                    &["url_env", "secret_env", "read_secret_env", "event_subjects", "timeout_seconds"],
                )?;
                let event_subjects = self.event_subjects.unwrap_or_default();
                for subject in &event_subjects {
                    check_domain_subject(subject).map_err(|reason| {
                        let fix = r#"list whole subjects, such as "shop.order.placed""#;
                        Problem::new(
                            &["providers", name, "event_subjects"],
                            format!("the subject {subject:?} {reason}"),
                            fix,
                        )
                    })?;
                }
                Ok(Provider::Grpc {
                    event_subjects,
                    url_env: variable("url_env", self.url_env)?,
                    secret_env: variable("secret_env", self.secret_env)?,
                    read_secret_env: optional("read_secret_env", self.read_secret_env)?,
                    timeout,
                })
            }
            Kind::Http => {
                let own = "url_env token_env read_token_env auth headers headers_env idempotency_header openapi timeout_seconds";
                takes_only("an http provider", &own.split(' ').collect::<Vec<_>>())?;
                let api = HttpApi {
                    url_env: variable("url_env", self.url_env)?,
                    token_env: optional("token_env", self.token_env)?,
                    read_token_env: optional("read_token_env", self.read_token_env)?,
                    auth: self.auth.unwrap_or_default(),
                    headers: self.headers.unwrap_or_default(),
                    headers_env: self.headers_env.unwrap_or_default(),
                    idempotency_header: self.idempotency_header,
                    openapi: self.openapi,
                };
                Ok(Provider::Http { api: api.check(name, folder)?, timeout })
            }
            Kind::Mcp if let Some([program, arguments @ ..]) = self.command.as_deref() => {
                takes_only("an mcp provider with a command", &["command", "pass_env", "timeout_seconds"])?;
                let pass_env = self.pass_env.into_iter().flatten().map(|name| variable("pass_env", Some(name)));
                let (program, arguments) = (program.clone(), arguments.to_vec());
                let server = McpServer::Stdio { program, arguments, pass_env: pass_env.collect::<Result<_, _>>()? };
                Ok(Provider::Mcp { server, timeout })
            }
            Kind::Mcp if self.url_env.is_some() => {
                takes_only("an mcp provider with url_env", &["url_env", "token_env", "timeout_seconds"])?;
                let (url_env, token_env) = (variable("url_env", self.url_env)?, optional("token_env", self.token_env)?);
                Ok(Provider::Mcp { server: McpServer::Http { url_env, token_env }, timeout })
            }
            Kind::Mcp => {
                let fix = r#"write command = ["program", "argument"] for stdio, or url_env = "NAME" for HTTP"#;
                Err(Problem::new(&section, "an mcp provider needs command or url_env", fix))
            }
            Kind::Runtime => takes_only("a runtime provider", &[]).map(|()| Provider::Runtime),
        }
    }
}
