//! Size and character checks on what callers send.

use countersign_types::json::parse_exact;
use countersign_types::{Code, JsonText, Preview, Result};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::config::Limits;

/// Ids and names are indexed and logged, so they stay short.
const MAX_ID_BYTES: usize = 512;
const MAX_NOTE_CHARS: usize = 500;

pub fn input(JsonText(text): &JsonText, limits: &Limits) -> Result<Value> {
    check_size("the input", text.len(), limits.input_bytes, "input_bytes")?;
    match parse_exact(text, limits.input_depth)? {
        object @ Value::Object(_) => Ok(object),
        _ => Err(Code::InvalidInput.error("the input must be a JSON object")),
    }
}

/// What a runtime attaches to a call.
pub fn metadata(JsonText(text): &JsonText, limits: &Limits) -> Result<Map<String, Value>> {
    check_size("the metadata", text.len(), limits.metadata_bytes, "metadata_bytes")?;
    match parse_exact(text, limits.input_depth) {
        Ok(Value::Object(object)) => Ok(object),
        Ok(_) => Err(Code::InvalidRequest.error("the metadata must be a JSON object")),
        // It is the runtime's fault, so the model isn't told to mend a field of its input.
        Err(error) => Err(Code::InvalidRequest.error(format_args!("metadata: {}", error.message))),
    }
}

/// The preview that a runtime sends with its own tool's call.
pub fn runtime_preview(JsonText(text): &JsonText, limits: &Limits) -> Result<Preview> {
    check_size("the preview", text.len(), limits.preview_bytes, "preview_bytes")?;
    let value = parse_exact(text, limits.input_depth).map_err(|error| error.context("preview"))?;
    strictly(value).map_err(|error| Code::InvalidRequest.error(format_args!("preview: {error}")))
}

/// Refuses a field that `T` lacks, at any depth: a misspelt `recordVersion` must not turn the stale check off.
///
/// The types can't do that themselves, since clients read answers into them, and answers may gain fields.
pub fn strictly<'de, D: Deserializer<'de>, T: Deserialize<'de>>(source: D) -> Result<T, D::Error> {
    let mut unknown = None;
    let value = serde_ignored::deserialize(source, |path| _ = unknown.get_or_insert_with(|| path.to_string()))?;
    unknown.map_or(Ok(value), |path| Err(D::Error::custom(format_args!("unknown field `{}`", path.replace("?.", "")))))
}

pub fn check_size(what: &str, bytes: usize, limit: usize, setting: &str) -> Result<()> {
    if bytes > limit {
        return Err(
            Code::LimitExceeded.error(format_args!("{what} has {bytes} bytes, and limits.{setting} is {limit}"))
        );
    }
    Ok(())
}

pub fn check_id(name: &str, id: &str) -> Result<()> {
    if id.is_empty() || id.len() > MAX_ID_BYTES {
        return Err(Code::InvalidRequest.error(format_args!("{name} must have 1 to {MAX_ID_BYTES} bytes")));
    }
    check_text(name, id, MAX_ID_BYTES)
}

/// A person's free text, trimmed. Blank counts as none.
pub fn note(name: &str, text: Option<String>) -> Result<Option<String>> {
    let text = text.as_deref().map(str::trim).filter(|text| !text.is_empty());
    text.map(|text| check_text(name, text, MAX_NOTE_CHARS).map(|()| text.to_owned())).transpose()
}

fn check_text(name: &str, text: &str, max_chars: usize) -> Result<()> {
    if text.contains('\0') {
        return Err(Code::InvalidRequest.error(format_args!("{name} holds a NUL character, which can't be stored")));
    }
    if text.chars().nth(max_chars).is_some() {
        return Err(Code::InvalidRequest.error(format_args!("{name} is longer than {max_chars} characters")));
    }
    Ok(())
}

/// The size of a value's JSON text, without building it.
pub fn json_size(value: &impl serde::Serialize) -> usize {
    struct Counter(usize);

    impl std::io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).map_or(usize::MAX, |()| counter.0)
}
