//! What a request does to a record's fields, and the request that puts them back.

use countersign_domain::bindings::is_within;
use countersign_types::FieldDiff;
use countersign_types::json::{parse_exact, pointer_to};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::client::REDACTED;
use super::route::{Effect, Route};

/// Undo tells a missing field from a null one by these words in stored actions, so they must never change.
const NOT_SHOWN: &str = "not in the API's answer";
const BESIDE: &str = "not part of the record that was read";
const SERVERS_DEFAULT: &str = "the server's default";
/// Stands for all the fields, where the body or the record is no object.
const WHOLE: &str = "(whole)";

impl Route {
    /// Where the fields are in the input. An API that wraps its answers, as in `data`, often wraps its bodies alike.
    fn fields_pointer(&self, input: &Value) -> String {
        let wrapped = format!("/body{}", self.lookup.as_ref().map_or("/data", |lookup| &lookup.spec.at));
        if input.pointer(&wrapped).is_some_and(Value::is_object) { wrapped } else { "/body".into() }
    }

    /// What the body has outside its wrapper, by pointer. JSON:API's `type` and `id` only name the record.
    fn beside_fields<'a>(&self, input: &'a Value) -> Vec<(String, &'a Value)> {
        let pointer = self.fields_pointer(input);
        let parents = pointer.match_indices('/').skip(1).map(|(end, _)| &pointer[..end]);
        let others = parents.filter_map(|parent| Some((parent, input.pointer(parent)?.as_object()?))).flat_map(
            |(parent, fields)| {
                let fields = fields
                    .iter()
                    .filter(move |(name, _)| parent == "/body" || !["id", "type"].contains(&name.as_str()));
                fields.map(move |(name, value)| (pointer_to(parent, name), value))
            },
        );
        others.filter(|(at, _)| !is_within(&pointer, at)).collect()
    }

    pub fn fields<'a>(&self, input: &'a Value) -> &'a Value {
        input.pointer(&self.fields_pointer(input)).unwrap_or(&Value::Null)
    }

    fn fields_schema<'a>(&self, of_input: &'a Value, input: &Value) -> &'a Value {
        of_input.pointer(&self.fields_pointer(input).replace('/', "/properties/")).unwrap_or(&Value::Null)
    }

    /// Whether the diff has everything that the request says, so that an empty one means no change.
    pub fn diff_covers(&self, input: &Value) -> bool {
        input.get("body").is_some() && input["query"].as_object().is_none_or(Map::is_empty)
    }

    /// `record` is none if there is nothing yet.
    pub fn diff(&self, record: Option<&Value>, input: &Value, bound_pointers: &[String]) -> Vec<FieldDiff> {
        let shown = fields_of(record.unwrap_or(&Value::Null)).filter(|(name, _)| !self.ignores(name));
        match self.effect {
            Effect::Delete => shown.map(|(name, value)| FieldDiff::new(name, value.clone(), Value::Null)).collect(),
            Effect::Unknown => shown.map(|(name, value)| FieldDiff::new(name, value.clone(), value.clone())).collect(),
            Effect::Create | Effect::Patch | Effect::Replace => {
                let beside = self.beside_fields(input).into_iter().map(|(at, value)| FieldDiff {
                    before_display: record.map(|_| BESIDE.into()),
                    bound_at: if_bound(&at, bound_pointers),
                    ..FieldDiff::new(at.strip_prefix("/body/").unwrap_or(&at), Value::Null, value.clone())
                });
                self.changes(record, input, bound_pointers).into_iter().chain(beside).collect()
            }
        }
    }

    /// What the body does to the record's own fields.
    fn changes(&self, record: Option<&Value>, input: &Value, bound_pointers: &[String]) -> Vec<FieldDiff> {
        let (pointer, now) = (self.fields_pointer(input), record.unwrap_or(&Value::Null));
        match input.pointer(&pointer) {
            None if self.operation.content_type.is_some() => self.cleared(now, input, &Map::new()),
            None => Vec::new(),
            Some(Value::Object(fields)) if now.is_object() || now.is_null() => {
                let merges = self.effect == Effect::Patch && self.operation.merges_objects();
                let changed = fields.iter().filter_map(|(name, value)| {
                    let (before, bound_at) = (now.get(name), if_bound(&pointer_to(&pointer, name), bound_pointers));
                    let after =
                        if merges && bound_at.is_none() { self.merged(&now[name], value) } else { value.clone() };
                    (bound_at.is_some() || before != Some(&after)).then(|| FieldDiff {
                        before_display: (before.is_none() && record.is_some()).then(|| NOT_SHOWN.into()),
                        bound_at,
                        ..FieldDiff::new(name, now[name].clone(), after)
                    })
                });
                changed.chain(self.cleared(now, input, fields)).collect()
            }
            Some(body) if self.effect == Effect::Replace && body == now => Vec::new(),
            Some(body) => {
                let before = if self.effect == Effect::Replace { now.clone() } else { Value::Null };
                let bound_at = if_bound(&pointer, bound_pointers);
                vec![FieldDiff { bound_at, ..FieldDiff::new(WHOLE, before, body.clone()) }]
            }
        }
    }

    pub fn ignores(&self, field: &str) -> bool {
        self.lookup.as_ref().is_some_and(|lookup| lookup.spec.ignore.iter().any(|name| name == field))
    }

    /// The fields that a PUT leaves out, less those that it can't set.
    fn cleared(&self, record: &Value, input: &Value, sent: &Map<String, Value>) -> Vec<FieldDiff> {
        let schema = self.fields_schema(&self.operation.schema, input);
        let is_open = schema["properties"].as_object().is_none_or(Map::is_empty)
            || schema.get("additionalProperties").is_some_and(|more| more != false);
        let is_key = |name: &str, value: &Value| {
            let mut arguments = input["path"].as_object().into_iter().flatten();
            arguments.any(|(own, given)| {
                (name == "id" || name == own) && super::encoding::text(given) == super::encoding::text(value)
            })
        };
        let left_out = record.as_object().into_iter().flatten().filter(|(name, value)| {
            let is_settable = is_open || schema["properties"].get(name).is_some();
            self.effect == Effect::Replace
                && !sent.contains_key(*name)
                && is_settable
                && !is_key(name, value)
                && !self.ignores(name)
        });
        let diffs = left_out.map(|(name, value)| {
            let default = &schema["properties"][name]["default"];
            let after_display = (!default.is_null()).then(|| SERVERS_DEFAULT.into());
            FieldDiff { after_display, ..FieldDiff::new(name, value.clone(), default.clone()) }
        });
        diffs.filter(|diff| diff.before != diff.after).collect()
    }

    /// RFC 7396. A form says null with an empty value.
    fn merged(&self, before: &Value, patch: &Value) -> Value {
        let is_empty = |value: &Value| value == "" || value.as_object().is_some_and(Map::is_empty);
        let clears = |value: &Value| value.is_null() || (self.operation.sends_form() && is_empty(value));
        let Some(changes) = patch.as_object().filter(|_| !clears(patch)) else {
            return if clears(patch) && before != patch { Value::Null } else { patch.clone() };
        };
        let mut after = before.as_object().cloned().unwrap_or_default();
        for (key, change) in changes {
            if clears(change) {
                after.shift_remove(key);
            } else {
                after.insert(key.clone(), self.merged(&before[key], change));
            }
        }
        after.into()
    }

    /// The patch that leads from `after` back to `before`.
    fn unmerged(&self, before: &Value, after: &Value) -> Value {
        match (before, after) {
            (Value::Object(old), Value::Object(new)) => {
                let keys = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key));
                keys.map(|key| (key, self.unmerged(&before[key], &after[key]))).collect()
            }
            (Value::Null, _) if self.operation.sends_form() => "".into(),
            _ => before.clone(),
        }
    }

    /// None if some value that the write replaces isn't known.
    pub fn inverse(&self, input: &Value, diffs: &[FieldDiff]) -> Option<Value> {
        let schemas = [&self.operation.schema].into_iter().chain(&self.input_schema);
        let (schemas, mut inverse) = (schemas.map(|schema| self.fields_schema(schema, input)), input.clone());
        let fields = inverse.pointer_mut(&self.fields_pointer(input))?.as_object_mut()?;
        for FieldDiff { field, before, after, before_display, .. } in diffs {
            let declared = schemas.clone().find_map(|schema| schema["properties"].get(field)).unwrap_or(&Value::Null);
            let was_absent = before_display.as_deref() == Some(NOT_SHOWN);
            if field == WHOLE || declared["writeOnly"] == true || is_altered(before, declared) {
                return None;
            }
            match self.effect {
                Effect::Replace if was_absent => _ = fields.shift_remove(field),
                // Like a password, it may have a value that the API never shows.
                Effect::Patch if was_absent && declared.is_null() => return None,
                Effect::Patch if self.operation.merges_objects() => {
                    _ = fields.insert(field.clone(), self.unmerged(before, after))
                }
                Effect::Patch | Effect::Replace => _ = fields.insert(field.clone(), before.clone()),
                Effect::Create | Effect::Delete | Effect::Unknown => return None,
            }
        }
        (!diffs.is_empty() && self.beside_fields(input).is_empty()).then_some(inverse)
    }
}

