use std::collections::HashSet;
use std::sync::Arc;

use countersign_domain::action::StoredAction;
use countersign_domain::caller::Agent;
use countersign_domain::config::{Config, Tool};
use countersign_domain::intake::{check_size, json_size};
use countersign_domain::listing;
use countersign_store::Approved;
use countersign_types::{Code, Receipt, RecordChange, Result};
use serde_json::{Map, Value};

use crate::provider::Backend;
use crate::{Contract, PreviewRequest, Previewed, RunError, Traits};

/// A tool, bound to its provider. The checks that hold for every kind are here.
pub struct OpenTool<'a> {
    pub tool: &'a Tool,
    pub contract: Arc<Contract>,
    pub(crate) config: &'a Config,
    pub(crate) backend: Box<dyn Backend + 'a>,
}

impl OpenTool<'_> {
    pub fn description(&self) -> &str {
        self.tool.description.as_deref().unwrap_or(&self.contract.described.description)
    }

    pub fn traits(&self) -> Traits {
        self.backend.traits()
    }

    /// The schema to show a model, whose calls may have `max_records` records.
    pub fn listed_schema(&self, max_records: usize) -> Value {
        let mut schema = self.contract.schema.source().clone();
        if let Some(records) = schema.pointer_mut("/properties/records").filter(|_| self.traits().lists_records) {
            records["description"] = format!("At most {max_records}.").into();
        }
        listing::portable(schema)
    }

    /// The same for one record whichever tool names it.
    pub fn identity_of<'r>(&'r self, record: &'r RecordChange) -> [&'r str; 3] {
        let [kind, id] = self.backend.identity_of(record);
        [&self.tool.provider, kind, id]
    }

    /// Mends the input, fills in its defaults, and validates it. Too many records are refused before any of them is looked at.
    pub fn normalize(&self, input: &mut Value, bound_pointers: &[String]) -> Result<()> {
        let (schema, traits) = (&self.contract.schema, self.traits());
        let check_count = |input: &Value| match input["records"].as_array().filter(|_| traits.lists_records) {
            Some(records) => self.config.check_record_count(self.tool, records.len()),
            None => Ok(()),
        };
        check_count(input)?;
        schema.mend(input, bound_pointers, traits.patch_key.unwrap_or("patch"), self.config.limits.input_depth)?;
        // They may have come as text.
        check_count(input)?;
        if !traits.has_own_defaults {
            schema.apply_defaults(input);
        }
        schema.validate(input, bound_pointers)
    }

    /// What the server says that it puts in place of fields that are not sent, by pointer.
    pub fn server_defaults(&self, input: &Value) -> Map<String, Value> {
        let mut defaults = self.backend.server_defaults(&self.contract.schema, input);
        defaults.retain(|_, default| !default.is_null());
        defaults
    }

    pub async fn read(&self, agent: &Agent, input: &Value) -> Result<Value> {
        self.backend.read(agent, input).await
    }

    /// It has no records if the tool has no preview.
    pub async fn preview(&self, request: &PreviewRequest<'_>) -> Result<Previewed> {
        if request.sent.is_some() && !self.traits().runs_in_runtime {
            return Err(Code::InvalidRequest.error("only a runtime tool takes a preview from its caller"));
        }
        let previewed = self.backend.preview(request).await?;
        check_size("the preview", json_size(&previewed.preview), self.config.limits.preview_bytes, "preview_bytes")?;
        let mut seen = HashSet::new();
        if let Some(record) = previewed.preview.records.iter().find(|record| !seen.insert(&record.record_id)) {
            let blamed = if request.sent.is_some() { Code::InvalidRequest } else { Code::ProviderError };
            return Err(blamed.error(format_args!("the preview lists record {:?} twice", record.record_id)));
        }
        Ok(previewed)
    }

    /// The ids of the records that are no longer as expected.
    pub async fn changed_since(&self, action: &StoredAction) -> Result<Vec<String>> {
        self.backend.changed_since(action).await
    }

    /// The input that puts the given records of a confirmed action back as they were.
    pub fn inverse(&self, action: &StoredAction, record_ids: &HashSet<&str>) -> Result<Value> {
        self.backend.inverse(action, record_ids)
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
        if approved.tool_name() != self.tool.name {
            return Err(RunError::Refused(Code::Internal.error("the approval is for another tool")));
        }
        self.backend.write(approved).await
    }
}
