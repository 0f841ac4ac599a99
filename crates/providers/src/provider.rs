//! What every kind of provider does. Nothing outside a kind's own folder asks which kind it is.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use countersign_domain::action::{Staged, StoredAction};
use countersign_domain::caller::{Agent, Features, Requester};
use countersign_domain::config::Tool;
use countersign_domain::schema::InputSchema;
use countersign_store::Approved;
use countersign_types::{Code, Error, Failure, HttpRequest, Preview, Receipt, RecordChange, RecordGroup, Result};
use serde_json::{Map, Value};
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Contract, Findings};

#[async_trait]
pub(crate) trait Provider: Send + Sync {
    /// The tool as the provider has it at this moment.
    async fn open<'a>(&'a self, tool: &'a Tool) -> Result<(Arc<Contract>, Box<dyn Backend + 'a>)>;

    /// For a provider whose tools may differ by who asks.
    async fn open_for<'a>(&'a self, tool: &'a Tool, _: &Requester) -> Result<(Arc<Contract>, Box<dyn Backend + 'a>)> {
        self.open(tool).await
    }

    /// The action's receipt, or else the tombstone, committed so that no stalled attempt can write later.
    async fn settle(&self, _staged: &Staged, _tombstone: Failure) -> Result<Receipt> {
        Err(points_elsewhere())
    }

    async fn check(&self, tool: &Tool, _findings: &mut Findings) -> Result<()> {
        self.open(tool).await.map(drop)
    }

    fn upkeep(&self) -> Option<&dyn Upkeep> {
        None
    }
}

/// One tool's provider, bound to that tool.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    async fn read(&self, agent: &Agent, input: &Value) -> Result<Value>;

    async fn preview(&self, request: &PreviewRequest<'_>) -> Result<Previewed>;

    /// The ids of the records that are no longer as the action expects them.
    async fn changed_since(&self, action: &StoredAction) -> Result<Vec<String>>;

    async fn write(&self, approved: Approved) -> Result<Receipt, RunError>;

    fn traits(&self) -> Traits {
        Traits::default()
    }

    /// With [`Traits::has_own_defaults`]: those of the fields that aren't sent, by pointer.
    fn server_defaults(&self, schema: &InputSchema, input: &Value) -> Map<String, Value> {
        if self.traits().has_own_defaults { schema.missing_defaults(input) } else { Map::new() }
    }

    /// The record's kind and its id, the same whichever of the provider's tools names it.
    fn identity_of<'r>(&'r self, record: &'r RecordChange) -> [&'r str; 2] {
        [&record.entity_type, &record.record_id]
    }

    /// With [`Traits::patches_records`]: the input that puts these records of a confirmed action back as they were.
    fn inverse(&self, _action: &StoredAction, _record_ids: &HashSet<&str>) -> Result<Value> {
        Err(Code::NotUndoable.error("this tool's writes can't be undone"))
    }
}

/// How a tool differs from others, beyond what its [`Contract`] says of receipts and of skipping records.
#[derive(Debug, Clone, Copy, Default)]
pub struct Traits {
    /// The agent's own process previews and runs it.
    pub runs_in_runtime: bool,
    /// The `records` of its input are the records of its card.
    pub lists_records: bool,
    /// It sets fields of existing records, so its own input can say what an undo is.
    pub patches_records: bool,
    /// The key of its input inside which null clears a field, if that isn't `patch`.
    pub patch_key: Option<&'static str>,
    /// Its schema is someone else's server's, which applies the defaults in its own way.
    pub has_own_defaults: bool,
    /// Its preview shows a record, but nothing says what the tool does to it.
    pub is_opaque: bool,
}

/// For a provider whose receipts and deleted rows the gate itself keeps.
#[async_trait]
pub(crate) trait Upkeep: Send + Sync {
    async fn install(&self) -> Result<()>;

    /// What an administrator runs in place of [`Upkeep::install`].
    async fn install_script(&self) -> Result<String>;

    async fn check_rights(&self, findings: &mut Findings) -> Result<()>;

    /// Removes one batch of those from before `cutoff`, and says how many.
    async fn prune_receipts(&self, cutoff: OffsetDateTime, running: &[Uuid]) -> Result<u64>;

    async fn prune_deleted_rows(&self) -> Result<u64>;
}

pub struct PreviewRequest<'a> {
    pub requester: &'a Requester,
    pub features: &'a Features,
    pub input: &'a Value,
    /// The action to reverse, in place of the input.
    pub undoes: Option<&'a StoredAction>,
    pub bound_pointers: &'a [String],
    /// Earlier calls of a batch run first, so what this one needs may not exist yet.
    pub follows_other_calls: bool,
    /// In a refresh: the records that are still wanted. Those among them that are gone may be left out too.
    pub only: Option<&'a HashSet<String>>,
    /// What a runtime says of its own tool.
    pub sent: Option<&'a Preview>,
}

#[derive(Default)]
pub struct Previewed {
    pub preview: Preview,
    /// Where the input was taken in a way that its sender may not have meant.
    pub input_notes: Vec<String>,
    pub groups: Vec<RecordGroup>,
    /// For the provider, at the write.
    pub plan: Option<String>,
    pub http_request: Option<HttpRequest>,
    /// None of its records can be left out, though the tool could do that with others.
    pub is_indivisible: bool,
    pub is_undoable: bool,
}

impl From<Preview> for Previewed {
    fn from(preview: Preview) -> Self {
        Self { preview, ..Self::default() }
    }
}

/// Why a run has no receipt.
#[derive(Debug)]
pub enum RunError {
    /// This attempt certainly wrote nothing, and another would fare the same.
    Refused(Error),
    /// It may or may not have written.
    Doubt(Error),
}

pub(crate) fn points_elsewhere() -> Error {
    Code::SchemaDrift.error("the tool no longer points at what it did when the action was staged")
}
