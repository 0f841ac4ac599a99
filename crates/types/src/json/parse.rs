//! The one place where outside JSON becomes a [`Value`].
//!
//! serde_json does the parsing, one level at a time through [`RawValue`], because that is the only
//! way to see a number's literal and a key's duplicate before they are lost.

use std::fmt::{self, Write};

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Number, Value};

use super::{escape_nul, pointer_to};
use crate::{Code, Error, Result};

/// The most nesting that can be allowed: stored values are read back inside a few more levels, and serde_json stops at 128.
pub const MAX_DEPTH: usize = 100;

/// Parses a caller's input, and refuses whatever would not be stored as it was sent.
///
/// `1.0` becomes `1`, so that equal numbers are equal values.
pub fn parse_exact(text: &str, max_depth: usize) -> Result<Value> {
    Parser { exact: true, max_depth: max_depth.min(MAX_DEPTH), path: Vec::new() }.document(text)
}

/// Parses a provider's answer, which is past refusing: what can't be stored is escaped or made a string.
pub fn parse_lossless(text: &str) -> Result<Value> {
    let parse = |text: &str| Parser { exact: false, max_depth: MAX_DEPTH, path: Vec::new() }.document(text);
    // serde_json keeps some keys for itself, and refuses a document that has one.
    parse(text).or_else(|_| parse(&text.replace("$serde_json::private::", "\\\\u0024serde_json::private::")))
}

enum Segment {
    Key(String),
    Index(usize),
}

struct Parser {
    exact: bool,
    max_depth: usize,
    path: Vec<Segment>,
}

impl Parser {
    fn document(mut self, text: &str) -> Result<Value> {
        self.value(serde_json::from_str(text).map_err(malformed)?)
    }

    fn value(&mut self, raw: &RawValue) -> Result<Value> {
        let text = raw.get();
        match text.as_bytes().first() {
            Some(b'{' | b'[') if self.path.len() >= self.max_depth => {
                let limit = self.max_depth;
                self.refuse(
                    Code::LimitExceeded,
                    format_args!("nested more than {limit} levels deep (limits.input_depth)"),
                )?;
                Ok(text.into())
            }
            Some(b'{') => self.object(text),
            Some(b'[') => self.array(text),
            Some(b'"') => self.string(text).map(Value::String),
            Some(b't' | b'f' | b'n') => serde_json::from_str(text).map_err(malformed),
            _ => match exact_number(text) {
                Some(number) => Ok(Value::Number(number)),
                None => {
                    self.refuse(Code::InvalidInput, format_args!("this number would be rounded; send it as a string"))?;
                    Ok(text.into())
                }
            },
        }
    }

    fn object(&mut self, text: &str) -> Result<Value> {
        let Entries(entries) = serde_json::from_str(text).map_err(malformed)?;
        let mut object = Map::with_capacity(entries.len());
        for (position, (key, raw)) in entries.into_iter().enumerate() {
            let mut key = self.string(key.get())?;
            self.path.push(Segment::Key(key.clone()));
            while object.contains_key(&key) {
                self.refuse(Code::InvalidInput, format_args!("this key appears twice"))?;
                key = format!("{key} (duplicate {position})");
            }
            object.insert(key, self.value(raw)?);
            self.path.pop();
        }
        Ok(Value::Object(object))
    }

    fn array(&mut self, text: &str) -> Result<Value> {
        let items: Vec<&RawValue> = serde_json::from_str(text).map_err(malformed)?;
        let mut array = Vec::with_capacity(items.len());
        for (index, raw) in items.into_iter().enumerate() {
            self.path.push(Segment::Index(index));
            array.push(self.value(raw)?);
            self.path.pop();
        }
        Ok(Value::Array(array))
    }

    fn string(&self, literal: &str) -> Result<String> {
        // The literal's syntax was checked with the document's, so only a lone surrogate fails here.
        let Ok(text) = serde_json::from_str::<String>(literal) else {
            self.refuse(Code::InvalidInput, format_args!("text holds a lone surrogate, which can't be stored"))?;
            return Ok(literal[1..literal.len() - 1].to_owned());
        };
        if text.contains('\0') {
            self.refuse(Code::InvalidInput, format_args!("text holds a NUL character, which can't be stored"))?;
            return Ok(escape_nul(&text));
        }
        Ok(text)
    }

