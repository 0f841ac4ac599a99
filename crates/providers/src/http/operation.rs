//! One method on one path: the input that it takes, and the request that an input makes.

use countersign_domain::bindings;
use countersign_types::json::pointer_to;
use countersign_types::{Code, HttpRequest, Result};
use reqwest::Method;
use serde_json::{Map, Value, json};

use super::document::{Document, Listed, without_fragment};
use super::encoding::{Style, Styles, refuse_override};
use super::template::Template;

const JSON: &str = "application/json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const FORM: &str = "application/x-www-form-urlencoded";

pub struct Operation {
    pub method: Method,
    pub path: Template,
    pub description: String,
    /// Of `{path, query, body}`.
    pub schema: Value,
    pub query: Styles,
    /// None if it takes no body.
    pub content_type: Option<String>,
    form: Styles,
    /// In lower case.
    pub required_headers: Vec<String>,
    /// The document says that it answers 201, or has a GET for each thing under its path.
    pub adds_to_collection: bool,
    /// Other operations' paths, which some arguments would spell.
    rivals: Vec<Template>,
}

/// The fields of one part of the input.
#[derive(Default)]
struct Fields {
    properties: Map<String, Value>,
    required: Vec<String>,
}

impl Fields {
    fn add(&mut self, name: &str, schema: Value, is_required: bool) {
        self.properties.insert(name.into(), schema);
        if is_required && !self.required.iter().any(|known| known == name) {
            self.required.push(name.into());
        }
    }

    fn add_part(&mut self, name: &str, part: Self) {
        if !part.properties.is_empty() {
            let is_required = !part.required.is_empty();
            self.add(name, part.into_schema(), is_required);
        }
    }

    fn into_schema(self) -> Value {
        json!({"type": "object", "properties": self.properties, "required": self.required, "additionalProperties": false})
    }
}

fn essence(content_type: &str) -> String {
    content_type.split(';').next().unwrap_or_default().trim().to_lowercase()
}

/// Lower is better. None if the gate can't send it.
fn rank(content_type: &str) -> Option<usize> {
    let essence = essence(content_type);
    let known = [JSON, MERGE_PATCH, FORM].iter().position(|known| *known == essence);
    known.or_else(|| (essence.ends_with("json") || essence == "*/*").then_some(3))
}

fn cannot_send(content_type: &str) -> String {
    format!("the gate sends JSON and URL-encoded forms, and not {content_type}")
}

fn any_argument() -> Value {
    json!({"type": ["string", "integer"]})
}

impl Operation {
    pub fn undocumented(method: Method, path: &str, content_type: Option<&str>) -> Result<Self, String> {
        let path = Template::new(path)?;
        let (mut input, mut arguments) = (Fields::default(), Fields::default());
        path.names().for_each(|name| arguments.add(name, any_argument(), true));
        input.add_part("path", arguments);
        input.add("query", json!({"type": "object"}), false);
        let content_type = Some(content_type.unwrap_or(JSON)).filter(|_| !method.is_safe());
        if let Some(content_type) = content_type {
            rank(content_type).ok_or_else(|| cannot_send(content_type))?;
            input.add("body", json!({"type": "object"}), method == Method::PATCH);
        }
        Ok(Self {
            description: format!("{method} {path}"),
            schema: input.into_schema(),
            query: Styles::default(),
            content_type: content_type.map(Into::into),
            form: Styles { other: Style::Brackets, ..Styles::default() },
            required_headers: Vec::new(),
            adds_to_collection: false,
            rivals: Vec::new(),
            method,
            path,
        })
    }

    pub fn documented(document: &Document, listed: &Listed, content_type: Option<&str>) -> Result<Self, String> {
        let mut operation = Self::undocumented(listed.method.clone(), without_fragment(&listed.path), content_type)?;
        let (declared, mut input) = (document.declared(listed), Fields::default());
        operation.read_parameters(document, listed, &mut input)?;
        operation.read_body(document, document.resolve(&declared["requestBody"])?, content_type, &mut input)?;
        operation.schema = input.into_schema();

        let words = ["summary", "description"].iter().filter_map(|key| Some(declared[key].as_str()?.trim()));
        let words: Vec<_> = words.filter(|text| !text.is_empty()).chain([&*operation.description]).collect();
        operation.description = format!("{:.1000}", words.join("\n"));
        operation.adds_to_collection = declared["responses"].get("201").is_some()
            || document.with_shape(&Method::GET, &format!("{}/{{}}", listed.shape)).is_some();
        operation.rivals = document.rivals(&operation.method, &operation.path);
        Ok(operation)
    }

