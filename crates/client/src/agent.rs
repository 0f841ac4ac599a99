//! What an agent asks of the gate.

use countersign_proto::{Wire, v1};
use countersign_types::{BatchRequest, JsonText, PrepareRequest, Prepared, PreparedBatch, Requester, Result, ToolInfo};
use serde_json::Value;

use crate::Client;
use crate::client::{answer, message};

impl Client {
    pub async fn list_tools(&self) -> Result<Vec<ToolInfo>> {
        let response = self.prepare_service().list_tools(self.request(v1::ListToolsRequest {})).await;
        Wire::from_wire(message(response)?.tools)
    }

    /// For whom this agent acts, which a preview needs to know before anything is staged.
    pub async fn requester(&self) -> Result<Requester> {
        answer(self.prepare_service().get_requester(self.request(v1::GetRequesterRequest {})).await)
    }

    /// Runs a tool of the `read` tier.
    pub async fn read(&self, tool_name: &str, input: impl Into<JsonText>) -> Result<Value> {
        let request = v1::ReadRequest { tool_name: tool_name.into(), input_json: input.into().0 };
        Value::from_wire(message(self.prepare_service().read(self.request(request)).await)?.output_json)
    }

    /// Stages a write. Sending it again is safe.
    pub async fn prepare(&self, request: PrepareRequest) -> Result<Prepared> {
        // The plain RPC also reaches a gate that is older than this client.
        answer(match request.sent_metadata() {
            Some(_) => self.prepare_service().prepare_with_metadata(self.request(request.into())).await,
            None => self.prepare_service().prepare(self.request(request.into_wire())).await,
        })
    }

    /// Stages one model turn's calls, or a plan: all of them or none.
    pub async fn prepare_batch(&self, request: BatchRequest) -> Result<PreparedBatch> {
        answer(match request.calls.iter().any(|call| call.sent_metadata().is_some()) {
            true => self.prepare_service().prepare_batch_with_metadata(self.request(request.into())).await,
            false => self.prepare_service().prepare_batch(self.request(request.into_wire())).await,
        })
    }
}