/// The pointer, if an earlier call's result will fill some of the value there.
fn if_bound(pointer: &str, bound_pointers: &[String]) -> Option<String> {
    bound_pointers.iter().any(|bound| is_within(bound, pointer)).then(|| pointer.to_owned())
}

/// Whether the API may have sent something else: a credential is hidden, and a very long number is kept as text.
fn is_altered(value: &Value, schema: &Value) -> bool {
    match value {
        Value::String(text) => {
            let is_number = text.parse::<f64>().is_ok() && serde_json::from_str::<&RawValue>(text).is_ok();
            text.contains(REDACTED) || (is_number && schema["type"] != "string" && parse_exact(text, 1).is_err())
        }
        Value::Array(items) => items.iter().any(|item| is_altered(item, &schema["items"])),
        Value::Object(fields) => fields.iter().any(|(name, field)| is_altered(field, &schema["properties"][name])),
        _ => false,
    }
}

fn fields_of(record: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let fields = record.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
    fields.chain((!record.is_object() && !record.is_null()).then_some((WHOLE, record)))
}

#[cfg(test)]
mod tests {
    use countersign_domain::config::{Endpoint, HttpApi, HttpPreview, HttpTool};
    use countersign_types::Tier;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use reqwest::Method;
    use serde_json::json;

