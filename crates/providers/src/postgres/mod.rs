//! Tables and SQL as tools, with no code.
//!
//! Values cross into Postgres as JSON, and each column's own type parses and rounds them, so a diff shows what will
//! be stored. Names in SQL come from the catalog, quoted.

mod backend;
mod catalog;
mod check;
mod definition;
mod deleted_rows;
mod draft;
mod encoding;
mod reading;
mod receipts;
mod recheck;
mod remarks;
mod sql;
mod survey;
mod table;
mod together;
mod tool;
mod transaction;
mod upkeep;
mod write;
mod writing;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use catalog::Catalog;
use countersign_connect::{Address, Pool, Session};
use countersign_domain::caller::Requester;
use countersign_domain::config::{Actor, Config, Problem, SessionSettings, Tool};
use countersign_sharing::{Combiner, Holder, lock};
use countersign_types::{Code, Error, Result};
use definition::{Definition, Loader};
use futures::FutureExt;
pub use survey::{ColumnSurvey, Survey, TableSurvey};
use transaction::Preamble;

use crate::{Privilege, Setup};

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
    probes: Combiner<String, (), Result<Arc<Definition>>>,
    rechecks: recheck::Rechecks,
    updates: together::Updates,
}

/// On whose behalf, and with which tool, a connection is used.
#[derive(Clone, Copy)]
struct User<'a> {
    definition: &'a Definition,
    requester: &'a Requester,
}

impl User<'_> {
    /// Calls that wait, as on a locked table, leave connections for other tenants and for the tenant's other tables.
    fn shares(&self) -> [Holder; 3] {
        let (tenant, subject) = (&self.requester.tenant_id, &self.definition.subject);
        [Holder::new(("both", tenant, subject), 2), Holder::new(("tenant", tenant), 7), Holder::new(subject, 7)]
    }
}

impl Database {
    pub fn new(setup: &Setup<'_>, url: &str, settings: &SessionSettings, timeout: Duration) -> Result<Self, Problem> {
        let address: Address = url.parse().map_err(|error| {
            let fix = "write it as postgres://user:password@host/database";
            setup.problem("url_env", format!("the database URL can't be used: {error}"), fix)
        })?;
        Ok(Self {
            name: setup.name.into(),
            config: setup.config.clone(),
            preamble: Preamble::new(settings.clone(), &address, timeout, setup.config.timing.lease()),
            pool: Pool::new(address, timeout.min(Duration::from_secs(5))),
            privilege: setup.privilege,
            timeout,
            definitions: Mutex::default(),
            probes: Combiner::default(),
            rechecks: Combiner::default(),
            updates: Combiner::default(),
        })
    }

    /// The tool's tables, as the catalog has them now. Requests that arrive together share one look.
    async fn definition(self: &Arc<Self>, tool: &Tool) -> Result<Arc<Definition>> {
        let (this, name) = (self.clone(), tool.name.clone());
        let probe = move |members: Vec<()>| {
            let (this, name) = (this.clone(), name.clone());
            async move { vec![this.probe(&name).await; members.len()] }
        };
        self.in_time(self.probes.join(tool.name.clone(), (), probe)).await?
    }

    /// Reads the catalog again only if it has changed.
    async fn probe(&self, tool_name: &str) -> Result<Arc<Definition>> {
        let known = lock(&self.definitions).get(tool_name).cloned();
        if let Some(definition) = known
            && self.run(None, async |db| definition.signature.holds(db).await).await?
        {
            return Ok(definition);
        }
        let tool = self.config.tools.get(tool_name).ok_or_else(|| Code::Internal.error("the tool is not declared"))?;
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
        lock(&self.definitions).insert(tool.name.clone(), definition.clone());
        Ok(definition)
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
    async fn read<T>(&self, user: Option<User<'_>>, work: impl AsyncFnOnce(&Session) -> Fallible<T>) -> Result<T> {
        let begin = self.preamble.read(user.map(|user| Actor { requester: user.requester, write: None }).as_ref())?;
        self.run(user, async |db| {
            let value = db.run_then(&begin, work(db)).await??;
            db.run("ROLLBACK").await?;
            Ok(value)
        })
        .await
    }

    /// If `work` succeeds, it must have ended any transaction that it began.
    async fn run<T>(&self, user: Option<User<'_>>, work: impl AsyncFnOnce(&Session) -> Fallible<T>) -> Result<T> {
        let done = async {
            let session = self.pool.acquire(user.map(|user| user.shares()).as_slice().as_flattened()).await?;
            let result = work(&session).await;
            match &result {
                Ok(_) => session.hand_back(),
                // The server may have become a standby, and a new connection may find the primary.
                Err(Fault::Sql(error)) if error.is("25006") || error.refusal().is_none() => {}
                Err(_) if session.run("ROLLBACK").await.is_ok() => session.hand_back(),
                Err(_) => {}
            }
            result
        };
        self.in_time(done.map(Some)).await?.map_err(|fault| match fault {
            Fault::Refused(error) => error,
            Fault::Sql(error) if error.is_transient() => self.unavailable(error),
            Fault::Sql(error) => {
                // The cause may be a change that no signature covers.
                lock(&self.definitions).clear();
                Code::ProviderError.error(format_args!("database {:?} refused: {error}", self.name))
            }
        })
    }

    async fn in_time<T>(&self, answer: impl Future<Output = Option<T>>) -> Result<T> {
        let answer = tokio::time::timeout(self.timeout, answer).await.ok().flatten();
        answer.ok_or_else(|| self.unavailable(format_args!("no answer within {} s", self.timeout.as_secs())))
    }

    fn unavailable(&self, cause: impl std::fmt::Display) -> Error {
        Code::ProviderUnavailable.error(format_args!("database {:?} is unavailable: {cause}", self.name))
    }
}
