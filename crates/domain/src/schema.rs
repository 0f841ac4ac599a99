//! A tool's JSON Schema: what models get wrong is mended, then come defaults, then validation.

mod defaults;

use std::collections::{HashMap, HashSet};

use countersign_types::json::parse_exact;
use countersign_types::{Code, Result};
use jsonschema::error::{TypeKind, ValidationErrorKind};
use jsonschema::{JsonType, ValidationError, Validator};
use serde_json::Value;
use serde_json::value::RawValue;

#[derive(Debug)]
pub struct InputSchema {
    source: Value,
    validator: Validator,
}

impl InputSchema {
    /// Never fetches a `$ref`.
    pub fn compile(source: Value) -> Result<Self, String> {
        if !source.is_object() {
            return Err("it is not a JSON object".into());
        }
        let validator = jsonschema::options().offline().build(&source).map_err(|error| error.to_string())?;
        Ok(Self { source, validator })
    }

    pub fn source(&self) -> &Value {
        &self.source
    }

    /// Mends two habits of models and their clients, where the schema leaves no doubt.
    ///
    /// They send an object or an array as its JSON text. And they send null for what they mean to leave out, which
    /// counts as that where null can't be the value, unless it is inside the key `patch`.
    pub fn mend(&self, input: &mut Value, bound_pointers: &[String], patch: &str, max_depth: usize) -> Result<()> {
        // Listing every error is slow for an input that is wrong throughout.
        if has_any(input, looks_like_json) {
            let places: Vec<_> = self.errors(input, bound_pointers).filter_map(|error| spelt_out(&error)).collect();
            for pointer in places {
                if let Some(place) = input.pointer_mut(&pointer)
                    && let Some(text) = place.as_str()
                {
                    let depth = max_depth.saturating_sub(pointer.matches('/').count());
                    *place = parse_exact(text, depth).map_err(|error| error.at(&pointer))?;
                }
            }
        }
        let mut misplaced = HashMap::<_, HashSet<_>>::new();
        if has_any(input, Value::is_null) {
            for pointer in self.errors(input, bound_pointers).flat_map(|error| misplaced_nulls(&error)) {
                if let Some((parent, key)) = pointer.rsplit_once('/') {
                    misplaced.entry(parent.to_owned()).or_default().insert(key.replace("~1", "/").replace("~0", "~"));
                }
            }
        }
        for (parent, keys) in misplaced {
            if !parent.split('/').any(|name| name == patch)
                && let Some(Value::Object(object)) = input.pointer_mut(&parent)
            {
                object.retain(|key, _| !keys.contains(key));
            }
        }
        Ok(())
    }

    /// Places that a binding fills later are skipped.
    fn errors<'a>(
        &'a self,
        input: &'a Value,
        bound_pointers: &'a [String],
    ) -> impl Iterator<Item = ValidationError<'a>> {
        let bound: HashSet<_> = bound_pointers.iter().map(String::as_str).collect();
        let is_bound = move |path: &str| {
            path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]).any(|place| bound.contains(place))
        };
        self.validator.iter_errors(input).filter(move |error| !is_bound(error.instance_path().as_str()))
    }

    /// Names the first field that doesn't fit.
    pub fn validate(&self, input: &Value, bound_pointers: &[String]) -> Result<()> {
        let first = match bound_pointers {
            [] => self.validator.validate(input).err(),
            _ => self.errors(input, bound_pointers).next(),
        };
        let Some(error) = first else { return Ok(()) };
        let owner = error.schema_path().as_str().rsplit_once('/').and_then(|(owner, _)| self.source.pointer(owner));
        let example = owner.and_then(|schema| schema["examples"].get(0));
        let path = error.instance_path().as_str();
        Err(match error.kind() {
            ValidationErrorKind::AdditionalProperties { unexpected } if !unexpected.is_empty() => Code::InvalidInput
                .error("this tool has no such field")
                .at(&countersign_types::json::pointer_to(path, &unexpected[0])),
            ValidationErrorKind::Pattern { .. } | ValidationErrorKind::Type { .. }
                if let Some(example) = example.filter(|_| !error.instance().is_null()) =>
            {
                Code::InvalidInput.error(format_args!("the value must look like {example}")).at(path)
            }
            // The value is masked because it may be long, and the caller has it anyway.
            _ => Code::InvalidInput.error(error.masked_with("the value")).at(path),
        })
    }
}

