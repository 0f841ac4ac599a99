use std::collections::{BTreeMap, HashMap};

use countersign_types::json::parse_lossless;
use countersign_types::{Code, Error, JsonText, Result};
use prost_types::Timestamp;
use serde_json::{Map, Value};
use time::OffsetDateTime;
use uuid::Uuid;

/// A type that travels as the protobuf value `P`.
pub trait Wire<P>: Sized {
    fn into_wire(self) -> P;
    fn from_wire(wire: P) -> Result<Self>;
}

pub(crate) fn missing() -> Error {
    Code::InvalidRequest.error("is missing, or has a value that this version doesn't know")
}

macro_rules! unchanged {
    ($($scalar:ty),*) => {$(
        impl Wire<$scalar> for $scalar {
            fn into_wire(self) -> Self {
                self
            }

            fn from_wire(wire: Self) -> Result<Self> {
                Ok(wire)
            }
        }
    )*};
}

unchanged!(bool, u32, String);

impl Wire<String> for Uuid {
    fn into_wire(self) -> String {
        self.to_string()
    }

    fn from_wire(wire: String) -> Result<Self> {
        wire.parse().map_err(|_| Code::InvalidRequest.error(format_args!("{wire:?} is not a UUID")))
    }
}

impl Wire<String> for JsonText {
    fn into_wire(self) -> String {
        self.0
    }

    fn from_wire(wire: String) -> Result<Self> {
        Ok(Self(wire))
    }
}

impl Wire<String> for Value {
    fn into_wire(self) -> String {
        self.to_string()
    }

    fn from_wire(wire: String) -> Result<Self> {
        if wire.is_empty() { Ok(Self::Null) } else { parse_lossless(&wire) }
    }
}

impl Wire<String> for Map<String, Value> {
    fn into_wire(self) -> String {
        Value::Object(self).into_wire()
    }

    fn from_wire(wire: String) -> Result<Self> {
        match Value::from_wire(wire)? {
            Value::Object(object) => Ok(object),
            Value::Null => Ok(Self::new()),
            _ => Err(Code::InvalidRequest.error("is not a JSON object")),
        }
    }
}

impl Wire<HashMap<String, String>> for BTreeMap<String, String> {
    fn into_wire(self) -> HashMap<String, String> {
        self.into_iter().collect()
    }

    fn from_wire(wire: HashMap<String, String>) -> Result<Self> {
        Ok(wire.into_iter().collect())
    }
}

impl Wire<Timestamp> for OffsetDateTime {
    fn into_wire(self) -> Timestamp {
        Timestamp { seconds: self.unix_timestamp(), nanos: self.nanosecond().cast_signed() }
    }

    fn from_wire(wire: Timestamp) -> Result<Self> {
        let nanos = i128::from(wire.seconds) * 1_000_000_000 + i128::from(wire.nanos);
        Self::from_unix_timestamp_nanos(nanos).map_err(|error| Code::InvalidRequest.error(error))
    }
}

impl Wire<Option<Timestamp>> for OffsetDateTime {
    fn into_wire(self) -> Option<Timestamp> {
        Some(self.into_wire())
    }

    fn from_wire(wire: Option<Timestamp>) -> Result<Self> {
        Self::from_wire(wire.ok_or_else(missing)?)
    }
}

impl<P, T: Wire<P>> Wire<Option<P>> for Option<T> {
    fn into_wire(self) -> Option<P> {
        self.map(T::into_wire)
    }

    fn from_wire(wire: Option<P>) -> Result<Self> {
        wire.map(T::from_wire).transpose()
    }
}

impl<P, T: Wire<P>> Wire<Vec<P>> for Vec<T> {
    fn into_wire(self) -> Vec<P> {
        self.into_iter().map(T::into_wire).collect()
    }

    fn from_wire(wire: Vec<P>) -> Result<Self> {
        wire.into_iter().map(T::from_wire).collect()
    }
}
