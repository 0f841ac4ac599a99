//! Tables as tools, with no code.
//!
//! Values cross into Postgres as JSON, through `json_to_recordset`, and come back through
//! [`Column::shown`](column::Column::shown). So each column's own input function does the parsing
//! and rounding, and a diff shows what will be stored. Names in SQL come from the catalog, quoted by Postgres.

mod catalog;
mod column;
mod input;
mod input_schema;
mod links;
mod preview;
mod roles;
mod rows;
mod select;
mod survey;
mod table;
mod write;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use countersign_domain::action::Expected;
use countersign_domain::caller::Requester;
use countersign_domain::config::{Config, Problem, Tool, ToolKind};
use countersign_receipts as receipts;
use countersign_store::{Approved, Pool};
use countersign_types::{Code, Error, Failure, Preview, Receipt, Result};
use serde_json::Value;
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgTransaction};
pub use survey::{ColumnSurvey, TableSurvey, survey_database};
pub use table::Table;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Definition, PreviewRequest, Privilege, RunError};

/// Pinned for each transaction, so that no role's or database's setting changes a version or a diff.
const FORMATS: &str = "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL IntervalStyle = 'postgres'; \
                       SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = 'hex'";

/// A refusal, or a failure of the database that [`Database`] has yet to put into words.
enum Fault {
    Refused(Error),
    Sql(sqlx::Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<sqlx::Error> for Fault {
    fn from(error: sqlx::Error) -> Self {
        Self::Sql(error)
    }
}

type Fallible<T> = Result<T, Fault>;

pub struct Database {
    name: String,
    pool: Pool,
    privilege: Privilege,
    timeout: Duration,
    begin_read: Arc<str>,
    begin_write: Arc<str>,
    tables: Mutex<HashMap<String, Arc<Table>>>,
}

impl Database {
    pub fn new(
        name: &str,
        options: PgConnectOptions,
        privilege: Privilege,
        timeout: Duration,
        lease: Duration,
    ) -> Self {
        // A replica that stalls mid-transaction loses its locks when it loses its lease.
        let settings = format!(
            "{FORMATS}; SET LOCAL statement_timeout = {}; SET LOCAL idle_in_transaction_session_timeout = {}",
            timeout.as_millis(),
            lease.as_millis()
        );

        Self {
            name: name.into(),
            pool: Pool::new(options, timeout.min(Duration::from_secs(5)), None),
            privilege,
            timeout,
            begin_read: format!("BEGIN READ ONLY; {settings}; SAVEPOINT {}", input::START).into(),
            // Immediate constraints fail the record that broke them, not the commit. A write that meets a
            // lock backs off and tries again, so that a few locked rows can't take every connection.
            begin_write: format!("BEGIN ISOLATION LEVEL READ COMMITTED; {settings}; SET LOCAL lock_timeout = '2s'; SET CONSTRAINTS ALL IMMEDIATE")
                .into(),
            tables: Mutex::default(),
        }
    }

    /// The tool's table, read from the catalog again whenever its definition has changed.
    pub async fn table(&self, tool: &Tool, config: &Config, definition: Definition) -> Result<Arc<Table>> {
        let known = self.known_tables().get(&tool.name).cloned();
        if let Some(table) = known
            && (definition == Definition::LastSeen || self.is_current(&table).await?)
        {
            return Ok(table);
        }
        let table = Arc::new(self.load(tool, config).await?.map_err(|problems| {
            let causes: Vec<_> = problems.iter().map(|problem| problem.message.as_str()).collect();
            Code::SchemaDrift.error(format_args!("tool {:?} doesn't fit its table: {}", tool.name, causes.join("; ")))
        })?);
        if self.privilege == Privilege::Write && tool.writes() {
            self.require_receipts().await?;
        }
        self.known_tables().insert(tool.name.clone(), table.clone());
        Ok(table)
    }

    async fn is_current(&self, table: &Table) -> Result<bool> {
        Ok(self.run(async |db| catalog::signature(db, &table.watched).await).await? == table.signature)
    }

    fn known_tables(&self) -> MutexGuard<'_, HashMap<String, Arc<Table>>> {
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn load(&self, tool: &Tool, config: &Config) -> Result<Result<Table, Vec<Problem>>> {
        let ToolKind::Table(spec) = &tool.kind else { return Err(Code::Internal.error("the tool has no table")) };
        self.read(async |db| Table::load(db, tool, spec, config, self.privilege).await).await
    }

    pub async fn require_receipts(&self) -> Result<()> {
        if self.run(receipts::is_installed).await? {
            return Ok(());
        }
        Err(Code::ProviderError.error(format_args!(
            "database {:?} has no receipts table; `countersign migrate` or `dev` makes it",
            self.name
        )))
    }

    pub async fn install_receipts(&self) -> Result<()> {
        self.run(receipts::install).await
    }

    pub async fn prune_receipts(&self, cutoff: OffsetDateTime, running: &[Uuid]) -> Result<u64> {
        self.run(async |db| receipts::prune(db, cutoff, running).await).await
    }

    pub async fn select(&self, table: &Table, requester: &Requester, input: &Value) -> Result<Value> {
        self.read(async |db| select::page(db, &table.scoped(requester), input).await).await
    }

    pub async fn preview(&self, table: &Table, request: &PreviewRequest<'_>) -> Result<Preview> {
        self.read(async |db| preview::preview(db, &table.scoped(request.requester), request).await).await
    }

    /// Whether each record is as expected. With `version_columns` a field can change while the version doesn't.
    pub async fn are_as_expected(
        &self,
        table: &Table,
        requester: &Requester,
        expected: &[Expected<'_>],
    ) -> Result<Vec<bool>> {
        let keys: Vec<_> = expected.iter().map(|record| table.key_of(record.record_id)).collect();
        let rows = self.read(async |db| Ok(table.scoped(requester).fetch(db, &keys, rows::Lock::None).await?)).await?;
        let holds = |(record, row): (&Expected<'_>, Option<rows::Row>)| {
            row.map_or(record.version.is_none(), |row| row.has(record.version, record.fields()))
        };
        Ok(expected.iter().zip(rows).map(holds).collect())
    }

    pub async fn execute(&self, table: &Table, approved: Approved) -> Result<Receipt, RunError> {
        let written = self.in_time(async {
            let (scoped, id) = (table.scoped(approved.requester()), approved.action_id());
            let mut connection = self.pool.acquire().await?;
            let mut transaction = self.begin_write(&mut connection).await?;
            if let Some(earlier) = receipts::reserve(&mut transaction, id).await? {
                return Ok(earlier);
            }
            let receipt = match write::write_all(&mut transaction, &scoped, approved.records()).await? {
                Some(receipt) => receipt,
                None => {
                    transaction.rollback().await?;
                    transaction = self.begin_write(&mut connection).await?;
                    if let Some(earlier) = receipts::reserve(&mut transaction, id).await? {
                        return Ok(earlier);
                    }
                    write::write_each(&mut transaction, &scoped, approved.records()).await?
                }
            };
            receipts::record(&mut transaction, id, &receipt).await?;
            // Whatever a failed commit says, only the receipt can tell whether it took effect.
            transaction.commit().await.map_err(|error| self.unavailable(error))?;
            connection.keep_warm();
            Ok(receipt)
        });
        written
            .await
            .map_err(|error| if error.code.is_transient() { RunError::Doubt(error) } else { RunError::Refused(error) })
    }

    pub async fn settle(&self, action_id: Uuid, tombstone: Failure) -> Result<Receipt> {
        self.in_time(async {
            let mut connection = self.pool.acquire().await?;
            let mut transaction = self.begin_write(&mut connection).await?;
            let receipt = receipts::settle(&mut transaction, action_id, tombstone).await?;
            transaction.commit().await?;
            Ok(receipt)
        })
        .await
    }

    async fn run<T>(&self, work: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>) -> Result<T> {
        self.in_time(async { Ok(self.pool.run(work).await?) }).await
    }

    /// Runs `work` in a read-only transaction.
    async fn read<T>(&self, work: impl AsyncFnOnce(&mut PgConnection) -> Fallible<T>) -> Result<T> {
        self.in_time(async {
            let mut connection = self.pool.acquire().await?;
            let mut transaction = connection.begin_with(AssertSqlSafe(self.begin_read.clone())).await?;
            let value = work(&mut transaction).await?;
            transaction.rollback().await?;
            connection.keep_warm();
            Ok(value)
        })
        .await
    }

    async fn begin_write<'c>(&self, connection: &'c mut PgConnection) -> sqlx::Result<PgTransaction<'c>> {
        connection.begin_with(AssertSqlSafe(self.begin_write.clone())).await
    }

    async fn in_time<T>(&self, work: impl Future<Output = Fallible<T>>) -> Result<T> {
        match tokio::time::timeout(self.timeout, work).await {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(Fault::Refused(error))) => Err(error),
            Ok(Err(Fault::Sql(sqlx::Error::PoolTimedOut))) => {
                Err(self.unavailable("it is down, or all connections to it are busy"))
            }
            Ok(Err(Fault::Sql(error))) if receipts::is_transient(&error) => Err(self.unavailable(cause(&error))),
            Ok(Err(Fault::Sql(error))) => {
                // The cause may be a change that the signature doesn't cover.
                self.known_tables().clear();
                Err(Code::ProviderError.error(format_args!("database {:?} refused: {}", self.name, cause(&error))))
            }
            Err(_) => Err(self.unavailable(format_args!("no answer within {} s", self.timeout.as_secs()))),
        }
    }

    fn unavailable(&self, cause: impl std::fmt::Display) -> Error {
        Code::ProviderUnavailable.error(format_args!("database {:?} is unavailable: {cause}", self.name))
    }
}

/// Postgres's message without its detail, which can quote columns that the caller may not see.
fn cause(error: &sqlx::Error) -> String {
    error.as_database_error().map_or_else(|| error.to_string(), |error| error.message().to_owned())
}
