//! A write's preview from a GET. The record's version is its strong ETag, or else a hash of it.

use countersign_domain::bindings;
use countersign_domain::caller::Requester;
use countersign_domain::keys::digest;
use countersign_types::{Code, HttpRequest, Preview, RecordChange, Result};
use serde_json::Value;

use super::BoundTool;
use super::encoding::text;
use super::route::{Effect, Lookup};
use crate::provider::points_elsewhere;
use crate::{PreviewRequest, Previewed};

/// The version of a record that isn't there.
const ABSENT: &str = "absent";
const ETAG: &str = "etag:";
/// Best first.
const LABELS: [&str; 8] = ["name", "title", "display_name", "displayName", "subject", "email", "username", "label"];

const BY_ETAG: &str =
    "The request carries If-Match, so an API that honours it refuses the write if the record has changed.";
const BY_READING: &str = "There is no ETag to check, so the record is read again just before the request. \
    A change in the moment between the two is not caught.";
const NOT_THERE: &str = "There is nothing at this path yet. That is checked again just before the request.";
const AS_IT_IS: &str = "This is the record as it is now; the API doesn't say what will change.";
const UNCHECKED: &str = "Nothing checks whether the data has changed by the time it is sent.";

/// A record as the API has it now.
pub struct Seen {
    pub record: Option<Value>,
    pub version: String,
}

/// The header by which the API itself refuses a write to any other version.
pub fn precondition(version: &str) -> Option<(String, String)> {
    let absent = (version == ABSENT).then(|| ("if-none-match".into(), "*".into()));
    absent.or_else(|| Some(("if-match".into(), version.strip_prefix(ETAG)?.into())))
}

fn label_of(record: &Value, field: Option<&str>) -> Option<String> {
    field.into_iter().chain(LABELS).map(|name| text(&record[name])).find(|label| !label.is_empty())
}

