//! Who runs a tool: a Postgres table, a domain module over gRPC, an MCP server, or the agent's own runtime.

mod check;
mod contract;
mod grpc;
mod mcp;
mod open_tool;
mod postgres;

use std::collections::HashMap;
use std::sync::Arc;

pub use check::Findings;
pub use contract::Contract;
use countersign_domain::action::Staged;
use countersign_domain::config::{Config, Problem, Provider, Tool, ToolKind};
use countersign_types::{Code, Error, Failure, Receipt, Result, ToolDescription};
pub use mcp::{McpToolSurvey, survey_mcp_server};
use open_tool::Backend;
pub use open_tool::{OpenTool, PreviewRequest, Previewed, RunError};
pub use postgres::{ColumnSurvey, Survey, TableSurvey};
use time::OffsetDateTime;
use uuid::Uuid;

/// Which credentials a process holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Privilege {
    Read,
    Write,
}

pub struct Providers {
    config: Arc<Config>,
    privilege: Privilege,
    databases: HashMap<String, postgres::Database>,
    modules: HashMap<String, grpc::Module>,
    servers: HashMap<String, mcp::Server>,
    runtime_contracts: HashMap<String, Arc<Contract>>,
}

impl Providers {
    /// Connects on first use, so a provider that is down stops nothing else. `variable` reads the environment.
    pub fn new(
        config: Arc<Config>,
        privilege: Privilege,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Problem> {
        let (mut databases, mut modules, mut servers) = (HashMap::new(), HashMap::new(), HashMap::new());
        for (name, provider) in &config.providers {
            let problem = |key: &str, message: String, fix: &str| Problem::new(&["providers", name, key], message, fix);
            let required = |key: &str, variable_name: &str| {
                variable(variable_name).ok_or_else(|| {
                    problem(key, format!("{variable_name} is not set"), "set it in this process's environment")
                })
            };
            let least = |key: &str, for_writes: &str, for_reads: &Option<String>| {
                let for_reads = for_reads.as_deref().filter(|_| privilege == Privilege::Read);
                for_reads.and_then(&variable).map_or_else(|| required(key, for_writes), Ok)
            };
            match provider {
                Provider::Postgres { url_env, read_url_env, settings, timeout, .. } => {
                    let address = least("url_env", url_env, read_url_env)?.parse().map_err(|error| {
                        problem(
                            "url_env",
                            format!("the database URL can't be used: {error}"),
                            "write it as postgres://user:password@host/database",
                        )
                    })?;
                    let database =
                        postgres::Database::new(name, config.clone(), address, settings.clone(), privilege, *timeout);
                    databases.insert(name.clone(), database);
                }
                Provider::Grpc { url_env, secret_env, read_secret_env, timeout } => {
                    let secret = least("secret_env", secret_env, read_secret_env)?;
                    if secret.len() < countersign_domain::config::MIN_SECRET_BYTES {
                        return Err(problem(
                            "secret_env",
                            "the secret is too short".into(),
                            "make one with: openssl rand -hex 32",
                        ));
                    }
                    let module =
                        grpc::Module::new(name, &required("url_env", url_env)?, secret, *timeout, &config.limits)
                            .map_err(|error| problem("url_env", error.message, "write it as http://host:port"))?;
                    modules.insert(name.clone(), module);
                }
                Provider::Mcp { server, timeout } => {
                    let address = mcp::Address::resolve(server, required)?;
                    servers.insert(name.clone(), mcp::Server::new(name, address, *timeout, &config.limits));
                }
                Provider::Runtime => {}
            }
        }
        let runtime_contracts = config.tools.values().filter_map(runtime_contract).collect();
        Ok(Self { config, privilege, databases, modules, servers, runtime_contracts })
    }

    /// The tool as its provider has it at this moment.
    pub async fn open<'a>(&'a self, tool: &'a Tool) -> Result<OpenTool<'a>> {
        let (contract, backend) = if let Some(database) = self.databases.get(&tool.provider) {
            let definition = database.definition(tool).await?;
            (definition.contract.clone(), Backend::Postgres(database, definition))
        } else if let Some(module) = self.modules.get(&tool.provider) {
            (module.describe(tool).await?, Backend::Module(module))
        } else if let Some(server) = self.servers.get(&tool.provider) {
            let bound = server.bind(tool, &self.config)?;
            (bound.describe().await?, Backend::Mcp(bound))
        } else {
            let contract = self
                .runtime_contracts
                .get(&tool.name)
                .ok_or_else(|| Code::Internal.error("the tool has no provider"))?;
            (contract.clone(), Backend::Runtime)
        };
        Ok(OpenTool { tool, contract, config: &self.config, backend })
    }

    /// As [`Providers::open`], provided that the tool still means what it meant when `staged` was shown.
    pub async fn reopen(&self, staged: &Staged) -> Result<OpenTool<'_>> {
        let tool = self.open(self.tool_of(staged)?).await?;
        if tool.contract.fingerprint != staged.target_fingerprint {
            return Err(points_elsewhere());
        }
        // A plan stands by itself: what it came from is never run.
        if staged.plan.is_some() {
            return Ok(tool);
        }
        let bound = countersign_domain::bindings::pointers(&staged.bindings);
        tool.contract.schema.validate(&staged.normalized_input, &bound).map_err(|error| {
            Code::SchemaDrift.error(format_args!("the input no longer fits the tool: {}", error.message))
        })?;
        Ok(tool)
    }

