//! Carries a call's arguments through rmcp as text. Parsed there, a long number would be rounded and a duplicate key dropped.

use std::borrow::Cow;

use countersign_types::json::{MAX_DEPTH, parse_exact};
use countersign_types::{Code, Result};
use rmcp::model::JsonObject;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

const TEXT: &str = "verbatim";

#[derive(Deserialize)]
struct Message<'a> {
    method: String,
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: &'a RawValue,
}

/// Puts the arguments of a `tools/call` into a string. Any other message stays as it is.
pub fn wrap(message: &[u8]) -> Cow<'_, [u8]> {
    let call = serde_json::from_slice::<Message<'_>>(message).ok().filter(|parsed| parsed.method == "tools/call");
    let Some(arguments) = call.map(|call| call.params.arguments.get()) else { return message.into() };
    let start = arguments.as_ptr().addr() - message.as_ptr().addr();
    [&message[..start], json!({TEXT: arguments}).to_string().as_bytes(), &message[start + arguments.len()..]]
        .concat()
        .into()
}

pub fn input(wrapped: Option<&JsonObject>) -> Result<JsonObject> {
    let Some(wrapped) = wrapped else { return Ok(JsonObject::new()) };
    let text = wrapped.get(TEXT).and_then(Value::as_str);
    let mut input =
        parse_exact(text.ok_or_else(|| Code::InvalidRequest.error("the request is not well-formed"))?, MAX_DEPTH)?;
    // Some clients pass on the model's arguments as the text that they came in.
    if let Some(text) = input.as_str().filter(|text| text.trim_start().starts_with('{')) {
        input = parse_exact(text, MAX_DEPTH)?;
    }
    match input {
        Value::Object(input) => Ok(input),
        Value::Null => Ok(JsonObject::new()),
        _ => Err(Code::InvalidInput.error("the arguments must be a JSON object")),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn call(arguments: &str) -> String {
        format!(r#"{{"params": {{"arguments": {arguments}, "name": "t"}}, "method": "tools/call"}}"#)
    }

    fn arrives_as(arguments: &str) -> Result<JsonObject> {
        let message: Value = serde_json::from_slice(&wrap(call(arguments).as_bytes())).unwrap();
        input(message["params"]["arguments"].as_object())
    }

    #[test]
    fn what_a_plain_parser_would_change_is_kept_or_refused() {
        assert_eq!(arrives_as(r#"{"id": 9007199254740993}"#).unwrap()["id"], 9_007_199_254_740_993_u64);
        assert_eq!(arrives_as(r#""{\"id\": 1}""#).unwrap()["id"], 1);
        assert_eq!(arrives_as(r#"{"verbatim": "{}"}"#).unwrap()["verbatim"], "{}");
        for arguments in [r#"{"a": 0.12345678901234567890}"#, r#"{"a": 1, "a": 2}"#, r#"{"a": "\ud800"}"#] {
            assert_eq!(arrives_as(arguments).unwrap_err().field.as_deref(), Some("/a"));
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_message_is_wrapped_whole_or_left_alone(arguments in r#"[\[\]{}":,\\ 0-9a-eé]{0,12}"#) {
            let message = call(&arguments);
            if let Cow::Owned(wrapped) = wrap(message.as_bytes()) {
                let parsed: Value = serde_json::from_slice(&wrapped).unwrap();
                prop_assert!(arguments.contains(parsed["params"]["arguments"][TEXT].as_str().unwrap()));
            }
        }
    }
}
