//! Who runs a tool: a Postgres table, a domain module over gRPC, an HTTP API, an MCP server, or the agent's own runtime.

mod check;
mod contract;
mod grpc;
mod http;
mod mcp;
mod open_tool;
mod postgres;
mod provider;
mod runtime;
mod setup;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use check::Findings;
pub use contract::Contract;
use countersign_domain::action::Staged;
use countersign_domain::caller::Requester;
use countersign_domain::config::{Config, Problem, Tool};
use countersign_types::{Code, Failure, Receipt, Result};
use futures::future::BoxFuture;
pub use http::{ApiSurvey, OperationSurvey, survey_api};
pub use mcp::{McpToolSurvey, survey_mcp_server};
pub use open_tool::OpenTool;
pub use postgres::{ColumnSurvey, Survey, TableSurvey};
pub use provider::{PreviewRequest, Previewed, RunError, Traits};
use provider::{Provider, Upkeep, points_elsewhere};
use setup::Setup;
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
    by_name: BTreeMap<String, Box<dyn Provider>>,
}

impl Providers {
    /// Connects on first use, so a provider that is down stops nothing else. `variable` reads the environment.
    pub fn new(
        config: Arc<Config>,
        privilege: Privilege,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Problem> {
        let by_name = config.providers.iter().map(|(name, section)| {
            Ok((name.clone(), Setup { name, config: &config, privilege, variable: &variable }.provider(section)?))
        });
        Ok(Self { by_name: by_name.collect::<Result<_, _>>()?, config, privilege })
    }

    /// The tool as its provider has it at this moment.
    pub async fn open<'a>(&'a self, tool: &'a Tool, requester: &Requester) -> Result<OpenTool<'a>> {
        let (contract, backend) = self.provider_of(tool)?.open_for(tool, requester).await?;
        Ok(OpenTool { tool, contract, config: &self.config, backend })
    }

    /// As [`Providers::open`], provided that the tool still means what it meant when `staged` was shown.
    pub async fn reopen(&self, staged: &Staged) -> Result<OpenTool<'_>> {
        let tool = self.open(self.tool_of(staged)?, &staged.requester).await?;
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
        self.provider_of(self.tool_of(staged)?)?.settle(staged, tombstone).await
    }

    fn provider_of(&self, tool: &Tool) -> Result<&dyn Provider> {
        self.by_name.get(&tool.provider).map(Box::as_ref).ok_or_else(points_elsewhere)
    }

    fn tool_of(&self, staged: &Staged) -> Result<&Tool> {
        let tool = self.config.tools.get(&staged.tool_name);
        tool.filter(|tool| contract::names_provider(&staged.target_fingerprint, tool)).ok_or_else(points_elsewhere)
    }

    /// Of the providers that some tool writes to.
    fn upkeeps(&self) -> Vec<&dyn Upkeep> {
        let is_written = |name: &str| self.config.tools.values().any(|tool| tool.provider == name && tool.writes());
        self.by_name.iter().filter(|(name, _)| is_written(name)).filter_map(|(_, provider)| provider.upkeep()).collect()
    }

    /// Creates the receipts table in each database that a tool writes to. One that fails doesn't stop the others.
    pub async fn install_receipts(&self) -> Result<()> {
        let mut result = Ok(());
        for upkeep in self.upkeeps() {
            result = result.and(upkeep.install().await);
        }
        result
    }

    /// What an administrator runs in place of [`Providers::install_receipts`].
    pub async fn receipts_script(&self) -> Result<String> {
        let scripts: Vec<_> = self.upkeeps().into_iter().map(Upkeep::install_script).collect();
        Ok(futures::future::try_join_all(scripts).await?.join("\n"))
    }

    /// Removes a batch of old receipts from each database, and says how many. It fails only if it removes none.
    pub async fn prune_receipts(&self, cutoff: OffsetDateTime, running: &[Uuid]) -> Result<u64> {
        removed_by(self.upkeeps().into_iter().map(|upkeep| upkeep.prune_receipts(cutoff, running)).collect()).await
    }

    /// As [`Providers::prune_receipts`], for the rows that are kept for an undo.
    pub async fn prune_deleted_rows(&self) -> Result<u64> {
        removed_by(self.upkeeps().into_iter().map(Upkeep::prune_deleted_rows).collect()).await
    }
}

async fn removed_by(prunings: Vec<BoxFuture<'_, Result<u64>>>) -> Result<u64> {
    let results = futures::future::join_all(prunings).await;
    match results.iter().flatten().sum() {
        0 => results.into_iter().sum(),
        removed => Ok(removed),
    }
}
