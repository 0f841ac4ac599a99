use countersign_domain::config::Tool;
use countersign_domain::keys::digest;
use countersign_domain::schema::InputSchema;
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

pub(crate) fn names_provider(fingerprint: &str, tool: &Tool) -> bool {
    fingerprint.rsplit_once(':').is_some_and(|(provider, _)| provider == tool.provider)
}
