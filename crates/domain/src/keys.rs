//! The hashes that recognise a repeat.

use countersign_types::{Binding, WriteGate};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::action::StoredAction;
use crate::caller::Requester;

/// SHA-256 of a value's JSON with sorted keys. JSON's quoting makes the encoding unambiguous.
pub fn digest(mut value: Value) -> String {
    value.sort_all_objects();
    hex::encode(Sha256::digest(value.to_string()))
}

fn scoped(requester: &Requester, conversation_id: Option<&str>, rest: Value) -> String {
    let Requester { tenant_id, organization_id, user_id, agent_id } = requester;
    digest(json!([tenant_id, organization_id, user_id, agent_id, conversation_id, rest]))
}

pub fn action_key(requester: &Requester, conversation_id: Option<&str>, tool: &str, input: &Value) -> String {
    scoped(requester, conversation_id, json!(["action", tool, input]))
}

pub fn call_key(requester: &Requester, conversation_id: Option<&str>, call_id: &str) -> String {
    scoped(requester, conversation_id, json!(["call", call_id]))
}

/// Stands in for a call's key, so that of two people who stage an ended action again at once, one loses.
pub fn restaging_key(ended: &StoredAction) -> String {
    digest(json!(["restaging", ended.id(), ended.descendants.iter().map(|later| later.id.0).max()]))
}

pub struct KeyedCall<'a> {
    pub call_id: Option<&'a str>,
    pub tool: &'a str,
    pub input: &'a Value,
    pub bindings: &'a [Binding],
}

/// A key for each call that depends on the whole batch, so that a batch only collapses onto the same batch.
///
/// Call ids are left out, since a model that retries makes up new ones.
pub fn batch_keys(
    requester: &Requester,
    conversation_id: Option<&str>,
    gate: WriteGate,
    calls: &[KeyedCall<'_>],
) -> Vec<String> {
    let position_of = |call_id: &str| calls.iter().position(|call| call.call_id == Some(call_id));
    let link = |binding: &Binding| json!([binding.pointer, position_of(&binding.from_call_id), binding.result_pointer]);
    let content: Value = calls
        .iter()
        .map(|call| json!([call.tool, call.input, call.bindings.iter().map(link).collect::<Value>()]))
        .collect();
    let whole = scoped(requester, conversation_id, json!(["batch", gate, content]));
    (0..calls.len()).map(|position| digest(json!([whole, position]))).collect()
}

#[cfg(test)]
mod tests {
    use countersign_types::json::parse_exact;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn requester(tenant: &str, user: &str) -> Requester {
        Requester { tenant_id: tenant.into(), organization_id: None, user_id: user.into(), agent_id: "a".into() }
    }

    fn key(input: &str) -> String {
        action_key(&requester("t", "u"), None, "tool", &parse_exact(input, 8).unwrap())
    }

    #[test]
    fn spelling_makes_no_difference() {
        assert_eq!(key(r#"{"a": 1.0, "b": {"y": 2, "x": "\u00e9"}}"#), key(r#"{"b":{"x":"é","y":2e0},"a":1}"#));
    }

    /// Keys are stored, so their encoding is part of the stored format.
    #[test]
    fn the_encoding_is_fixed() {
        let text = r#"["t",null,"u","a",null,["action","tool",{"a":1}]]"#;
        assert_eq!(key(r#"{"a":1}"#), hex::encode(Sha256::digest(text)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn neighbouring_integers_differ(n in 0..u64::MAX) {
            prop_assert_ne!(key(&format!("[{n}]")), key(&format!("[{}]", n + 1)));
        }

        #[test]
        fn moving_text_between_fields_changes_the_key(left in r#"[a",\\]{0,4}"#, moved in r#"[a",\\]{1,4}"#) {
            let one = call_key(&requester(&format!("{left}{moved}"), ""), None, "c");
            prop_assert_ne!(one, call_key(&requester(&left, &moved), None, "c"));
        }
    }
}
