//! A tool's JSON Schema: defaults, then validation.

use std::collections::{HashMap, HashSet};

use countersign_types::{Code, Result};
use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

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

    /// Fills in the defaults, and validates. Models send null for what they mean to leave out, so where null can't
    /// be the value, and isn't part of a patch, it counts as that.
    pub fn normalize(&self, input: &mut Value, bound_pointers: &[String]) -> Result<()> {
        let mut misplaced = HashMap::<_, HashSet<_>>::new();
        // Listing every error is slow for an input that is wrong throughout.
        if has_null_field(input) {
            for pointer in self.errors(input, bound_pointers).flat_map(|error| misplaced_nulls(&error)) {
                if let Some((parent, key)) = pointer.rsplit_once('/') {
                    misplaced.entry(parent.to_owned()).or_default().insert(key.replace("~1", "/").replace("~0", "~"));
                }
            }
        }
        for (parent, keys) in misplaced {
            if !parent.split('/').any(|name| name == "patch")
                && let Some(Value::Object(object)) = input.pointer_mut(&parent)
            {
                object.retain(|key, _| !keys.contains(key));
            }
        }
        self.apply_defaults(input);
        self.validate(input, bound_pointers)
    }

    /// Fills in what `properties`, `items` and local `$ref`s give a default for.
    fn apply_defaults(&self, input: &mut Value) {
        // A default may hold an object whose schema has that same default again.
        const MAX_STEPS: usize = 32;
        self.fill(&self.source, input, MAX_STEPS);
    }

    fn fill(&self, schema: &Value, value: &mut Value, steps_left: usize) {
        let Some(steps_left) = steps_left.checked_sub(1) else { return };
        if let Some(target) = schema["$ref"].as_str().and_then(|path| self.source.pointer(path.strip_prefix('#')?)) {
            self.fill(target, value, steps_left);
        }
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill(&schema["items"], item, steps_left)),
            Value::Object(object) => {
                for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                    match (object.get_mut(name), property.get("default")) {
                        (Some(given), _) => self.fill(property, given, steps_left),
                        (None, Some(default)) => _ = object.insert(name.clone(), default.clone()),
                        (None, None) => {}
                    }
                }
            }
            _ => {}
        }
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

fn has_null_field(value: &Value) -> bool {
    match value {
        Value::Object(object) => object.values().any(|field| field.is_null() || has_null_field(field)),
        Value::Array(items) => items.iter().any(has_null_field),
        _ => false,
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
    fn defaults_reach_nested_values() {
        let mut input = json!({"lines": [{}, {"count": 3}]});
        schema().apply_defaults(&mut input);
        assert_eq!(input, json!({"lines": [{"count": 1}, {"count": 3}], "currency": "EUR"}));
    }

    #[test]
    fn null_means_left_out_only_where_it_cannot_be_the_value() {
        let mut input = json!({"currency": null, "lines": [{"count": null}]});
        schema().normalize(&mut input, &[]).unwrap();
        assert_eq!(input, json!({"currency": null, "lines": [{"count": 1}]}));
    }

    #[test]
    fn an_error_names_its_field_unless_that_is_bound() {
        let field = |input, bound: &[String]| schema().validate(&input, bound).err().and_then(|error| error.field);
        assert_eq!(field(json!({"lines": [{"count": null}]}), &[]).unwrap(), "/lines/0/count");
        assert_eq!(field(json!({"lines": [{"cuont": 1}]}), &[]).unwrap(), "/lines/0/cuont");
        assert_eq!(field(json!({"lines": [{"count": null}]}), &["/lines/0/count".into()]), None);
    }
}