    /// The action's receipt, or else the tombstone, committed so that no stalled attempt can write later.
    pub async fn settle(&self, staged: &Staged, tombstone: Failure) -> Result<Receipt> {
        let tool = self.tool_of(staged)?;
        match (self.databases.get(&tool.provider), self.modules.get(&tool.provider)) {
            (Some(database), _) => database.settle(staged.id, tombstone).await,
            (_, Some(module)) => module.settle(staged, tombstone).await,
            _ => Err(points_elsewhere()),
        }
    }

    fn tool_of(&self, staged: &Staged) -> Result<&Tool> {
        let tool = self.config.tools.get(&staged.tool_name);
        tool.filter(|tool| contract::names_provider(&staged.target_fingerprint, tool)).ok_or_else(points_elsewhere)
    }

    fn written_databases(&self) -> impl Iterator<Item = (&String, &postgres::Database)> {
        self.databases
            .iter()
            .filter(|(name, _)| self.config.tools.values().any(|tool| tool.provider == **name && tool.writes()))
    }

    /// Creates the receipts table in each database that a tool writes to. One that fails doesn't stop the others.
    pub async fn install_receipts(&self) -> Result<()> {
        let mut result = Ok(());
        for (_, database) in self.written_databases() {
            result = result.and(database.install_receipts().await);
        }
        result
    }

    /// What an administrator runs in place of [`Providers::install_receipts`].
    pub async fn receipts_script(&self) -> Result<String> {
        let scripts = self.written_databases().map(|(_, database)| database.receipts_script());
        Ok(futures::future::try_join_all(scripts).await?.join("\n"))
    }

    /// Removes a batch of old receipts from each database, and says how many. It fails only if it removes none.
    pub async fn prune_receipts(&self, cutoff: OffsetDateTime, running: &[Uuid]) -> Result<u64> {
        self.prune_each(|database| database.prune_receipts(cutoff, running)).await
    }

    /// As [`Providers::prune_receipts`], for the rows that are kept for an undo.
    pub async fn prune_deleted_rows(&self) -> Result<u64> {
        self.prune_each(postgres::Database::prune_deleted_rows).await
    }

    async fn prune_each<'a, F: Future<Output = Result<u64>>>(
        &'a self,
        prune: impl Fn(&'a postgres::Database) -> F,
    ) -> Result<u64> {
        let (mut removed, mut failure) = (0, None);
        for (_, database) in self.written_databases() {
            match prune(database).await {
                Ok(count) => removed += count,
                Err(error) => failure = Some(error),
            }
        }
        failure.filter(|_| removed == 0).map_or(Ok(removed), Err)
    }
}

fn points_elsewhere() -> Error {
    Code::SchemaDrift.error("the tool no longer points at what it did when the action was staged")
}

fn runtime_contract(tool: &Tool) -> Option<(String, Arc<Contract>)> {
    let ToolKind::Runtime(runtime) = &tool.kind else { return None };
    let description = ToolDescription {
        input_schema: runtime.input_schema.clone(),
        intent: runtime.intent,
        ..ToolDescription::default()
    };
    // The schema compiled when the configuration was checked.
    Some((tool.name.clone(), Arc::new(Contract::new(tool, description).ok()?)))
}
