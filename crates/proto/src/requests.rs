//! The requests that stage. They hold JSON that stays unparsed, and have an error of their own for a missing gate.

use countersign_types::{self as types, Code, Result};

use crate::messages::field;
use crate::v1;
use crate::wire::{Wire, missing};

fn write_gate(wire: i32) -> Result<types::WriteGate> {
    Wire::from_wire(wire).map_err(|_| Code::WriteGateRequired.error("name a write gate: per-write or plan-reviewed"))
}

impl Wire<v1::PrepareRequest> for types::PrepareRequest {
    fn into_wire(self) -> v1::PrepareRequest {
        v1::PrepareRequest {
            tool_name: self.tool_name,
            input_json: self.input.0,
            write_gate: self.write_gate.into_wire(),
            conversation_id: self.conversation_id,
            call_id: self.call_id,
            queue_mode: self.queue_mode.into_wire(),
            preview_json: self.preview.into_wire(),
        }
    }

    fn from_wire(wire: v1::PrepareRequest) -> Result<Self> {
        let mut request = Self::new(wire.tool_name, types::JsonText(wire.input_json), write_gate(wire.write_gate)?);
        request.conversation_id = wire.conversation_id;
        request.call_id = wire.call_id;
        request.queue_mode = field(wire.queue_mode, "queue_mode")?;
        request.preview = wire.preview_json.map(types::JsonText);
        Ok(request)
    }
}

impl Wire<v1::PrepareBatchRequest> for types::BatchRequest {
    fn into_wire(self) -> v1::PrepareBatchRequest {
        v1::PrepareBatchRequest {
            calls: self.calls.into_wire(),
            write_gate: self.write_gate.into_wire(),
            conversation_id: self.conversation_id,
            title: self.title,
            queue_mode: self.queue_mode.into_wire(),
        }
    }

    fn from_wire(wire: v1::PrepareBatchRequest) -> Result<Self> {
        let mut request = Self::new(wire.conversation_id, field(wire.calls, "calls")?, write_gate(wire.write_gate)?);
        request.title = wire.title;
        request.queue_mode = field(wire.queue_mode, "queue_mode")?;
        Ok(request)
    }
}

impl Wire<v1::BatchCall> for types::BatchCall {
    fn into_wire(self) -> v1::BatchCall {
        v1::BatchCall {
            call_id: self.call_id,
            tool_name: self.tool_name,
            input_json: self.input.0,
            bindings: self.bindings.into_wire(),
            preview_json: self.preview.into_wire(),
        }
    }

    fn from_wire(wire: v1::BatchCall) -> Result<Self> {
        let mut call = Self::new(wire.call_id, wire.tool_name, types::JsonText(wire.input_json));
        call.bindings = field(wire.bindings, "bindings")?;
        call.preview = wire.preview_json.map(types::JsonText);
        Ok(call)
    }
}

// Not `Wire`: with a second one, a caller's `request.into_wire()` would no longer have a type.
impl From<types::PrepareRequest> for v1::PrepareWithMetadataRequest {
    fn from(request: types::PrepareRequest) -> Self {
        let metadata_json = request.sent_metadata().map(|text| text.0.clone()).unwrap_or_default();
        Self { request: Some(request.into_wire()), metadata_json }
    }
}

impl TryFrom<v1::PrepareWithMetadataRequest> for types::PrepareRequest {
    type Error = types::Error;

    fn try_from(wire: v1::PrepareWithMetadataRequest) -> Result<Self> {
        let request = Self::from_wire(wire.request.ok_or_else(|| missing().context("request"))?)?;
        Ok(if wire.metadata_json.is_empty() { request } else { request.metadata(types::JsonText(wire.metadata_json)) })
    }
}

impl From<types::BatchRequest> for v1::PrepareBatchWithMetadataRequest {
    fn from(request: types::BatchRequest) -> Self {
        let sent =
            request.calls.iter().filter_map(|call| Some((call.call_id.clone(), call.sent_metadata()?.0.clone())));
        Self { metadata_json: sent.collect(), request: Some(request.into_wire()) }
    }
}

impl TryFrom<v1::PrepareBatchWithMetadataRequest> for types::BatchRequest {
    type Error = types::Error;

    fn try_from(mut wire: v1::PrepareBatchWithMetadataRequest) -> Result<Self> {
        let mut request = Self::from_wire(wire.request.ok_or_else(|| missing().context("request"))?)?;
        let calls = request.calls.into_iter().map(|call| match wire.metadata_json.remove(&call.call_id) {
            Some(text) => call.metadata(types::JsonText(text)),
            None => call,
        });
        request.calls = calls.collect();
        match wire.metadata_json.keys().next() {
            Some(id) => {
                Err(Code::InvalidRequest.error(format_args!("there is metadata for {id:.100?}, but no such call")))
            }
            None => Ok(request),
        }
    }
}