    /// An error when parsing exactly; otherwise the caller goes on with its substitute.
    fn refuse(&self, code: Code, problem: fmt::Arguments<'_>) -> Result<()> {
        if !self.exact {
            return Ok(());
        }
        let mut pointer = String::new();
        for segment in &self.path {
            match segment {
                Segment::Key(key) => pointer = pointer_to(&pointer, key),
                Segment::Index(index) => _ = write!(pointer, "/{index}"),
            }
        }
        Err(code.error(problem).at(&pointer))
    }
}

fn malformed(error: serde_json::Error) -> Error {
    Code::InvalidInput.error(format_args!("not valid JSON: {error}"))
}

/// The number, if printing it again gives the value that was written.
fn exact_number(literal: &str) -> Option<Number> {
    if let Some(integer) = integer(literal) {
        return Some(integer);
    }
    let float: f64 = literal.parse().ok()?;
    let printed = float.to_string();
    // Parsing picks the nearest float, so equal digits can't differ in magnitude.
    if significant_digits(&printed) != significant_digits(literal) {
        return None;
    }
    integer(&printed).or_else(|| Number::from_f64(float))
}

fn integer(text: &str) -> Option<Number> {
    text.parse::<i64>().map(Number::from).or_else(|_| text.parse::<u64>().map(Number::from)).ok()
}

fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
    let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').to_owned()
}

/// An object's members in order, duplicates included.
struct Entries<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_that_serde_json_reserves_is_refused_or_spelled_out() {
        let text = r#"{"$serde_json::private::RawValue": "1"}"#;
        assert!(parse_exact(text, 8).is_err());
        let kept = parse_lossless(text).unwrap();
        assert_eq!(kept[r"\u0024serde_json::private::RawValue"], "1");
    }

    #[test]
    fn what_would_change_in_storage_is_refused_by_its_path() {
        for (text, field, cause) in [
            (r#"{"a":{"b":1,"\u0062":2}}"#, "/a/b", "twice"),
            (r#"{"a":["x","\u0000"]}"#, "/a/1", "NUL"),
            (r#"{"a/b":"\ud800"}"#, "/a~1b", "surrogate"),
            (r#"{"a":{"\udc00":1}}"#, "/a", "surrogate"),
            (r#"{"a":0.1234567890123456789}"#, "/a", "as a string"),
            (r#"{"a":18446744073709551617}"#, "/a", "as a string"),
            (r#"{"a":9007199254740993.0}"#, "/a", "as a string"),
            (r#"{"a":1e999}"#, "/a", "as a string"),
            (r#"{"a":1e-999}"#, "/a", "as a string"),
            (r#"{"a":[[[]]]}"#, "/a/0/0", "3 levels"),
        ] {
            let error = parse_exact(text, 3).unwrap_err();
            assert_eq!(error.field.as_deref(), Some(field), "{text}");
            assert!(error.message.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn equal_numbers_are_equal_values() {
        let parsed = parse_exact("[1.0, 10e-1, -0.0, 1e3, 12.50, 9007199254740993, \"🦀\"]", 2).unwrap();
        assert_eq!(parsed, json!([1, 1, 0, 1000, 12.5, 9007199254740993u64, "🦀"]));
    }

    #[test]
    fn a_result_keeps_everything_in_a_form_that_can_be_stored() {
        let parsed = parse_lossless(r#"{"a":"x\u0000","b":"\ud800","c":0.1234567890123456789,"c":2}"#).unwrap();
        assert_eq!(
            parsed,
            json!({"a": "x\\u0000", "b": "\\ud800", "c": "0.1234567890123456789", "c (duplicate 3)": 2})
        );
    }

    #[test]
    fn very_deep_nesting_does_not_overflow_the_stack() {
        let text = "[".repeat(20_000) + &"]".repeat(20_000);
        assert_eq!(parse_exact(&text, 64).unwrap_err().code, Code::LimitExceeded);
        assert!(parse_lossless(&text).is_ok());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_integer_and_float_survives(integer: i64, float in proptest::num::f64::NORMAL) {
            prop_assert_eq!(parse_exact(&integer.to_string(), 1).unwrap(), json!(integer));
            prop_assert_eq!(parse_exact(&format!("{float:e}"), 1).unwrap().as_f64(), Some(float));
        }

        #[test]
        fn whatever_is_accepted_reads_back_the_same(text in r#"\[("(\\u[0d][08c]00|é|a){0,3}"|-?[0-9]{1,22}(\.[0-9]{1,20})?(e-?[0-9]{1,3})?)\]"#) {
            if let Ok(value) = parse_lossless(&text) {
                prop_assert_eq!(parse_exact(&value.to_string(), 2).unwrap(), value);
            }
        }
    }
}
