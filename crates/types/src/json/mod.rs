//! JSON that means the same to the agent, the approver and Postgres.

mod parse;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

pub use parse::{MAX_DEPTH, parse_exact, parse_lossless};

/// JSON as its sender wrote it. It travels unparsed, so that no hop can round a number or drop a duplicate key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JsonText(pub String);

impl From<Value> for JsonText {
    fn from(value: Value) -> Self {
        Self(value.to_string())
    }
}

impl Serialize for JsonText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_str(&self.0).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for JsonText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Box::<RawValue>::deserialize(deserializer)?.get().to_owned()))
    }
}

/// The JSON Pointer to `key` inside the value at `parent`.
pub fn pointer_to(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Spells out NUL, which Postgres can't store.
pub fn escape_nul(text: &str) -> String {
    text.replace('\0', "\\u0000")
}
