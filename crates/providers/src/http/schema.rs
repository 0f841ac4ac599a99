//! An OpenAPI schema as a JSON Schema that stands alone: references put in, `allOf` merged, `nullable` a type.
//!
//! Where it can't be exact it allows more, since the API has the last word.

use countersign_domain::schema::InputSchema;
use serde_json::{Map, Value, json};

use super::document::Document;

type Schema = Map<String, Value>;

/// Real documents join everything to everything, so references are followed less far until the schema is this small.
const MAX_NODES: usize = 2000;
const REFERENCE_DEPTHS: [usize; 5] = [12, 6, 4, 2, 1];
const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
const COUNTS: [&str; 6] = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];

impl Document {
    /// For a request, so without the properties that only answers have.
    pub fn input_schema(&self, declared: &Value) -> Result<Value, String> {
        let text = declared.to_string();
        if let Some(known) = self.converted.borrow().get(&text) {
            return Ok(known.clone());
        }
        let mut schema = Value::Null;
        for depth in REFERENCE_DEPTHS {
            let room = if depth == 1 { usize::MAX } else { MAX_NODES };
            let mut inliner = Inliner { document: self, depth, room, within: Vec::new() };
            schema = inliner.convert(declared)?.into();
            if inliner.room > 0 {
                break;
            }
        }
        drop_read_only(&mut schema);
        self.converted.borrow_mut().insert(text, schema.clone());
        Ok(schema)
    }

    /// Just deep enough to see an answer's own fields and their types.
    pub fn outline(&self, declared: &Value) -> Value {
        Inliner { document: self, depth: 2, room: MAX_NODES, within: Vec::new() }
            .convert(declared)
            .unwrap_or_default()
            .into()
    }
}

struct Inliner<'a> {
    document: &'a Document,
    depth: usize,
    room: usize,
    /// The references that are being put in.
    within: Vec<&'a str>,
}

impl<'a> Inliner<'a> {
    fn convert(&mut self, declared: &'a Value) -> Result<Schema, String> {
        let mut schema = Schema::new();
        let Some((keywords, room)) = declared.as_object().zip(self.room.checked_sub(1)) else { return Ok(schema) };
        self.room = room;
        for (keyword, value) in keywords {
            let converted = match (keyword.as_str(), value) {
                ("properties", Value::Object(named)) => {
                    let own = named.iter().map(|(name, one)| Ok((name.clone(), self.convert(one)?.into())));
                    Some(own.collect::<Result<Schema, String>>()?.into())
                }
                ("items" | "additionalProperties", Value::Object(_)) => Some(self.convert(value)?.into()),
                ("prefixItems" | "anyOf" | "oneOf", Value::Array(all)) if !all.is_empty() => {
                    Some(all.iter().map(|one| self.convert(one)).collect::<Result<Value, _>>()?)
                }
                // It would refuse the properties that those patterns allow.
                ("additionalProperties", _) if keywords.contains_key("patternProperties") => None,
                (keyword, value) => plain(keyword, value),
            };
            // Choices often overlap, and more so once references are cut short.
            let keyword = if keyword == "oneOf" { "anyOf" } else { keyword };
            schema.extend(converted.map(|value| (keyword.into(), value)));
        }
        for (bound, exclusive) in [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")] {
            if declared[exclusive] == true
                && let Some(limit) = schema.shift_remove(bound)
            {
                schema.insert(exclusive.into(), limit);
            }
        }
        if let Some(reference) = declared["$ref"].as_str() {
            merge(&mut schema, self.follow(reference)?);
        }
        for part in declared["allOf"].as_array().into_iter().flatten() {
            merge(&mut schema, self.convert(part)?);
        }
        if declared["nullable"] == true {
            allow_null(&mut schema);
        }
        Ok(schema)
    }

    fn follow(&mut self, reference: &'a str) -> Result<Schema, String> {
        let target = self.document.target(reference)?;
        if self.within.len() >= self.depth || self.within.contains(&reference) {
            let name = reference.rsplit('/').next().unwrap_or_default();
            let mut outline = Schema::from_iter([("description".into(), format!("The API's {name}.").into())]);
            outline.extend(plain("type", &target["type"]).map(|types| ("type".into(), types)));
            outline.extend(plain("readOnly", &target["readOnly"]).map(|flag| ("readOnly".into(), flag)));
            if target["nullable"] == true {
                allow_null(&mut outline);
            }
            return Ok(outline);
        }
        self.within.push(reference);
        let schema = self.convert(target);
        self.within.pop();
        schema
    }
}

