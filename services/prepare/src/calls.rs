//! A submission's calls: permitted, validated and keyed.

use countersign_domain::action::blame_call;
use countersign_domain::config::Limits;
use countersign_domain::keys::{self, KeyedCall};
use countersign_domain::policy::{Access, PermittedWrite};
use countersign_domain::{bindings, intake};
use countersign_providers::{OpenTool, PreviewRequest};
use countersign_store::Background;
use countersign_types::{Error, Preview, Result};
use serde_json::{Map, Value};

use crate::Prepare;
use crate::lineage::{Keep, Lineage};
use crate::submission::{SentCall, Submission};

pub struct Call<'a> {
    pub sent: &'a SentCall,
    pub tool: OpenTool<'a>,
    pub approved_by_name: bool,
    /// With defaults applied, and null where a binding fills in.
    pub input: Value,
    pub metadata: Map<String, Value>,
    pub bound_pointers: Vec<String>,
    pub runtime_preview: Option<Preview>,
}

impl Call<'_> {
    pub fn preview_request<'r>(&'r self, submission: &'r Submission, follows_other_calls: bool) -> PreviewRequest<'r> {
        PreviewRequest {
            requester: &submission.requester,
            features: &submission.features,
            undoes: submission.undoes(),
            input: &self.input,
            bound_pointers: &self.bound_pointers,
            follows_other_calls,
            only: if let Some(Lineage { keep: Keep::Records(ids), .. }) = &submission.lineage {
                Some(ids)
            } else {
                None
            },
            sent: self.runtime_preview.as_ref(),
        }
    }
}

pub struct Checked<'a> {
    pub submission: &'a Submission,
    pub access: Access<'a>,
    pub calls: Vec<Call<'a>>,
    /// One for each call.
    pub idempotency_keys: Vec<String>,
    /// One for each call, or none.
    pub call_keys: Vec<String>,
}

impl Submission {
    /// Says which call an error is about, if there can be several.
    pub fn blame(&self, call: &SentCall, error: Error) -> Error {
        blame_call(call.call_id.as_deref().filter(|_| self.is_batch), error)
    }

    /// One for each call, or none.
    pub fn call_keys(&self) -> Vec<String> {
        let call_ids = self.calls.iter().filter_map(|call| call.call_id.as_deref());
        call_ids.map(|call_id| keys::call_key(&self.requester, self.conversation_id.as_deref(), call_id)).collect()
    }

    /// `inputs` has each call's, with its defaults.
    fn idempotency_keys(&self, inputs: &[&Value]) -> Vec<String> {
        let (requester, conversation_id) = (&self.requester, self.conversation_id.as_deref());
        let keyed = self.calls.iter().zip(inputs).map(|(sent, input)| KeyedCall {
            call_id: sent.call_id.as_deref(),
            tool: &sent.tool_name,
            input,
            bindings: &sent.bindings,
        });
        match self.is_batch {
            true => keys::batch_keys(requester, conversation_id, self.write_gate, &keyed.collect::<Vec<_>>()),
            false => keyed.map(|call| keys::action_key(requester, conversation_id, call.tool, call.input)).collect(),
        }
    }

    /// A call's input, with null where a binding fills in.
    fn input(&self, position: usize, limits: &Limits) -> Result<Value> {
        let sent = &self.calls[position];
        let mut input = intake::input(&sent.input, limits)?;
        if sent.bindings.is_empty() {
            return Ok(input);
        }
        let earlier: Vec<_> = self.calls[..position].iter().filter_map(|call| call.call_id.as_deref()).collect();
        bindings::reserve(&mut input, &sent.bindings, &earlier)?;
        // A binding can add a key, which must pass the same checks as those that were sent.
        intake::input(&input.into(), limits)
    }
}

impl Prepare {
    /// Also says whether the store may have seen these calls before.
    ///
    /// The keys come from the checked input, and one query brings both the overrides and what is known of the keys.
    /// So the calls are checked as if there were no override, which can only take permissions away.
    pub async fn check<'a>(&'a self, submission: &'a Submission) -> Result<(Checked<'a>, bool)> {
        let access = Access::new(&self.gate.config, &submission.requester, &submission.features)?;
        let calls = self.check_calls(submission, &access).await;
        let inputs = calls.as_ref().map(|calls| calls.iter().map(|call| &call.input).collect::<Vec<_>>());
        let idempotency_keys = inputs.map(|inputs| submission.idempotency_keys(&inputs)).unwrap_or_default();
        let (key, call_keys) = (idempotency_keys.first().map(String::as_str), submission.call_keys());
        let Background { overrides, was_seen } =
            self.gate.store.background(&submission.requester, key, &call_keys).await?;

        let mut by_name = Vec::new();
        for sent in &submission.calls {
            let permitted = access.write(&sent.tool_name, submission.write_gate, &overrides);
            by_name.push(permitted.map_err(|error| submission.blame(sent, error))?.approved_by_name);
        }
        let calls = calls?.into_iter().zip(by_name).map(|(call, approved_by_name)| Call { approved_by_name, ..call });
        Ok((Checked { submission, access, calls: calls.collect(), idempotency_keys, call_keys }, was_seen))
    }

    async fn check_calls<'a>(&'a self, submission: &'a Submission, access: &Access<'a>) -> Result<Vec<Call<'a>>> {
        let (limits, mut calls) = (&self.gate.config.limits, Vec::new());
        for (position, sent) in submission.calls.iter().enumerate() {
            let call = async {
                let PermittedWrite { tool, approved_by_name } =
                    access.write(&sent.tool_name, submission.write_gate, &[])?;
                let mut input = submission.input(position, limits)?;
                let sent_preview =
                    sent.preview.as_ref().map(|sent| intake::runtime_preview(sent, limits)).transpose()?;
                let metadata = sent.metadata.as_ref().map(|sent| intake::metadata(sent, limits)).transpose()?;
                let tool = self.providers.open(tool, &submission.requester).await?;
                let bound_pointers = bindings::pointers(&sent.bindings);
                if submission.undoes().is_none() {
                    self.inputs.normalize(&tool, &submission.requester, &mut input, &bound_pointers).await?;
                }
                let runtime_preview = match &submission.lineage {
                    Some(lineage) if tool.traits().runs_in_runtime => Some(lineage.runtime_preview(&input)?),
                    _ => sent_preview,
                };
                let metadata = metadata.unwrap_or_default();
                Ok(Call { sent, tool, approved_by_name, input, metadata, bound_pointers, runtime_preview })
            };
            calls.push(call.await.map_err(|error| submission.blame(sent, error))?);
            // A batch of large inputs must not keep the thread from other requests.
            if submission.is_batch {
                tokio::task::yield_now().await;
            }
        }
        Ok(calls)
    }

    /// The keys that the calls would have if they were permitted. A tool that is gone, or down, gives no defaults.
    pub async fn unchecked_keys(&self, submission: &Submission) -> Result<Vec<String>> {
        let (config, mut inputs) = (&self.gate.config, Vec::new());
        for (position, sent) in submission.calls.iter().enumerate() {
            let mut input = submission.input(position, &config.limits)?;
            if let Some(tool) = config.tools.get(&sent.tool_name)
                && let Ok(tool) = self.providers.open(tool, &submission.requester).await
            {
                // An input that no longer fits may still be the one that did.
                let bound_pointers = bindings::pointers(&sent.bindings);
                _ = self.inputs.normalize(&tool, &submission.requester, &mut input, &bound_pointers).await;
            }
            inputs.push(input);
        }
        Ok(submission.idempotency_keys(&inputs.iter().collect::<Vec<_>>()))
    }
}