    fn read_parameters(&mut self, document: &Document, listed: &Listed, input: &mut Fields) -> Result<(), String> {
        let (mut path, mut query) = (Fields::default(), Fields::default());
        self.path.names().for_each(|name| path.add(name, any_argument(), true));
        for parameter in document.parameters(listed)? {
            let (name, is_required) = (parameter["name"].as_str().unwrap_or_default(), parameter["required"] == true);
            let schema = || {
                let in_content = parameter["content"].as_object().and_then(|types| types.values().next());
                let mut schema = document.input_schema(&in_content.unwrap_or(parameter)["schema"])?;
                if parameter["description"].is_string() {
                    schema["description"] = parameter["description"].clone();
                }
                Ok::<_, String>(schema)
            };
            match parameter["in"].as_str() {
                Some("path") if path.properties.contains_key(name) => path.add(name, schema()?, true),
                Some("query") => {
                    query.add(name, schema()?, is_required);
                    self.query.named.insert(name.into(), Style::of(parameter));
                }
                Some("header") if is_required => self.required_headers.push(name.to_lowercase()),
                Some("cookie") if is_required => self.required_headers.push("cookie".into()),
                _ => {}
            }
        }
        input.add_part("path", path);
        input.add_part("query", query);
        Ok(())
    }

    fn read_body(
        &mut self,
        document: &Document,
        body: &Value,
        wanted: Option<&str>,
        input: &mut Fields,
    ) -> Result<(), String> {
        let offered = || body["content"].as_object().into_iter().flatten().filter(|_| !self.method.is_safe());
        let chosen = offered()
            .filter(|(name, _)| rank(name).is_some())
            .min_by_key(|(name, _)| (wanted.is_none_or(|wanted| essence(wanted) != essence(name)), rank(name)));
        let Some((name, media)) = chosen else {
            // Some documents forget `required`, and an upload without its file is of no use.
            let refusal = offered().next().map(|(name, _)| cannot_send(name));
            self.content_type = None;
            return refusal.map_or(Ok(()), Err);
        };
        input.add("body", document.input_schema(&media["schema"])?, body["required"] == true);
        self.content_type = Some(wanted.unwrap_or(if name.contains('*') { JSON } else { name }).into());
        let encodings = media["encoding"].as_object().into_iter().flatten();
        let style = |encoding| Some(Style::of(encoding)).filter(|style| *style != Style::Spread).unwrap_or_default();
        self.form =
            Styles { named: encodings.map(|(name, one)| (name.clone(), style(one))).collect(), other: Style::Repeated };
        Ok(())
    }

    pub fn sends_form(&self) -> bool {
        self.content_type.as_deref().is_some_and(|name| essence(name) == FORM)
    }

    /// Whether an object in a patch changes only the keys that it names. In plain JSON nothing says so.
    pub fn merges_objects(&self) -> bool {
        self.sends_form() || self.content_type.as_deref().is_some_and(|name| essence(name) == MERGE_PATCH)
    }

    /// Each bound place gets its own name in braces.
    pub fn request(&self, input: &Value, bound_pointers: &[String]) -> Result<HttpRequest> {
        let invalid = |why, pointer: &str| Code::InvalidInput.error(why).at(pointer);
        let mut input = input.clone();
        for pointer in bound_pointers {
            let name = pointer.rsplit('/').next().unwrap_or_default();
            input.pointer_mut(pointer).into_iter().for_each(|place| *place = format!("{{{name}}}").into());
        }
        let is_part = |name: &str| ["path", "query"].contains(&name) || (name == "body" && self.content_type.is_some());
        if let Some((name, _)) = input.as_object().into_iter().flatten().find(|(name, _)| !is_part(name)) {
            return Err(invalid("this tool has no such field", &pointer_to("", name)));
        }
        let is_bound = |pointer: &str| bindings::is_bound(pointer, bound_pointers);
        let encode = |styles: &Styles, pointer: &str, keeps_null: bool| match input.pointer(pointer) {
            None | Some(Value::Null) => Ok(String::new()),
            Some(Value::Object(fields)) => {
                styles.encode(fields.iter().filter(|(_, value)| keeps_null || !value.is_null()), pointer)
            }
            Some(Value::String(name)) if is_bound(pointer) => Ok(name.clone()),
            Some(_) => Err(invalid("this must be an object", pointer)),
        };

        let mut request = HttpRequest::default();
        (request.method, request.target) = (self.method.to_string(), self.path.fill(&input["path"], is_bound)?);
        if let Some(rival) = self.rivals.iter().find(|rival| rival.matches(&request.target)) {
            return Err(Code::InvalidInput
                .error(format_args!("this spells {rival}, which is another operation"))
                .at("/path"));
        }
        let query = encode(&self.query, "/query", false)?;
        if !query.is_empty() {
            request.target.extend(["?", &query]);
        }
        if let Some((body, content_type)) = input.get("body").zip(self.content_type.as_ref()) {
            body.as_object().into_iter().flatten().try_for_each(|(name, _)| refuse_override(name, "/body"))?;
            request.body = Some(if self.sends_form() { encode(&self.form, "/body", true)? } else { body.to_string() });
            request.headers.insert("content-type".into(), content_type.clone());
        }
        Ok(request)
    }
}