/// A keyword without schemas inside, if it matters to a caller and is well-formed.
fn plain(keyword: &str, value: &Value) -> Option<Value> {
    let is_type = |name: &Value| TYPES.iter().any(|known| name == known);
    let is_kept = match (keyword, value) {
        ("required", Value::Array(names)) => return Some(distinct(names.iter().filter(|name| name.is_string()))),
        ("type", Value::Array(names)) if !names.is_empty() && names.iter().all(is_type) => {
            return Some(distinct(names));
        }
        ("type", name) => is_type(name),
        ("enum", Value::Array(choices)) => !choices.is_empty(),
        ("pattern", Value::String(_)) => InputSchema::compile(json!({"pattern": value})).is_ok(),
        ("default" | "const", _)
        | ("description" | "format", Value::String(_))
        | ("minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum", Value::Number(_))
        | ("additionalProperties" | "uniqueItems", Value::Bool(_))
        | ("readOnly" | "writeOnly", Value::Bool(true)) => true,
        _ => COUNTS.contains(&keyword) && value.is_u64(),
    };
    is_kept.then(|| value.clone())
}

fn distinct<'a>(values: impl IntoIterator<Item = &'a Value>) -> Value {
    let mut seen = std::collections::HashSet::new();
    values.into_iter().filter(|value| seen.insert(*value)).cloned().collect()
}

/// Where the two differ, `schema` stands.
fn merge(schema: &mut Schema, other: Schema) {
    for (keyword, value) in other {
        match (keyword.as_str(), schema.get_mut(&keyword), value) {
            (_, None, value) => _ = schema.insert(keyword, value),
            ("required", Some(own), Value::Array(more)) => {
                *own = distinct(own.as_array().into_iter().flatten().chain(&more))
            }
            ("items", Some(Value::Object(own)), Value::Object(more)) => merge(own, more),
            ("properties", Some(Value::Object(own)), Value::Object(more)) => {
                for (name, property) in more {
                    match (own.get_mut(&name), property) {
                        (Some(Value::Object(own)), Value::Object(more)) => merge(own, more),
                        (_, property) => _ = own.insert(name, property),
                    }
                }
            }
            _ => {}
        }
    }
}

fn allow_null(schema: &mut Schema) {
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({"type": "null"}))] {
        if let Some(choices) = schema.get_mut(keyword) {
            *choices =
                distinct(choices.as_array().map_or(std::slice::from_ref(choices), Vec::as_slice).iter().chain([&null]));
        }
    }
}

/// Last, since one part of an `allOf` may require what another marks.
fn drop_read_only(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    let mut dropped = Vec::new();
    for (keyword, value) in schema.iter_mut() {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(named)) => {
                dropped.extend(named.iter().filter(|(_, one)| one["readOnly"] == true).map(|(name, _)| json!(name)));
                named.retain(|_, one| one["readOnly"] != true);
                named.values_mut().for_each(drop_read_only);
            }
            ("anyOf" | "prefixItems", Value::Array(all)) => all.iter_mut().for_each(drop_read_only),
            ("items" | "additionalProperties", one) => drop_read_only(one),
            _ => {}
        }
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| !dropped.contains(name));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn converted(schemas: Value) -> Result<Value, String> {
        let document = Document::new(json!({"openapi": "3.0.3", "paths": {}, "components": {"schemas": schemas}}))?;
        document.input_schema(&json!({"$ref": "#/components/schemas/A"}))
    }

    #[test]
    fn parts_are_merged_a_cycle_is_cut_and_what_only_answers_have_is_dropped() {
        let schema = converted(json!({
            "A": {"allOf": [{"$ref": "#/components/schemas/B"}, {"required": ["id", "size"], "properties": {
                "size": {"type": "number", "minimum": 0, "exclusiveMinimum": true, "required": true},
                "parent": {"nullable": true, "allOf": [{"$ref": "#/components/schemas/A"}]},
            }}], "type": "object"},
            "B": {"additionalProperties": false, "properties": {
                "id": {"readOnly": true},
                "kind": {"type": "string", "enum": ["a"], "nullable": true, "pattern": "("},
            }},
        }));
        let expected = json!({"type": "object", "additionalProperties": false, "required": ["size"], "properties": {
            "kind": {"type": ["string", "null"], "enum": ["a", null]},
            "size": {"type": "number", "exclusiveMinimum": 0},
            "parent": {"type": ["object", "null"], "description": "The API's A."},
        }});
        assert_eq!(schema.unwrap(), expected);
        assert!(converted(json!({"A": {"$ref": "other.yaml#/A"}})).unwrap_err().contains("other.yaml"));
    }

    #[test]
    fn schemas_that_all_refer_to_each_other_stay_small_and_keep_their_own_fields() {
        let names = || ('A'..='Z').map(String::from);
        let fields: Schema =
            names().map(|name| (name.clone(), json!({"$ref": format!("#/components/schemas/{name}")}))).collect();
        let schema = converted(names().map(|name| (name, json!({"properties": fields}))).collect()).unwrap();
        assert_eq!(schema["properties"]["Z"]["properties"].as_object().unwrap().len(), 26);
        assert!(schema.to_string().len() < 100_000);
    }
}
