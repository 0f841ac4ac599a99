//! JSON as a query, or as a form.

use std::collections::BTreeMap;

use countersign_types::json::pointer_to;
use countersign_types::{Code, Result};
use serde_json::{Map, Value};

/// How an array or an object is spelt.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Style {
    /// `tags=a&tags=b`, and brackets for anything deeper.
    #[default]
    Repeated,
    /// The same, but an object's fields stand as parameters of their own.
    Spread,
    /// `tags=a,b`
    Joined(&'static str),
    /// `tags[0]=a&metadata[plan]=b`
    Brackets,
    Json,
}

impl Style {
    /// Of a parameter, or of a form's encoding.
    pub fn of(declared: &Value) -> Self {
        let is_json = declared["content"].is_object() || declared["contentType"] == "application/json";
        match (declared["style"].as_str(), declared["explode"].as_bool()) {
            _ if is_json => Self::Json,
            (Some("deepObject"), _) => Self::Brackets,
            (Some("spaceDelimited"), None | Some(false)) => Self::Joined(" "),
            (Some("pipeDelimited"), None | Some(false)) => Self::Joined("|"),
            (_, Some(false)) => Self::Joined(","),
            _ => Self::Spread,
        }
    }
}

#[derive(Debug, Default)]
pub struct Styles {
    pub named: BTreeMap<String, Style>,
    pub other: Style,
}

type Pairs = Vec<(String, String)>;

/// Rails, Laravel and Express take the method from such a field, which would turn a POST into a DELETE.
pub fn refuse_override(name: &str, parent: &str) -> Result<()> {
    // PHP reads a dot or a space in a name as an underscore.
    if name.trim_start().replace(['.', ' '], "_").eq_ignore_ascii_case("_method") {
        return Err(Code::InvalidInput.error("this would change the request's method").at(&pointer_to(parent, name)));
    }
    Ok(())
}

impl Styles {
    /// `pointer` is where the fields are in the input. Null is sent as nothing, which is how forms clear a field.
    pub fn encode<'a>(
        &self,
        fields: impl IntoIterator<Item = (&'a String, &'a Value)>,
        pointer: &str,
    ) -> Result<String> {
        let mut pairs = Pairs::new();
        for (name, value) in fields {
            let at = pointer_to(pointer, name);
            let flat_items = value.as_array().filter(|items| !items.is_empty() && items.iter().all(is_flat));
            match (self.named.get(name).unwrap_or(&self.other), flat_items, value) {
                (Style::Json, ..) => pairs.push((name.clone(), value.to_string())),
                (Style::Joined(comma), Some(items), _) => {
                    pairs.push((name.clone(), items.iter().map(text).collect::<Vec<_>>().join(comma)));
                }
                (Style::Repeated | Style::Spread, Some(items), _) => {
                    pairs.extend(items.iter().map(|item| (name.clone(), text(item))));
                }
                (Style::Spread, _, Value::Object(inner)) => spread(inner, &at, &mut pairs)?,
                _ => bracketed(name.clone(), value, &at, &mut pairs)?,
            }
        }
        pairs.iter().try_for_each(|(name, _)| refuse_override(name, pointer))?;
        let encoded = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        // Servers read either spelling, and a person reads this one.
        Ok(encoded.replace("%5B", "[").replace("%5D", "]"))
    }
}

fn is_flat(value: &Value) -> bool {
    !value.is_array() && !value.is_object()
}

pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn spread(fields: &Map<String, Value>, pointer: &str, pairs: &mut Pairs) -> Result<()> {
    for (name, value) in fields {
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            bracketed(name.clone(), item, &pointer_to(pointer, name), pairs)?;
        }
    }
    Ok(())
}

fn bracketed(name: String, value: &Value, pointer: &str, pairs: &mut Pairs) -> Result<()> {
    let inner: Vec<_> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), field)).collect(),
        _ => Vec::new(),
    };
    if inner.is_empty() {
        pairs.push((name.clone(), if is_flat(value) { text(value) } else { String::new() }));
    }
    for (key, value) in inner {
        let pointer = pointer_to(pointer, &key);
        if key.is_empty() || key.contains(['[', ']']) {
            return Err(Code::InvalidInput.error("in a form, a key can't be empty or hold a bracket").at(&pointer));
        }
        bracketed(format!("{name}[{key}]"), value, &pointer, pairs)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn encoded(other: Style, fields: Value) -> Result<String> {
        Styles { other, ..Styles::default() }.encode(fields.as_object().unwrap(), "/body")
    }

    #[test]
    fn each_style_has_its_spelling() {
        for (style, expected) in [
            (Style::Repeated, "a=1&a=b%26c&o[k]="),
            (Style::Spread, "a=1&a=b%26c&k="),
            (Style::Joined(","), "a=1%2Cb%26c&o[k]="),
            (Style::Brackets, "a[0]=1&a[1]=b%26c&o[k]="),
        ] {
            assert_eq!(encoded(style, json!({"a": [1, "b&c"], "o": {"k": null}})).unwrap(), expected);
        }
    }

    #[test]
    fn a_key_cannot_pass_for_another_or_for_the_method() {
        let field = |style, fields| encoded(style, fields).unwrap_err().field.unwrap();
        assert_eq!(field(Style::Brackets, json!({"metadata": {"a][b": 1}})), "/body/metadata/a][b");
        assert_eq!(field(Style::Spread, json!({"page": {"_method": "DELETE"}})), "/body/_method");
    }
}