    use super::*;

    fn route(method: Method, content_type: &str) -> Route {
        let spec = HttpTool {
            preview: Some(HttpPreview::default()),
            content_type: Some(content_type.into()),
            ..HttpTool::new(Endpoint::Path(method, "/things/{id}".into()))
        };
        Route::new("tool", Tier::Write, &spec, &HttpApi::default(), None).unwrap()
    }

    #[test]
    fn a_put_clears_what_it_leaves_out_but_the_key_and_a_patch_does_not() {
        let (record, input) = (json!({"id": 7, "a": 1, "b": 2}), json!({"path": {"id": "7"}, "body": {"a": 3}}));
        let diff = |method| route(method, "application/json").diff(Some(&record), &input, &[]);
        assert_eq!(diff(Method::PATCH), [FieldDiff::new("a", 1, 3)]);
        assert_eq!(diff(Method::PUT), [FieldDiff::new("a", 1, 3), FieldDiff::new("b", 2, Value::Null)]);
    }

    fn nested(leaf: impl Strategy<Value = Value> + 'static) -> impl Strategy<Value = Value> {
        let object = |inner| prop::collection::btree_map("[ab]", inner, 0..3).prop_map(|all| json!(all));
        leaf.prop_recursive(3, 12, 2, object)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_inverse_of_a_merge_patch_gives_the_record_back(
            before in nested((0..3).prop_map(Value::from)),
            change in nested(prop::option::of(0..3).prop_map(Value::from)),
        ) {
            let (route, record) = (route(Method::PATCH, "application/merge-patch+json"), json!({"field": before}));
            let input = json!({"body": {"field": change}});
            let after = route.merged(&record, &input["body"]);
            let inverse = route.inverse(&input, &route.diff(Some(&record), &input, &[]));
            prop_assert_eq!(inverse.map_or(after.clone(), |inverse| route.merged(&after, &inverse["body"])), record);
        }
    }
}
