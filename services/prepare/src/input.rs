//! Checks inputs against their tools' schemas without holding up other requests.

use std::num::NonZero;

use countersign_domain::caller::Requester;
use countersign_domain::intake::json_size;
use countersign_providers::OpenTool;
use countersign_sharing::{Holder, Places};
use countersign_types::Result;
use serde_json::Value;

/// An input that is wrong throughout has an error for every few bytes, and the validator may have to list them all.
const LARGE_BYTES: usize = 16 << 10;

/// Large inputs take turns on threads of their own. One tenant gets half of the turns at most.
pub struct InputChecks(Places);

impl InputChecks {
    pub fn new() -> Self {
        Self(Places::new(std::thread::available_parallelism().map_or(1, NonZero::get).max(2)))
    }

    pub async fn normalize(
        &self,
        tool: &OpenTool<'_>,
        requester: &Requester,
        input: &mut Value,
        bound_pointers: &[String],
    ) -> Result<()> {
        if json_size(input) < LARGE_BYTES {
            return tool.normalize(input, bound_pointers);
        }
        let _turn = self.0.take(&[Holder::new(&requester.tenant_id, 1)]).await;
        tokio::task::block_in_place(|| tool.normalize(input, bound_pointers))
    }
}
