//! One connection to a user's database. It leaves nothing behind on a pooler's connection.

use std::collections::HashMap;
use std::sync::Mutex;

use countersign_sharing::lock;
use futures::{Stream, StreamExt, TryStreamExt};
use rand::seq::SliceRandom;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{FromSqlOwned, Type};
use tokio_postgres::{Client, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use crate::address::{Host, Wanted};
use crate::tls::Mode;
use crate::{Address, Error};

/// True if the session is this client's alone. A pooler opens its own, and passes the client's name on with SET.
pub const IS_DIRECT: &str = "(SELECT source = 'client' FROM pg_catalog.pg_settings WHERE name = 'application_name')";

const MAX_PREPARED: usize = 200;

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// It means the same whatever `standard_conforming_strings` says.
pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// A statement's parameters. All are text, and results are of built-in types, so the driver never looks a type up.
#[derive(Debug, Clone, Default)]
pub struct Params(Vec<Option<String>>);

impl Params {
    /// Gives the parameter's name, such as `$3`.
    pub fn bind(&mut self, value: impl Into<Option<String>>) -> String {
        self.0.push(value.into());
        format!("${}", self.0.len())
    }

    pub fn of(values: impl IntoIterator<Item = String>) -> Self {
        Self(values.into_iter().map(Some).collect())
    }
}

pub struct Row(tokio_postgres::Row);

impl Row {
    pub fn get<T: FromSqlOwned>(&self, index: usize) -> Result<T, Error> {
        Ok(self.0.try_get(index)?)
    }

    pub fn text(&self, index: usize) -> Result<Option<&str>, Error> {
        Ok(self.0.try_get(index)?)
    }

    pub fn size(&self) -> usize {
        self.0.raw_size_bytes()
    }
}

pub struct Session {
    pub(crate) client: Client,
    /// None behind a pooler, where a named statement would be lost, or met by another client.
    prepared: Option<Mutex<HashMap<String, Statement>>>,
    _connection: AbortOnDropHandle<Result<(), tokio_postgres::Error>>,
}

impl Address {
    /// To the first host that answers, and is of the kind that `target_session_attrs` asks for.
    pub async fn connect(&self) -> Result<Session, Error> {
        let tls = MakeRustlsConnect::new(self.tls.config().map_err(Error::Unreachable)?);
        let mut hosts: Vec<_> = self.hosts.iter().collect();
        if self.is_shuffled {
            hosts.shuffle(&mut rand::rng());
        }
        let mut fallback = Err(Error::Unreachable("no host is of the kind that target_session_attrs asks for".into()));
        for host in hosts {
            match self.connect_to(host, tls.clone()).await {
                Ok((session, true)) => return Ok(session),
                Ok((session, false)) if self.wanted == Wanted::PreferStandby => fallback = fallback.or(Ok(session)),
                Ok(_) => {}
                Err(error) => fallback = fallback.or(Err(error)),
            }
        }
        fallback
    }

    async fn connect_to(&self, host: &Host, tls: MakeRustlsConnect) -> Result<(Session, bool), Error> {
        let mut config = self.config.clone();
        config.host(&host.name).port(host.port).ssl_mode(match self.tls.mode {
            _ if host.is_socket() => SslMode::Disable,
            Mode::Disable => SslMode::Disable,
            Mode::Allow | Mode::Prefer => SslMode::Prefer,
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => SslMode::Require,
        });
        host.ip.map(|ip| config.hostaddr(ip));
        self.password(host).map(|password| config.password(password));
        let (client, connection) = match config.connect(tls.clone()).await.map_err(Error::from) {
            // The handshake may have failed, or pg_hba.conf may admit this client only without TLS.
            Err(error)
                if (error.is("28000") || error.to_string().contains("TLS"))
                    && config.get_ssl_mode() == SslMode::Prefer =>
            {
                config.ssl_mode(SslMode::Disable).connect(tls).await.map_err(|_| error)?
            }
            connected => connected?,
        };
        let mut session =
            Session { client, prepared: None, _connection: AbortOnDropHandle::new(tokio::spawn(connection)) };

        let is_wanted = match self.wanted {
            Wanted::Any => "true",
            Wanted::ReadWrite => "NOT current_setting('transaction_read_only')::bool",
            Wanted::ReadOnly => "current_setting('transaction_read_only')::bool",
            Wanted::Primary => "NOT pg_is_in_recovery()",
            Wanted::Standby | Wanted::PreferStandby => "pg_is_in_recovery()",
        };
        let name = Params::of(config.get_application_name().map(Into::into));
        // Some poolers open their sessions under a name of their own.
        let sql = format!("SELECT {IS_DIRECT} AND current_setting('application_name') = $1, {is_wanted}");
        let row = session.row(&sql, &name).await?;
        session.prepared = (row.get(0)? && self.may_prepare).then(Mutex::default);
        Ok((session, row.get(1)?))
    }
}

impl Session {
    /// Any number of statements without parameters.
    pub async fn run(&self, sql: &str) -> Result<(), Error> {
        Ok(self.client.batch_execute(sql).await?)
    }

    /// Sends what `then` sends without waiting for the answer to `sql`. Only in a transaction, or with `sql` beginning
    /// one, where a failure of the first statement stops the rest.
    pub async fn run_then<T>(&self, sql: &str, then: impl Future<Output = T>) -> Result<T, Error> {
        if sql.is_empty() {
            return Ok(then.await);
        }
        let (ran, value) = tokio::join!(biased; self.run(sql), then);
        ran.map(|()| value)
    }

    /// For a statement that will come again.
    pub async fn rows(&self, sql: &str, params: &Params) -> Result<Vec<Row>, Error> {
        self.each_row(sql, params).await?.try_collect().await
    }

    /// As [`Session::rows`], for a caller that may stop early.
    pub async fn each_row(
        &self,
        sql: &str,
        params: &Params,
    ) -> Result<impl Stream<Item = Result<Row, Error>> + use<>, Error> {
        Ok(match self.prepare(sql, params).await? {
            Some(statement) => self.client.query_raw(&statement, &params.0).await?.map_ok(Row).err_into().left_stream(),
            None => self.stream(sql, params).await?.right_stream(),
        })
    }

    /// Says how many rows the statement wrote.
    pub async fn execute(&self, sql: &str, params: &Params) -> Result<usize, Error> {
        let count = match self.prepare(sql, params).await? {
            Some(statement) => self.client.execute_raw(&statement, &params.0).await?,
            None => {
                let params: Vec<_> = params.0.iter().map(|value| (value as _, Type::TEXT)).collect();
                self.client.execute_typed(sql, &params).await?
            }
        };
        Ok(count.try_into().unwrap_or(usize::MAX))
    }

    async fn prepare(&self, sql: &str, params: &Params) -> Result<Option<Statement>, Error> {
        let Some(prepared) = &self.prepared else { return Ok(None) };
        if let Some(known) = lock(prepared).get(sql) {
            return Ok(Some(known.clone()));
        }
        let statement = self.client.prepare_typed(sql, &vec![Type::TEXT; params.0.len()]).await?;
        let mut prepared = lock(prepared);
        if prepared.len() >= MAX_PREPARED {
            prepared.clear();
        }
        prepared.insert(sql.into(), statement.clone());
        Ok(Some(statement))
    }

    pub async fn row(&self, sql: &str, params: &Params) -> Result<Row, Error> {
        self.rows(sql, params).await?.pop().ok_or_else(|| Error::Unreachable("a query gave no row".into()))
    }

    /// For a statement that is planned for its own parameters, and not kept.
    pub async fn stream(
        &self,
        sql: &str,
        params: &Params,
    ) -> Result<impl Stream<Item = Result<Row, Error>> + use<>, Error> {
        let params: Vec<_> = params.0.iter().map(|value| (value, Type::TEXT)).collect();
        Ok(self.client.query_typed_raw(sql, params).await?.map_ok(Row).err_into())
    }

    pub(crate) fn is_direct(&self) -> bool {
        self.prepared.is_some()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.client.is_closed()
    }
}
