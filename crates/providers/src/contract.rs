use std::collections::{HashMap, VecDeque};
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

/// Saves compiling a schema again. A module may describe a tool in its own way for each tenant.
#[derive(Default)]
pub(crate) struct Contracts(Mutex<HashMap<String, VecDeque<Arc<Contract>>>>);

impl Contracts {
    const KEPT_FOR_A_TOOL: usize = 32;

    /// For a description that can't change while the process runs.
    pub fn fixed(&self, tool: &Tool, describe: impl FnOnce() -> ToolDescription) -> Result<Arc<Contract>> {
        self.known(tool, |_| true).map_or_else(|| self.of(tool, describe()), Ok)
    }

    pub fn of(&self, tool: &Tool, mut described: ToolDescription) -> Result<Arc<Contract>> {
        described.description = escape_nul(&described.description);
        if let Some(known) = self.known(tool, |known| known.described == described) {
            return Ok(known);
        }
        let contract = Arc::new(Contract::new(tool, described)?);
        let mut contracts = lock(&self.0);
        let kept = contracts.entry(tool.name.clone()).or_default();
        kept.push_front(contract.clone());
        kept.truncate(Self::KEPT_FOR_A_TOOL);
        Ok(contract)
    }

    fn known(&self, tool: &Tool, fits: impl Fn(&Contract) -> bool) -> Option<Arc<Contract>> {
        lock(&self.0).get(&tool.name)?.iter().find(|known| fits(known)).cloned()
    }
}

pub(crate) fn names_provider(fingerprint: &str, tool: &Tool) -> bool {
    fingerprint.rsplit_once(':').is_some_and(|(provider, _)| provider == tool.provider)
}
