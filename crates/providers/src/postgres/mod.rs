//! Tables and SQL as tools, with no code.
//!
//! Values cross into Postgres as JSON, and each column's own type parses and rounds them, so a diff shows what will
//! be stored. Names in SQL come from the catalog, quoted.

mod catalog;
mod check;
mod definition;
mod deleted_rows;
mod draft;
mod encoding;
mod reading;
mod receipts;
mod remarks;
mod sql;
mod survey;
mod table;
mod tool;
mod transaction;
mod write;
mod writing;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use catalog::Catalog;
use countersign_connect::{Address, Pool, Session};
use countersign_domain::caller::Requester;
use countersign_domain::config::{Actor, Config, Problem, SessionSettings, Tool};
use countersign_types::{Code, Error, Result};
pub use definition::Definition;
use definition::Loader;
pub use survey::{ColumnSurvey, Survey, TableSurvey};
use transaction::Preamble;

use crate::Privilege;

/// A refusal, or a failure of the database that [`Database`] has yet to put into words.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Refused(#[from] Error),
    #[error(transparent)]
    Sql(#[from] countersign_connect::Error),
}

type Fallible<T> = Result<T, Fault>;

pub struct Database {
    name: String,
    config: Arc<Config>,
    pool: Pool,
    privilege: Privilege,
    timeout: Duration,
    preamble: Preamble,
    definitions: Mutex<HashMap<String, Arc<Definition>>>,
}

impl Database {
    pub fn new(
        name: &str,
        config: Arc<Config>,
        address: Address,
        settings: SessionSettings,
        privilege: Privilege,
        timeout: Duration,
    ) -> Self {
        let preamble = Preamble::new(settings, &address, timeout, config.timing.lease());
        let pool = Pool::new(address, timeout.min(Duration::from_secs(5)));
        Self { name: name.into(), config, pool, privilege, timeout, preamble, definitions: Mutex::default() }
    }

    /// The tool's tables, read from the catalog again whenever that has changed.
    pub async fn definition(&self, tool: &Tool) -> Result<Arc<Definition>> {
        let known = self.definitions().get(&tool.name).cloned();
        if let Some(definition) = known
            && self.run(async |db| definition.signature.holds(db).await).await?
        {
            return Ok(definition);
        }
        let definition = Arc::new(self.load(tool).await?.map_err(|problems| {
            let causes: Vec<_> = problems.iter().map(|problem| problem.message.as_str()).collect();
            Code::SchemaDrift.error(format_args!("tool {:?} doesn't fit its table: {}", tool.name, causes.join("; ")))
        })?);
        if self.privilege == Privilege::Write
            && tool.writes()
            && let Some(Problem { message, fix, .. }) = self.obstacle_to_writing(false).await?
        {
            return Err(Code::ProviderError.error(format_args!("{message}; {fix}")));
        }
        self.definitions().insert(tool.name.clone(), definition.clone());
        Ok(definition)
    }

    fn definitions(&self) -> MutexGuard<'_, HashMap<String, Arc<Definition>>> {
        self.definitions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn load(&self, tool: &Tool) -> Result<Result<Definition, Vec<Problem>>> {
        self.read(None, async |db| {
            let catalog = Catalog::new(db, self.preamble.settings.role_depends_on_caller());
            let loader = Loader { catalog, privilege: self.privilege, grants: self.config.grants(&self.name) };
            Definition::load(loader, tool, &self.config).await
        })
        .await
    }

    /// Runs `work` in a read-only transaction.
    async fn read<T>(
        &self,
        requester: Option<&Requester>,
        work: impl AsyncFnOnce(&Session) -> Fallible<T>,
    ) -> Result<T> {
        let begin = self.preamble.read(requester.map(|requester| Actor { requester, write: None }).as_ref())?;
        self.run(async |db| {
            db.run(&begin).await?;
            let value = work(db).await?;
            db.run("ROLLBACK").await?;
            Ok(value)
        })
        .await
    }

    /// If `work` succeeds, it must have ended any transaction that it began.
    async fn run<T>(&self, work: impl AsyncFnOnce(&Session) -> Fallible<T>) -> Result<T> {
        let done = tokio::time::timeout(self.timeout, async {
            let session = self.pool.acquire().await?;
            let result = work(&session).await;
            match &result {
                Ok(_) => session.hand_back(),
                // The server may have become a standby, and a new connection may find the primary.
                Err(Fault::Sql(error)) if error.is("25006") || error.refusal().is_none() => {}
                Err(_) if session.run("ROLLBACK").await.is_ok() => session.hand_back(),
                Err(_) => {}
            }
            result
        });
        match done.await {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(Fault::Refused(error))) => Err(error),
            Ok(Err(Fault::Sql(error))) if error.is_transient() => Err(self.unavailable(error)),
            Ok(Err(Fault::Sql(error))) => {
                // The cause may be a change that no signature covers.
                self.definitions().clear();
                Err(Code::ProviderError.error(format_args!("database {:?} refused: {error}", self.name)))
            }
            Err(_) => Err(self.unavailable(format_args!("no answer within {} s", self.timeout.as_secs()))),
        }
    }

    fn unavailable(&self, cause: impl std::fmt::Display) -> Error {
        Code::ProviderUnavailable.error(format_args!("database {:?} is unavailable: {cause}", self.name))
    }
}
