//! The defaults that `properties`, `items`, `allOf` and local `$ref`s give.

use countersign_types::json::pointer_to;
use serde_json::{Map, Value};

use super::InputSchema;

/// References may go round in a circle.
const MAX_PARTS: usize = 32;

impl InputSchema {
    /// Fills them in, also inside a default.
    pub fn apply_defaults(&self, input: &mut Value) {
        self.fill(&self.source, input, "", &mut Vec::new(), &mut |_, _| {});
    }

    /// What [`InputSchema::apply_defaults`] would add, by pointer.
    pub fn missing_defaults(&self, input: &Value) -> Map<String, Value> {
        let mut missing = Map::new();
        self.fill(&self.source, &mut input.clone(), "", &mut Vec::new(), &mut |pointer, default| {
            missing.insert(pointer, default.clone());
        });
        missing
    }

    /// The schema, and those that hold wherever it does.
    fn parts<'a>(&'a self, schema: &'a Value) -> Vec<&'a Value> {
        let (mut parts, mut next) = (vec![schema], 0);
        while let Some(part) = parts.get(next).copied().filter(|_| next < MAX_PARTS) {
            parts.extend(part["$ref"].as_str().and_then(|path| self.source.pointer(path.strip_prefix('#')?)));
            parts.extend(part["allOf"].as_array().into_iter().flatten());
            next += 1;
        }
        parts
    }

    /// `within` has the defaults that `value` is part of, since one may hold an object that has that same default.
    fn fill<'a>(
        &'a self,
        schema: &'a Value,
        value: &mut Value,
        pointer: &str,
        within: &mut Vec<&'a Value>,
        added: &mut dyn FnMut(String, &Value),
    ) {
        if !value.is_object() && !value.is_array() {
            return;
        }
        for part in self.parts(schema) {
            if let Some((items, schema)) = value.as_array_mut().zip(part.get("items")) {
                for (index, item) in items.iter_mut().enumerate() {
                    self.fill(schema, item, &format!("{pointer}/{index}"), within, added);
                }
            }
            let Some((object, properties)) = value.as_object_mut().zip(part["properties"].as_object()) else {
                continue;
            };
            for (name, property) in properties {
                if let Some(given) = object.get_mut(name) {
                    if given.is_object() || given.is_array() {
                        self.fill(property, given, &pointer_to(pointer, name), within, added);
                    }
                } else if let Some(default) = default_of(property)
                    && !within.iter().any(|outer| std::ptr::eq(*outer, default))
                {
                    let mut filled = default.clone();
                    within.push(default);
                    self.fill(property, &mut filled, "", within, &mut |_, _| {});
                    within.pop();
                    added(pointer_to(pointer, name), &filled);
                    object.insert(name.clone(), filled);
                }
            }
        }
    }
}

/// Generators write `"default": null` beside a type that has no null, to say that there is none.
fn default_of(property: &Value) -> Option<&Value> {
    let types = &property["type"];
    let takes_null =
        types.is_null() || types == "null" || types.as_array().is_some_and(|all| all.contains(&"null".into()));
    property.get("default").filter(|default| takes_null || !default.is_null())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn defaults_reach_nested_values_and_other_defaults_but_not_themselves() {
        let schema = InputSchema::compile(json!({
            "properties": {
                "note": {"type": "string", "default": null},
                "lines": {"items": {"$ref": "#/$defs/line"}},
                "first": {"allOf": [{"$ref": "#/$defs/line"}], "default": {}},
            },
            "$defs": {"line": {"properties": {"count": {"default": 1}, "next": {"$ref": "#/$defs/line", "default": {}}}}},
        }))
        .unwrap();
        let (mut input, line) =
            (json!({"lines": [{"count": 3, "next": null}]}), json!({"count": 1, "next": {"count": 1}}));
        assert_eq!(Value::Object(schema.missing_defaults(&input)), json!({"/first": line}));
        schema.apply_defaults(&mut input);
        assert_eq!(input, json!({"lines": [{"count": 3, "next": null}], "first": line}));
    }
}