impl BoundTool<'_> {
    pub async fn look(&self, input: &Value, requester: &Requester) -> Result<Seen> {
        let Lookup { spec, is_same_path, .. } = self.route.lookup.as_ref().ok_or_else(points_elsewhere)?;
        let reply = self.api.client.read(&self.lookup_request(input, requester)?).await?;
        let absent = Seen { record: None, version: ABSENT.into() };
        match reply.status.as_u16() {
            404 | 410 => return Ok(absent),
            200..300 if reply.is_cut => {
                return Err(Code::ProviderError.error("the API's answer is too large, or broke off"));
            }
            200..300 => {}
            _ => return Err(reply.read_refusal()),
        }
        // Where a filter finds the record, the write would reach all that it finds.
        let list = spec.at.rsplit_once('/').and_then(|(parent, _)| reply.body.pointer(parent)?.as_array());
        let record = match (list.map(Vec::len), reply.body.pointer(&spec.at)) {
            (Some(0), _) => return Ok(absent),
            (Some(count @ 2..), _) => {
                return Err(Code::InvalidInput.error(format_args!("this matches {count} records, and must match one")));
            }
            (_, Some(record)) => record.clone(),
            (_, None) => {
                return Err(Code::ProviderError.error(format_args!("the API's answer has nothing at {}", spec.at)));
            }
        };
        let version = match reply.strong_etag.filter(|_| spec.if_match.unwrap_or(*is_same_path)) {
            Some(tag) => format!("{ETAG}{tag}"),
            None => {
                let mut steady = record.clone();
                steady
                    .as_object_mut()
                    .into_iter()
                    .for_each(|fields| fields.retain(|name, _| !self.route.ignores(name)));
                digest(steady)
            }
        };
        Ok(Seen { record: Some(record), version })
    }

    pub fn lookup_request(&self, input: &Value, requester: &Requester) -> Result<HttpRequest> {
        let lookup = self.route.lookup.as_ref().ok_or_else(points_elsewhere)?;
        // Without its filter, the GET would find something else.
        if let Some(from) = lookup.spec.arguments.values().find(|from| input.pointer(from).is_none_or(Value::is_null)) {
            return Err(Code::InvalidInput.error("this is needed to find the record").at(from));
        }
        Ok(self.route.with_headers(lookup.operation.request(&lookup.input(input), &[])?, requester))
    }

    pub async fn preview_by_reading(&self, asked: &PreviewRequest<'_>) -> Result<Previewed> {
        let PreviewRequest { input, requester, bound_pointers, .. } = *asked;
        let mut request = self.route.request(input, requester, bound_pointers)?;
        let (record, summary, may_undo) = match self.look_ahead(asked).await? {
            Some((lookup, seen)) => {
                let record = self.change(lookup, &seen, asked)?;
                request.headers.extend(precondition(&seen.version));
                let check = match &seen.record {
                    None => NOT_THERE,
                    Some(_) if seen.version.starts_with(ETAG) => BY_ETAG,
                    Some(_) => BY_READING,
                };
                let summary =
                    if self.route.effect == Effect::Unknown { format!("{AS_IT_IS} {check}") } else { check.into() };
                (Some(record), Some(summary), seen.record.is_some() && bound_pointers.is_empty())
            }
            None if self.route.effect == Effect::Create => (Some(self.creation(asked)), None, false),
            None => (None, Some(UNCHECKED.into()), false),
        };
        let inverse =
            record.as_ref().filter(|_| may_undo).and_then(|record| self.route.inverse(input, &record.field_diff));
        let is_undoable = inverse.is_some_and(|inverse| self.contract.schema.validate(&inverse, &[]).is_ok());
        let preview = Preview { records: Vec::from_iter(record), side_effects_summary: summary };
        Ok(Previewed { http_request: Some(request), is_undoable, ..preview.into() })
    }

    /// None if the tool has no preview, or its record depends on an earlier call.
    async fn look_ahead(&self, asked: &PreviewRequest<'_>) -> Result<Option<(&Lookup, Seen)>> {
        let is_bound = |pointer: &String| bindings::is_bound(pointer, asked.bound_pointers);
        let lookup = self.route.lookup.as_ref().filter(|own| !own.arguments.iter().any(|(_, _, from)| is_bound(from)));
        let Some(lookup) = lookup else { return Ok(None) };
        let seen = self.look(asked.input, asked.requester).await?;
        match &seen.record {
            None if asked.follows_other_calls => Ok(None),
            None if self.route.effect != Effect::Replace => {
                let target = self.lookup_request(asked.input, asked.requester)?.target;
                Err(Code::RecordNotFound.error(format_args!("the API has nothing at {target}")))
            }
            _ => Ok(Some((lookup, seen))),
        }
    }

    fn change(&self, lookup: &Lookup, seen: &Seen, asked: &PreviewRequest<'_>) -> Result<RecordChange> {
        let field_diff = self.route.diff(seen.record.as_ref(), asked.input, asked.bound_pointers);
        let is_update = matches!(self.route.effect, Effect::Patch | Effect::Replace) && seen.record.is_some();
        if is_update && field_diff.is_empty() && self.route.diff_covers(asked.input) {
            return Err(Code::NoChange.error("the record is already as asked"));
        }
        let keys = lookup
            .arguments
            .iter()
            .filter(|(part, name, _)| *part == "path" || lookup.spec.arguments.contains_key(name));
        let keys: Vec<_> = keys.filter_map(|(_, _, from)| asked.input.pointer(from)).map(text).collect();
        let entity_type = lookup.operation.path.noun().to_owned();
        let record_id = if keys.is_empty() { entity_type.clone() } else { keys.join("/") };
        let label =
            label_of(seen.record.as_ref().unwrap_or(self.route.fields(asked.input)), lookup.spec.label.as_deref());
        let label = label.unwrap_or_else(|| record_id.clone());
        Ok(RecordChange { record_id, entity_type, label, field_diff, record_version: Some(seen.version.clone()) })
    }

    fn creation(&self, asked: &PreviewRequest<'_>) -> RecordChange {
        RecordChange {
            record_id: "new-1".into(),
            entity_type: self.route.operation.path.noun().into(),
            label: label_of(self.route.fields(asked.input), None).unwrap_or_default(),
            field_diff: self.route.diff(None, asked.input, asked.bound_pointers),
            record_version: None,
        }
    }
}
