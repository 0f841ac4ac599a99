//! The one request of an approved write, and what its reply proves.

use std::hash::{BuildHasher, RandomState};

use countersign_domain::action::past_deadline;
use countersign_domain::phase::outcome_unknown;
use countersign_store::Approved;
use countersign_types::{Code, FailedRecord, FieldDiff, HttpRequest, Receipt, RecordChange, RecordVersion};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::timeout_at;

use super::BoundTool;
use super::client::{NoReply, Reply};
use super::encoding::text;
use super::preview::{Seen, precondition};
use super::route::Effect;
use crate::RunError;

/// A second GET isn't atomic with the write, but at least this replica's own writes can't come between the two.
#[derive(Default)]
pub struct Turns {
    locks: [Mutex<()>; 32],
    hasher: RandomState,
}

impl Turns {
    async fn take(&self, record: &RecordChange) -> MutexGuard<'_, ()> {
        let hash = self.hasher.hash_one((&record.entity_type, &record.record_id));
        self.locks[hash as usize % self.locks.len()].lock().await
    }
}

fn stale(record: &RecordChange) -> Receipt {
    Receipt::all_failed(vec![FailedRecord::stale(&record.record_id)])
}

fn unknown(cause: &str) -> Receipt {
    Receipt::failed(outcome_unknown(cause))
}

impl BoundTool<'_> {
    pub async fn send_approved(&self, approved: &Approved) -> Result<Receipt, RunError> {
        let (input, requester) = (approved.input(), approved.requester());
        let mut request = self.route.request(input, requester, &[]).map_err(RunError::Refused)?;
        let key = self.api.idempotency_header.clone().map(|header| (header, approved.action_id().to_string()));
        request.headers.extend(key);
        let Some((record, version)) =
            approved.records().first().and_then(|one| Some((one, one.record_version.as_ref()?)))
        else {
            return self.send(approved, &request, false).await;
        };
        request.headers.extend(precondition(version));

        let turn = timeout_at(approved.deadline(), self.api.turns.take(record)).await;
        let _turn = turn.map_err(|_| RunError::Refused(past_deadline()))?;
        // Also with If-Match, since many servers give an ETag and ignore it.
        let looks_written = match self.look(input, requester).await {
            Ok(now) if now.version == *version => false,
            Ok(_) if !approved.is_retry() => return Ok(stale(record)),
            // If the first request never arrived, this one would overwrite whatever has changed the record.
            Ok(now) if !self.looks_written(record, input, &now) => {
                return Ok(unknown(
                    "no reply came, and the record has changed since, in a way that the request doesn't explain",
                ));
            }
            Ok(_) => true,
            Err(error) => return self.not_sent(error.context("not sent, because the check before it failed")),
        };
        let mut receipt = self.send(approved, &request, looks_written).await?;
        if receipt.error.is_none() {
            let version = self.look(input, requester).await.ok().map(|now| now.version);
            receipt.written = vec![RecordVersion { record_id: record.record_id.clone(), version }];
        }
        Ok(receipt)
    }

    /// Whether sending the request again could overwrite nobody's change.
    fn looks_written(&self, record: &RecordChange, input: &Value, now: &Seen) -> bool {
        match (self.route.effect, &now.record) {
            (Effect::Delete, now) => now.is_none(),
            (Effect::Patch | Effect::Replace, Some(now)) => {
                let changes = |diffs: &[FieldDiff]| diffs.iter().any(|diff| diff.before != diff.after);
                changes(&record.field_diff) && !changes(&self.route.diff(Some(now), input, &[]))
            }
            _ => false,
        }
    }

    /// Only a write that has a key may start a second time.
    fn not_sent(&self, error: countersign_types::Error) -> Result<Receipt, RunError> {
        if self.api.idempotency_header.is_some() { Err(RunError::Refused(error)) } else { Ok(Receipt::failed(error)) }
    }

    async fn send(&self, approved: &Approved, request: &HttpRequest, looks_written: bool) -> Result<Receipt, RunError> {
        approved.check_deadline().map_err(RunError::Refused)?;
        let reply = match self.api.client.write(request).await {
            Ok(reply) => reply,
            Err(NoReply::NotSent(error)) => return self.not_sent(error.context("not sent")),
            Err(NoReply::Lost(error)) => return Err(RunError::Doubt(error)),
        };
        let (record, is_retry) = (approved.records().first(), approved.is_retry());
        let is_conditional = record.and_then(|one| precondition(one.record_version.as_ref()?)).is_some();
        let receipt = match (reply.status.as_u16(), record) {
            (200..300, _) => Receipt { written: self.created(&reply), ..Receipt::default() },
            // Proxies give the first two when what is behind them has failed, or was cut off.
            (424 | 499.., _) => return Err(RunError::Doubt(Code::ProviderError.error(reply.told()))),
            // The first request may still be running, or the API is too busy to look the key up.
            (408 | 409 | 425 | 429, _) if is_retry => {
                return Err(RunError::Doubt(Code::ProviderError.error(reply.told())));
            }
            // Only a refusal of its content can be the first request's own answer. Others may come before the key is read.
            (status, _) if is_retry && (looks_written || ![400, 402, 422].contains(&status)) => {
                unknown(&format!("asked again, {}", reply.told()))
            }
            // After a write that worked, or in place of one, to a page for signing in.
            (302 | 303, _) => unknown(&reply.told()),
            (412, Some(record)) if is_conditional => stale(record),
            _ => Receipt::failed(Code::ProviderError.error(reply.told())),
        };
        Ok(Receipt { output: reply.into_output(), ..receipt })
    }

    /// The new record, if the reply names it.
    fn created(&self, reply: &Reply) -> Vec<RecordVersion> {
        let in_body = ["/id", "/data/id"]
            .iter()
            .filter_map(|at| reply.body.pointer(at))
            .find(|id| id.is_string() || id.is_number());
        let in_location = || {
            let path = reply.headers.get("location").and_then(Value::as_str)?.split(['?', '#']).next()?;
            Some(percent_decode_str(path.trim_end_matches('/').rsplit('/').next()?).decode_utf8_lossy().into_owned())
        };
        let id =
            in_body.map(text).or_else(in_location).filter(|id| self.route.effect == Effect::Create && !id.is_empty());
        Vec::from_iter(id.map(|record_id| RecordVersion { record_id, version: None }))
    }
}
