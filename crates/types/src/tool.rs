use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{IntentKind, Tier};

/// A tool as an agent runtime hands it to a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolInfo {
    pub name: String,
    pub description: String,
    /// A `read` tool goes to Read; any other goes to Prepare.
    pub tier: Tier,
    pub input_schema: Value,
    /// The runtime runs this tool itself, after Claim.
    pub runs_in_runtime: bool,
}

/// What a provider says of one of its tools.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ToolDescription {
    pub description: String,
    pub input_schema: Value,
    pub intent: IntentKind,
    /// A receipt is committed with each write, so a call that ended in doubt can be made again.
    pub keeps_receipts: bool,
    /// The tool writes only the records that it is handed, though the input may name more.
    pub skips_records: bool,
    /// Changes when the same input comes to mean something else, which refuses pending actions.
    pub revision: String,
}
