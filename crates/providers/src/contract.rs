use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use countersign_domain::config::Tool;
use countersign_domain::keys::digest;
use countersign_domain::schema::InputSchema;
use countersign_sharing::lock;
use countersign_types::json::escape_nul;
use countersign_types::{Code, Result, ToolDescription};
use serde_json::json;

/// A provider's description of a tool, ready to use.
#[derive(Debug)]
pub struct Contract {
    pub described: ToolDescription,
    pub schema: InputSchema,
    /// `<provider>:<hash of what the tool points at>`
    pub fingerprint: String,
}

impl Contract {
    pub(crate) fn new(tool: &Tool, described: ToolDescription) -> Result<Self> {
        let schema = InputSchema::compile(described.input_schema.clone()).map_err(|reason| {
            Code::ProviderError.error(format_args!("the input schema of {:?} is not valid: {reason}", tool.name))
        })?;
        let target = digest(json!([described.intent, described.revision, described.skips_records]));
        Ok(Self { described, schema, fingerprint: format!("{}:{target}", tool.provider) })
    }
}

/// Saves compiling a schema again.
#[derive(Default)]
pub(crate) struct Contracts(Mutex<HashMap<String, Arc<Contract>>>);

impl Contracts {
    /// For a description that can't change while the process runs.
    pub fn fixed(&self, tool: &Tool, describe: impl FnOnce() -> ToolDescription) -> Result<Arc<Contract>> {
        let known = lock(&self.0).get(&tool.name).cloned();
        known.map_or_else(|| self.of(tool, describe()), Ok)
    }

    pub fn of(&self, tool: &Tool, mut described: ToolDescription) -> Result<Arc<Contract>> {
        described.description = escape_nul(&described.description);
        let mut contracts = lock(&self.0);
        if let Some(known) = contracts.get(&tool.name).filter(|known| known.described == described) {
            return Ok(known.clone());
        }
        let contract = Arc::new(Contract::new(tool, described)?);
        contracts.insert(tool.name.clone(), contract.clone());
        Ok(contract)
    }
}

pub(crate) fn names_provider(fingerprint: &str, tool: &Tool) -> bool {
    fingerprint.rsplit_once(':').is_some_and(|(provider, _)| provider == tool.provider)
}