fn has_any(value: &Value, is_such: fn(&Value) -> bool) -> bool {
    match value {
        Value::Object(object) => object.values().any(|field| has_any(field, is_such)),
        Value::Array(items) => items.iter().any(|item| has_any(item, is_such)),
        leaf => is_such(leaf),
    }
}

fn looks_like_json(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.trim_start().starts_with(['{', '[']))
}

/// Where an error is about text that stands for the object or array that belongs there.
fn spelt_out(error: &ValidationError<'_>) -> Option<String> {
    let text = error.instance().as_str().filter(|text| serde_json::from_str::<&RawValue>(text).is_ok())?;
    let kind = match text.trim_start().chars().next()? {
        '{' => JsonType::Object,
        '[' => JsonType::Array,
        _ => return None,
    };
    wanted_types(error)?.contains(&kind).then(|| error.instance_path().to_string())
}

/// None unless its type alone is at fault, under each choice of schemas.
fn wanted_types(error: &ValidationError<'_>) -> Option<Vec<JsonType>> {
    match error.kind() {
        ValidationErrorKind::Type { kind: TypeKind::Single(one) } => Some(vec![*one]),
        ValidationErrorKind::Type { kind: TypeKind::Multiple(several) } => Some(several.iter().collect()),
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            let of_choices = context.iter().map(|errors| errors.iter().find_map(wanted_types));
            Some(of_choices.collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}

/// Also inside a choice of schemas, if one of them fits but for those nulls.
fn misplaced_nulls(error: &ValidationError<'_>) -> Vec<String> {
    match error.kind() {
        _ if error.instance().is_null() => vec![error.instance_path().to_string()],
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            let mut choices = context.iter().map(|errors| errors.iter().map(misplaced_nulls).collect::<Vec<_>>());
            choices.find(|nulls| nulls.iter().all(|own| !own.is_empty())).unwrap_or_default().concat()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn schema() -> InputSchema {
        InputSchema::compile(json!({
            "properties": {"currency": {"default": "EUR"}, "lines": {"items": {"$ref": "#/$defs/line"}}},
            "$defs": {"line": {"properties": {"count": {"type": "integer", "default": 1}}, "additionalProperties": false}},
        }))
        .unwrap()
    }

    #[test]
    fn null_means_left_out_only_where_it_cannot_be_the_value() {
        let mut input = json!({"currency": null, "lines": [{"count": null}]});
        schema().mend(&mut input, &[], "patch", 8).unwrap();
        assert_eq!(input, json!({"currency": null, "lines": [{}]}));
    }

    #[test]
    fn text_becomes_an_object_only_where_text_cannot_be_meant() {
        let mended = |property: Value, text: &str| {
            let mut input = json!({"a": text});
            let schema = InputSchema::compile(json!({"properties": {"a": property}})).unwrap();
            schema.mend(&mut input, &[], "patch", 8).map(|()| input["a"].take())
        };
        let (text, object) = (r#" {"n": 9007199254740993}"#, json!({"n": 9_007_199_254_740_993_u64}));
        assert_eq!(mended(json!({"type": "object"}), text).unwrap(), object);
        assert_eq!(mended(json!({"anyOf": [{"type": "object"}, {"type": "null"}]}), text).unwrap(), object);
        let short_text = json!({"anyOf": [{"type": "object"}, {"type": "string", "maxLength": 2}]});
        for doubtful in [json!({}), json!({"type": ["object", "string"]}), json!({"type": "array"}), short_text] {
            assert_eq!(mended(doubtful, text).unwrap(), text);
        }
        assert_eq!(mended(json!({"type": "object"}), r#"{"n": 1, "n": 2}"#).unwrap_err().field.unwrap(), "/a");
    }

    #[test]
    fn an_error_names_its_field_unless_that_is_bound() {
        let field = |input, bound: &[String]| schema().validate(&input, bound).err().and_then(|error| error.field);
        assert_eq!(field(json!({"lines": [{"count": null}]}), &[]).unwrap(), "/lines/0/count");
        assert_eq!(field(json!({"lines": [{"cuont": 1}]}), &[]).unwrap(), "/lines/0/cuont");
        assert_eq!(field(json!({"lines": [{"count": null}]}), &["/lines/0/count".into()]), None);
    }
}
