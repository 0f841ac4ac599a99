use std::collections::HashSet;
use std::sync::Arc;

use countersign_domain::action::StoredAction;
use countersign_domain::caller::{Agent, Features, Requester};
use countersign_domain::config::{Config, Tool};
use countersign_domain::intake::{check_size, json_size};
use countersign_domain::listing;
use countersign_store::Approved;
use countersign_types::{Code, Error, Preview, Receipt, RecordChange, RecordGroup, Result};
use serde_json::Value;

use crate::{Contract, grpc, mcp, postgres};

pub(crate) enum Backend<'a> {
    Postgres(&'a postgres::Database, Arc<postgres::Definition>),
    Module(&'a grpc::Module),
    Mcp(mcp::BoundTool<'a>),
    Runtime,
}

/// A tool, bound to its provider.
pub struct OpenTool<'a> {
    pub tool: &'a Tool,
    pub contract: Arc<Contract>,
    pub(crate) config: &'a Config,
    pub(crate) backend: Backend<'a>,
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

fn runtime_only() -> Error {
    Code::Internal.error("only the agent's runtime can run this tool")
}

impl OpenTool<'_> {
    pub fn description(&self) -> &str {
        self.tool.description.as_deref().unwrap_or(&self.contract.described.description)
    }

    /// The schema to show a model, whose calls may have `max_records` records.
    pub fn listed_schema(&self, max_records: usize) -> Value {
        let mut schema = self.contract.schema.source().clone();
        if let (Backend::Postgres(..), Some(records)) = (&self.backend, schema.pointer_mut("/properties/records")) {
            records["description"] = format!("At most {max_records}.").into();
        }
        listing::portable(schema)
    }

    pub fn runs_in_runtime(&self) -> bool {
        matches!(self.backend, Backend::Runtime)
    }

    /// Whether it is a table's update tool, whose own input can say what an undo is.
    pub fn updates_table(&self) -> bool {
        matches!(&self.backend, Backend::Postgres(_, definition) if definition.updates_table())
    }

    /// The same for one record whichever tool names it.
    pub fn identity_of<'r>(&'r self, record: &'r RecordChange) -> [&'r str; 3] {
        let [kind, id] = match &self.backend {
            Backend::Postgres(_, definition) => definition.identity_of(&record.record_id),
            _ => [&*record.entity_type, &record.record_id],
        };
        [&self.tool.provider, kind, id]
    }

    pub async fn read(&self, agent: &Agent, input: &Value) -> Result<Value> {
        match &self.backend {
            Backend::Postgres(database, definition) => database.read_tool(definition, agent, input).await,
            Backend::Module(module) => module.read(self.tool, &agent.requester, input).await,
            Backend::Mcp(tool) => tool.read(input).await,
            Backend::Runtime => Err(runtime_only()),
        }
    }

    /// It has no records if the tool has no preview.
    pub async fn preview(&self, request: &PreviewRequest<'_>) -> Result<Previewed> {
        let (previewed, blamed): (Previewed, _) = match (&self.backend, request.sent) {
            (Backend::Runtime, sent) => (sent.cloned().unwrap_or_default().into(), Code::InvalidRequest),
            (_, Some(_)) => {
                return Err(Code::InvalidRequest.error("only a runtime tool takes a preview from its caller"));
            }
            (Backend::Module(module), None) => (module.preview(self.tool, request).await?.into(), Code::ProviderError),
            (Backend::Mcp(tool), None) => (tool.preview(request).await?.into(), Code::Internal),
            (Backend::Postgres(database, table), None) => {
                self.config.check_record_count(self.tool, request.input["records"].as_array().map_or(1, Vec::len))?;
                (database.preview(table, request).await?, Code::Internal)
            }
        };
        check_size("the preview", json_size(&previewed.preview), self.config.limits.preview_bytes, "preview_bytes")?;
        let mut seen = HashSet::new();
        if let Some(record) = previewed.preview.records.iter().find(|record| !seen.insert(&record.record_id)) {
            return Err(blamed.error(format_args!("the preview lists record {:?} twice", record.record_id)));
        }
        Ok(previewed)
    }

    /// The ids of the records that are no longer as expected. A runtime's records can't be seen from here.
    pub async fn changed_since(&self, action: &StoredAction) -> Result<Vec<String>> {
        let (requester, expected) = (&action.staged.requester, action.expected_records());
        let ids = || expected.iter().map(|record| record.record_id.to_owned());
        let holds: Vec<_> = match &self.backend {
            Backend::Postgres(database, definition) if !expected.is_empty() || action.staged.plan.is_some() => {
                return database.changed_since(definition, action).await;
            }
            Backend::Module(module) if !expected.is_empty() => {
                let versions = module.versions(self.tool, requester, ids().collect()).await?;
                expected.iter().zip(versions).map(|(record, version)| record.version == version.as_deref()).collect()
            }
            Backend::Mcp(tool) if let [record] = expected.as_slice() => {
                vec![record.version == Some(&tool.version(record.record_id).await?)]
            }
            _ => Vec::new(),
        };
        Ok(ids().zip(holds).filter(|(_, holds)| !holds).map(|(id, _)| id).collect())
    }

    /// The input that puts the given records of a confirmed action back as they were.
    pub fn inverse(&self, action: &StoredAction, record_ids: &HashSet<&str>) -> Result<Value> {
        match &self.backend {
            Backend::Postgres(_, table) if table.updates_table() => {
                postgres::Database::inverse(table, action, record_ids)
            }
            _ => Err(Code::NotUndoable.error("only a table update can be undone")),
        }
    }

    /// Does the write. There is no other way to, and no way without the store's proof of approval:
    ///
    /// ```compile_fail,E0308
    /// async fn skip_the_person(tool: countersign_providers::OpenTool<'_>, input: serde_json::Value) {
    ///     let _ = tool.execute(input).await;
    /// }
    /// ```
    ///
    /// Nor does one proof serve twice:
    ///
    /// ```compile_fail,E0382
    /// async fn twice(tool: countersign_providers::OpenTool<'_>, approved: countersign_store::Approved) {
    ///     let _ = tool.execute(approved).await;
    ///     let _ = tool.execute(approved).await;
    /// }
    /// ```
    ///
    /// ```
    /// async fn once(tool: countersign_providers::OpenTool<'_>, approved: countersign_store::Approved) {
    ///     let _ = tool.execute(approved).await;
    /// }
    /// ```
    pub async fn execute(&self, approved: Approved) -> Result<Receipt, RunError> {
        match &self.backend {
            Backend::Postgres(database, table) => database.execute(table, approved).await,
            Backend::Module(module) => module.execute(self.tool, approved).await,
            Backend::Mcp(tool) => tool.execute(approved).await,
            Backend::Runtime => Err(RunError::Refused(runtime_only())),
        }
    }
}
