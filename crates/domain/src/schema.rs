//! A tool's JSON Schema: defaults, then validation.

use countersign_types::{Code, Result};
use jsonschema::Validator;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use crate::bindings::is_within;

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

    /// Fills in what `properties`, `items` and local `$ref`s give a default for.
    pub fn apply_defaults(&self, input: &mut Value) {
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

    /// Names the first field that doesn't fit. Places that a binding fills later are skipped.
    pub fn validate(&self, input: &Value, bound_pointers: &[String]) -> Result<()> {
        let is_bound = |path: &str| bound_pointers.iter().any(|bound| is_within(path, bound));
        let Some(error) = self.validator.iter_errors(input).find(|error| !is_bound(error.instance_path().as_str()))
        else {
            return Ok(());
        };
        let path = error.instance_path().as_str();
        Err(match error.kind() {
            ValidationErrorKind::AdditionalProperties { unexpected } if !unexpected.is_empty() => Code::InvalidInput
                .error("this tool has no such field")
                .at(&countersign_types::json::pointer_to(path, &unexpected[0])),
            // The value is masked because it may be long, and the caller has it anyway.
            _ => Code::InvalidInput.error(error.masked_with("the value")).at(path),
        })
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
    fn an_error_names_its_field_unless_that_is_bound() {
        let field = |input, bound: &[String]| schema().validate(&input, bound).err().and_then(|error| error.field);
        assert_eq!(field(json!({"lines": [{"count": null}]}), &[]).unwrap(), "/lines/0/count");
        assert_eq!(field(json!({"lines": [{"cuont": 1}]}), &[]).unwrap(), "/lines/0/cuont");
        assert_eq!(field(json!({"lines": [{"count": null}]}), &["/lines/0/count".into()]), None);
    }
}
