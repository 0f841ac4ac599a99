//! A tool's schema as model APIs accept it. Calls are still checked against the original.
//!
//! OpenAI's refuses an array without `items`. Gemini's also refuses a list of types, an enum of anything but strings,
//! and a keyword that it doesn't know or that belongs to another type.

use serde_json::{Map, Value, json};

type Schema = Map<String, Value>;

const OF_TYPES: [(&[&str], &[&str]); 4] = [
    (&["string"], &["pattern", "format", "minLength", "maxLength"]),
    (&["integer", "number"], &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
    (&["array"], &["items", "prefixItems", "minItems", "maxItems", "uniqueItems"]),
    (&["object"], &["properties", "required", "additionalProperties", "minProperties", "maxProperties"]),
];

pub fn portable(mut schema: Value) -> Value {
    convert(&mut schema);
    schema
}

fn convert(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    for (keyword, value) in schema.iter_mut() {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => named.values_mut().for_each(convert),
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(all)) => all.iter_mut().for_each(convert),
            ("items" | "additionalProperties", one) => convert(one),
            _ => {}
        }
    }
    if let Some(example) = schema.shift_remove("examples").and_then(|all| all.get(0).cloned()) {
        add_words(schema, &format!("For example: {example}"));
    }
    if schema
        .get("enum")
        .and_then(Value::as_array)
        .is_some_and(|all| all.iter().any(|one| !one.is_string() && !one.is_null()))
    {
        let choices = schema.shift_remove("enum").unwrap_or_default();
        add_words(schema, &format!("One of {choices}"));
    }
    match schema.get("type").cloned() {
        Some(Value::Array(types)) if !schema.contains_key("anyOf") => split_by_type(schema, &types),
        _ => give_items(schema),
    }
}

fn add_words(schema: &mut Schema, sentence: &str) {
    let before =
        schema.get("description").and_then(Value::as_str).map(|text| format!("{}. ", text.trim_end_matches('.')));
    schema.insert("description".into(), format!("{}{sentence}", before.unwrap_or_default()).into());
}

fn give_items(schema: &mut Schema) {
    if schema.get("type").is_some_and(|name| name == "array") {
        schema.entry("items").or_insert_with(|| json!({"description": "any value"}));
    }
}

fn split_by_type(schema: &mut Schema, types: &[Value]) {
    let branches: Vec<_> = types.iter().filter_map(|name| branch(schema, name.as_str()?)).map(Value::Object).collect();
    let has_moved =
        |keyword: &str| ["type", "enum"].contains(&keyword) || OF_TYPES.iter().any(|(_, own)| own.contains(&keyword));
    schema.retain(|keyword, _| !has_moved(keyword));
    schema.insert("anyOf".into(), branches.into());
}

/// None if the schema's enum has no value of this type.
fn branch(schema: &Schema, name: &str) -> Option<Schema> {
    let keywords = OF_TYPES.iter().filter(|(types, _)| types.contains(&name)).flat_map(|(_, keywords)| *keywords);
    let own = keywords.filter_map(|&keyword| Some((keyword.to_owned(), schema.get(keyword)?.clone())));
    let mut branch: Schema = [("type".to_owned(), name.into())].into_iter().chain(own).collect();
    if let Some(choices) = schema.get("enum").and_then(Value::as_array) {
        let own: Vec<_> = choices
            .iter()
            .filter(|choice| (name == "string" && choice.is_string()) || (name == "null" && choice.is_null()))
            .cloned()
            .collect();
        own.first()?;
        branch.extend((name != "null").then(|| ("enum".into(), own.into())));
    }
    give_items(&mut branch);
    Some(branch)
}
