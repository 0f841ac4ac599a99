//! The one place where outside JSON becomes a [`Value`].
//!
//! serde_json checks the syntax and reads each leaf as a [`RawValue`], because that is the only way to see a number's
//! literal and a key's duplicate before they are lost. The walk between the leaves takes time in step with the text.

use std::fmt::{self, Write};

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Number, Value};

use super::{escape_nul, pointer_to};
use crate::{Code, Error, Result};

/// The most nesting that can be allowed: stored values are read back inside a few more levels, and serde_json stops at 128.
pub const MAX_DEPTH: usize = 100;

/// serde_json keeps these for itself, and misreads or refuses an object that begins with one.
const RESERVED_KEYS: &str = "$serde_json::private::";

/// Parses a caller's input, and refuses whatever would not be stored as it was sent.
///
/// `1.0` becomes `1`, so that equal numbers are equal values.
pub fn parse_exact(text: &str, max_depth: usize) -> Result<Value> {
    Parser::document(text, true, max_depth.min(MAX_DEPTH))
}

/// Parses a provider's answer, which is past refusing: what can't be stored is escaped or made a string.
pub fn parse_lossless(text: &str) -> Result<Value> {
    let parse = |text: &str| Parser::document(text, false, MAX_DEPTH);
    parse(text).or_else(|_| parse(&text.replace(RESERVED_KEYS, "\\\\u0024serde_json::private::")))
}

enum Segment {
    Key(String),
    Index(usize),
}

struct Parser<'a> {
    exact: bool,
    max_depth: usize,
    path: Vec<Segment>,
    /// What is left to read. Its syntax has been checked.
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn document(text: &'a str, exact: bool, max_depth: usize) -> Result<Value> {
        let checked: &RawValue = serde_json::from_str(text).map_err(malformed)?;
        Self { exact, max_depth, path: Vec::new(), rest: checked.get() }.value()
    }

    fn value(&mut self) -> Result<Value> {
        let is_too_deep = self.path.len() >= self.max_depth;
        if !is_too_deep && self.passes('{') {
            return self.object();
        }
        if !is_too_deep && self.passes('[') {
            return self.array();
        }
        let text = self.literal()?;
        match text.as_bytes().first() {
            Some(b'{' | b'[') => {
                let limit = self.max_depth;
                self.refuse(
                    Code::LimitExceeded,
                    format_args!("nested more than {limit} levels deep (limits.input_depth)"),
                )?;
                Ok(text.into())
            }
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

    /// Steps over the separators, and over the bracket if that comes next.
    fn passes(&mut self, bracket: char) -> bool {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r', '\n', ',', ':']);
        self.rest.strip_prefix(bracket).map(|rest| self.rest = rest).is_some()
    }

    /// The text of the next value, whole.
    fn literal(&mut self) -> Result<&'a str> {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r', '\n', ':']);
        let text = <&RawValue>::deserialize(&mut Deserializer::from_str(self.rest)).map_err(malformed)?.get();
        self.rest = &self.rest[text.len()..];
        Ok(text)
    }

    fn object(&mut self) -> Result<Value> {
        let mut object = Map::new();
        while !self.passes('}') {
            let literal = self.literal()?;
            let mut key = self.string(literal)?;
            self.path.push(Segment::Key(key.clone()));
            if key.starts_with(RESERVED_KEYS) {
                self.refuse(Code::InvalidInput, format_args!("this key can't be stored"))?;
                key.replace_range(..1, "\\u0024");
            }
            while object.contains_key(&key) {
                self.refuse(Code::InvalidInput, format_args!("this key appears twice"))?;
                key = format!("{key} (duplicate {})", object.len());
            }
            object.insert(key, self.value()?);
            self.path.pop();
        }
        Ok(Value::Object(object))
    }

    fn array(&mut self) -> Result<Value> {
        // Room for one, or else nested arrays would each set aside room for four.
        let mut array = Vec::with_capacity(1);
        while !self.passes(']') {
            self.path.push(Segment::Index(array.len()));
            array.push(self.value()?);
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_that_serde_json_reserves_is_refused_or_spelled_out() {
        for text in [r#"{"$serde_json::private::RawValue": "1"}"#, r#"{"a": 1, "$serde_json::private::RawValue": "1"}"#]
        {
            assert!(parse_exact(text, 8).is_err());
            assert_eq!(parse_lossless(text).unwrap()[r"\u0024serde_json::private::RawValue"], "1");
        }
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

    fn documents() -> impl Strategy<Value = Value> {
        const TEXT: &str = r#"[\[\]{},:"\\ é]{0,4}"#;
        let leaves = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            TEXT.prop_map(Value::from)
        ];
        leaves.prop_recursive(4, 32, 4, |inner| {
            let (array, object) =
                (prop::collection::vec(inner.clone(), 0..4), prop::collection::vec((TEXT, inner), 0..4));
            prop_oneof![array.prop_map(Value::from), object.prop_map(Value::from_iter)]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_integer_and_float_survives(integer: i64, float in proptest::num::f64::NORMAL) {
            prop_assert_eq!(parse_exact(&integer.to_string(), 1).unwrap(), json!(integer));
            prop_assert_eq!(parse_exact(&format!("{float:e}"), 1).unwrap().as_f64(), Some(float));
        }

        #[test]
        fn any_document_reads_as_serde_json_reads_it(document in documents()) {
            prop_assert_eq!(&parse_exact(&format!("{document}"), 8).unwrap(), &document);
            prop_assert_eq!(parse_exact(&format!("\t{document:#}\r\n"), 8).unwrap(), document);
        }

        #[test]
        fn whatever_is_accepted_reads_back_the_same(text in r#"\[("(\\u[0d][08c]00|é|a){0,3}"|-?[0-9]{1,22}(\.[0-9]{1,20})?(e-?[0-9]{1,3})?)\]"#) {
            if let Ok(value) = parse_lossless(&text) {
                prop_assert_eq!(parse_exact(&value.to_string(), 2).unwrap(), value);
            }
        }
    }
}
