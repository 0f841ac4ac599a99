//! Every way to stage comes down to a submission. A single action is a batch of one.

use std::collections::HashSet;

use countersign_domain::action::StoredAction;
use countersign_domain::caller::{Agent, Features, Requester};
use countersign_domain::config::Limits;
use countersign_domain::intake::{check_id, note};
use countersign_types::{BatchRequest, Binding, Code, JsonText, PrepareRequest, QueueMode, Result, WriteGate};

use crate::lineage::Lineage;

pub struct Submission {
    pub requester: Requester,
    /// The agent's, or those of the person who restages.
    pub features: Features,
    pub write_gate: WriteGate,
    pub conversation_id: Option<String>,
    pub queue_mode: QueueMode,
    pub is_batch: bool,
    pub title: Option<String>,
    pub calls: Vec<SentCall>,
    pub lineage: Option<Lineage>,
}

pub struct SentCall {
    pub call_id: Option<String>,
    pub tool_name: String,
    pub input: JsonText,
    pub bindings: Vec<Binding>,
    pub preview: Option<JsonText>,
    pub metadata: Option<JsonText>,
}

impl Submission {
    pub fn single(agent: Agent, request: PrepareRequest) -> Result<Self> {
        let metadata = request.sent_metadata().cloned();
        let PrepareRequest { tool_name, input, write_gate, conversation_id, call_id, queue_mode, preview, .. } =
            request;
        let calls = vec![SentCall { call_id, tool_name, input, bindings: Vec::new(), preview, metadata }];
        Self::new(agent, write_gate, conversation_id, queue_mode, calls)
    }

    pub fn batch(agent: Agent, request: BatchRequest, limits: &Limits) -> Result<Self> {
        let BatchRequest { calls, write_gate, conversation_id, title, queue_mode, .. } = request;
        let title = note("title", title)?;
        let invalid = |problem: &str| Err(Code::InvalidRequest.error(problem));
        match write_gate {
            _ if calls.is_empty() => return invalid("a batch needs at least one call"),
            _ if calls.len() > limits.batch_calls => {
                let (count, limit) = (calls.len(), limits.batch_calls);
                return Err(Code::LimitExceeded
                    .error(format_args!("the batch has {count} calls, and limits.batch_calls is {limit}")));
            }
            _ if calls.iter().map(|call| call.bindings.len()).sum::<usize>() > limits.records => {
                let limit = limits.records;
                return Err(
                    Code::LimitExceeded.error(format_args!("the plan has more bindings than limits.records, {limit}"))
                );
            }
            WriteGate::PlanReviewed if title.is_none() => return invalid("a plan needs a title"),
            WriteGate::PerWrite if calls.iter().any(|call| !call.bindings.is_empty()) => {
                return invalid("only a plan may have bindings, since a batch's calls can be approved one by one");
            }
            _ => {}
        }
        let calls = calls.into_iter().map(|call| SentCall {
            metadata: call.sent_metadata().cloned(),
            call_id: Some(call.call_id),
            tool_name: call.tool_name,
            input: call.input,
            bindings: call.bindings,
            preview: call.preview,
        });
        Ok(Self {
            is_batch: true,
            title,
            ..Self::new(agent, write_gate, Some(conversation_id), queue_mode, calls.collect())?
        })
    }

    pub fn undoes(&self) -> Option<&StoredAction> {
        self.lineage.as_ref()?.undoes.as_ref()
    }

    /// The new action is the requester's, like the original, and is approved by name.
    pub fn restaged(features: Features, input: JsonText, lineage: Lineage) -> Self {
        let original = &lineage.original.staged;
        let call = SentCall {
            call_id: None,
            tool_name: original.tool_name.clone(),
            input,
            bindings: Vec::new(),
            preview: None,
            metadata: None,
        };
        Self {
            requester: original.requester.clone(),
            features,
            write_gate: WriteGate::PerWrite,
            conversation_id: original.conversation_id.clone(),
            queue_mode: original.queue_mode,
            is_batch: false,
            title: None,
            calls: vec![call],
            lineage: Some(lineage),
        }
    }

    fn new(
        agent: Agent,
        write_gate: WriteGate,
        conversation_id: Option<String>,
        queue_mode: Option<QueueMode>,
        calls: Vec<SentCall>,
    ) -> Result<Self> {
        conversation_id.as_deref().map(|id| check_id("conversationId", id)).transpose()?;
        let mut seen = HashSet::new();
        for call in &calls {
            for binding in &call.bindings {
                check_id("a binding's pointer", &binding.pointer)?;
                check_id("a binding's resultPointer", &binding.result_pointer)?;
            }
            let Some(call_id) = &call.call_id else { continue };
            check_id("callId", call_id)?;
            if conversation_id.is_none() {
                return Err(Code::InvalidRequest.error("a callId needs a conversationId"));
            }
            if !seen.insert(call_id) {
                return Err(Code::InvalidRequest.error(format_args!("two calls have the callId {call_id:?}")));
            }
        }
        let (Agent { requester, features }, queue_mode) = (agent, queue_mode.unwrap_or_default());
        Ok(Self {
            requester,
            features,
            write_gate,
            conversation_id,
            queue_mode,
            is_batch: false,
            title: None,
            calls,
            lineage: None,
        })
    }
}
