//! A submission's calls: permitted, validated and keyed.

use countersign_domain::action::blame_call;
use countersign_domain::keys::{self, KeyedCall};
use countersign_domain::policy::Access;
use countersign_domain::{bindings, intake};
use countersign_providers::{OpenTool, PreviewRequest};
use countersign_types::{Error, MutationPolicy, Preview, Result};
use serde_json::Value;

use crate::Prepare;
use crate::submission::{Keep, Lineage, SentCall, Submission};

pub struct Call<'a> {
    pub sent: &'a SentCall,
    pub tool: OpenTool<'a>,
    pub approved_by_name: bool,
    /// With defaults applied, and null where a binding fills in.
    pub input: Value,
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
}

impl Prepare {
    /// Also says whether the store may have seen these calls before.
    ///
    /// The keys come from the checked input, and one query brings both the overrides and what is known of the keys.
    /// So the calls are checked as if there were no override, and again if there is one.
    pub async fn check<'a>(&'a self, submission: &'a Submission) -> Result<(Checked<'a>, bool)> {
        let checked = self.check_under(submission, &[]).await;
        let (key, call_keys) = match &checked {
            Ok(checked) => (checked.idempotency_keys.first().map(String::as_str), &checked.call_keys[..]),
            Err(_) => (None, &[][..]),
        };
        let background = self.gate.store.background(&submission.requester, key, call_keys).await?;
        if background.overrides.is_empty() {
            return Ok((checked?, background.was_seen));
        }
        Ok((self.check_under(submission, &background.overrides).await?, true))
    }

    async fn check_under<'a>(
        &'a self,
        submission: &'a Submission,
        overrides: &[MutationPolicy],
    ) -> Result<Checked<'a>> {
        let Submission { requester, features, conversation_id, .. } = submission;
        let access = Access::new(&self.gate.config, requester, features)?;

        let mut calls = Vec::new();
        for (position, sent) in submission.calls.iter().enumerate() {
            let call = self.check_call(submission, position, &access, overrides).await;
            calls.push(call.map_err(|error| submission.blame(sent, error))?);
        }

        let conversation_id = conversation_id.as_deref();
        let idempotency_keys = if submission.is_batch {
            let keyed = calls.iter().map(|Call { sent, input, .. }| KeyedCall {
                call_id: sent.call_id.as_deref(),
                tool: &sent.tool_name,
                input,
                bindings: &sent.bindings,
            });
            keys::batch_keys(requester, conversation_id, submission.write_gate, &keyed.collect::<Vec<_>>())
        } else {
            calls
                .iter()
                .map(|call| keys::action_key(requester, conversation_id, &call.sent.tool_name, &call.input))
                .collect()
        };
        let call_ids = submission.calls.iter().filter_map(|call| call.call_id.as_deref());
        let call_keys = call_ids.map(|call_id| keys::call_key(requester, conversation_id, call_id)).collect();
        Ok(Checked { submission, access, calls, idempotency_keys, call_keys })
    }

    async fn check_call<'a>(
        &'a self,
        submission: &'a Submission,
        position: usize,
        access: &Access<'a>,
        overrides: &[MutationPolicy],
    ) -> Result<Call<'a>> {
        let (sent, limits) = (&submission.calls[position], &self.gate.config.limits);
        let permitted = access.write(&sent.tool_name, submission.write_gate, overrides)?;
        let mut input = intake::input(&sent.input, limits)?;
        let runtime_preview =
            sent.preview.as_ref().map(|preview| intake::runtime_preview(preview, limits)).transpose()?;

        let earlier: Vec<_> = submission.calls[..position].iter().filter_map(|call| call.call_id.as_deref()).collect();
        if !sent.bindings.is_empty() {
            bindings::reserve(&mut input, &sent.bindings, &earlier)?;
            // A binding can add a key, which must pass the same checks as those that were sent.
            input = intake::input(&input.into(), limits)?;
        }
        let bound_pointers = bindings::pointers(&sent.bindings);

        let tool = self.providers.open(permitted.tool).await?;
        if submission.undoes().is_none() {
            tool.contract.schema.normalize(&mut input, &bound_pointers)?;
        }
        Ok(Call { sent, tool, approved_by_name: permitted.approved_by_name, input, bound_pointers, runtime_preview })
    }
}
