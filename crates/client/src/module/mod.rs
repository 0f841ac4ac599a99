//! Serves a domain module's tools to the gate.
//!
//! Implement [`WriteTool`] for each write. [`Module`] does the rest: it checks that a call comes from
//! the gate, keeps the receipt in your transaction, and refuses records that went stale.

mod erased;
mod execute;
mod service;

use std::collections::HashMap;
use std::sync::Arc;

use countersign_proto::v1::tool_provider_service_server::ToolProviderServiceServer;
pub use countersign_proto::{CallApproval, CallRequester};
use countersign_types::{Error, Preview, Receipt, ToolDescription};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sqlx::{PgConnection, PgPool};
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};

/// Who is asking, as the gate's signature vouches.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Call {
    pub requester: CallRequester,
    /// In `execute`: the action, and who approved it.
    pub approval: Option<CallApproval>,
    /// In `execute`: the approved records that are still as they were shown.
    pub record_ids: Vec<String>,
    /// In `preview`: places in the input that hold null until a plan fills them in.
    pub bound_pointers: Vec<String>,
    /// In `preview`: earlier calls of a batch run first, and may create what this one refers to.
    pub follows_other_calls: bool,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ToolError {
    /// The tool says no, with one of the gate's codes.
    #[error(transparent)]
    Refused(#[from] Error),
    #[error(transparent)]
    Database(#[from] sqlx::Error),
}

pub type ToolResult<T> = Result<T, ToolError>;

pub trait WriteTool: Send + Sync + 'static {
    /// A field that a plan may bind is null during `preview`, so make it an `Option`.
    type Input: DeserializeOwned + Send;

    /// `keeps_receipts` is the module's to set, and is ignored here.
    fn describe(&self) -> ToolDescription;

    /// For a schema that depends on who asks. [`Self::describe`] answers when nobody does, as in `countersign check`.
    fn describe_for(&self, _call: &Call) -> impl Future<Output = ToolResult<ToolDescription>> + Send {
        async { Ok(self.describe()) }
    }

    /// Says what would change. The transaction is read-only.
    fn preview(
        &self,
        db: &mut PgConnection,
        call: &Call,
        input: Self::Input,
    ) -> impl Future<Output = ToolResult<Preview>> + Send;

    /// A record's version, or none if it doesn't exist. Lock it (`FOR UPDATE`), so that the check is atomic with the write.
    ///
    /// A tool that only creates needs none. If one that previews versions leaves this out, its records are always stale.
    fn version(
        &self,
        _db: &mut PgConnection,
        _call: &Call,
        _record_id: &str,
    ) -> impl Future<Output = ToolResult<Option<String>>> + Send {
        async { Ok(None) }
    }

    /// Does the write, inside the transaction that holds its receipt. An error undoes all of it.
    fn execute(
        &self,
        db: &mut PgConnection,
        call: &Call,
        input: Self::Input,
    ) -> impl Future<Output = ToolResult<Receipt>> + Send;
}

pub trait ReadTool: Send + Sync + 'static {
    type Input: DeserializeOwned + Send;

    fn describe(&self) -> ToolDescription;

    /// For a schema that depends on who asks. [`Self::describe`] answers when nobody does, as in `countersign check`.
    fn describe_for(&self, _call: &Call) -> impl Future<Output = ToolResult<ToolDescription>> + Send {
        async { Ok(self.describe()) }
    }

    /// The transaction is read-only.
    fn read(
        &self,
        db: &mut PgConnection,
        call: &Call,
        input: Self::Input,
    ) -> impl Future<Output = ToolResult<Value>> + Send;
}

/// A set of tools on one Postgres database.
pub struct Module {
    pool: PgPool,
    secret: String,
    read_secret: Option<String>,
    keeps_receipts: bool,
    tls: Option<Identity>,
    // Apart, so that a write tool that the gate wrongly declares `read` can't be reached through Read.
    writes: HashMap<String, Arc<dyn erased::Write>>,
    reads: HashMap<String, Arc<dyn erased::Read>>,
}

impl Module {
    /// `secret` is the value of the provider's `secret_env`.
    pub fn new(pool: PgPool, secret: impl Into<String>) -> Self {
        Self {
            pool,
            secret: secret.into(),
            read_secret: None,
            keeps_receipts: true,
            tls: None,
            writes: HashMap::new(),
            reads: HashMap::new(),
        }
    }

    /// The value of the provider's `read_secret_env`. It opens everything but Execute and Settle.
    pub fn read_secret(mut self, secret: impl Into<String>) -> Self {
        self.read_secret = Some(secret.into());
        self
    }

    /// For tools with effects outside the transaction, such as sending mail. The gate then never
    /// calls one twice, and doubt ends as `outcome_unknown`.
    pub fn without_receipts(mut self) -> Self {
        self.keeps_receipts = false;
        self
    }

    /// Has [`Module::serve`] speak TLS, with a certificate chain and its key, both as PEM text.
    pub fn tls(mut self, certificate: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        self.tls = Some(Identity::from_pem(certificate, key));
        self
    }

    pub fn write_tool(mut self, name: &str, tool: impl WriteTool) -> Self {
        self.writes.insert(name.into(), Arc::new(tool));
        self
    }

    pub fn read_tool(mut self, name: &str, tool: impl ReadTool) -> Self {
        self.reads.insert(name.into(), Arc::new(tool));
        self
    }

    /// Creates the receipts table if need be, and gives the service to add to your own tonic server.
    pub async fn into_service(self) -> sqlx::Result<ToolProviderServiceServer<Self>> {
        if self.keeps_receipts {
            countersign_receipts::install(&mut *self.pool.acquire().await?).await?;
        }
        Ok(ToolProviderServiceServer::new(self).max_decoding_message_size(32 << 20))
    }

    pub async fn serve(self, listener: TcpListener) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        let server = match self.tls.clone() {
            Some(identity) => Server::builder().tls_config(ServerTlsConfig::new().identity(identity))?,
            None => Server::builder(),
        };
        Ok(server.serve_with_incoming(self.into_service().await?, incoming).await?)
    }
}
