//! A tool's section, joined with the API's document, and checked.

use countersign_domain::caller::Requester;
use countersign_domain::config::{Endpoint, Headers, HttpApi, HttpPreview, HttpTool, Problem};
use countersign_types::json::pointer_to;
use countersign_types::{HttpRequest, IntentKind, Result, Tier, ToolDescription};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::Method;
use serde_json::{Value, json};

use super::document::Document;
use super::operation::Operation;

/// Servers trim a header's spaces, and read bytes past ASCII each in their own way.
const NOT_IN_HEADERS: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'{');
/// OpenAPI has tools ignore parameters of these names, and the gate sets the last one itself.
const IMPLIED_HEADERS: [&str; 4] = ["accept", "authorization", "content-type", "if-match"];

/// What a write does to its record.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    Create,
    /// Changes the fields that it names.
    Patch,
    /// Also clears those that it leaves out.
    Replace,
    Delete,
    Unknown,
}

pub struct Route {
    pub operation: Operation,
    pub effect: Effect,
    pub lookup: Option<Lookup>,
    /// Narrows what the agent may send. What the API does with the rest still follows from the operation's own.
    pub input_schema: Option<Value>,
    intent: IntentKind,
    headers: Headers,
}

/// The GET that shows a write's record.
pub struct Lookup {
    pub operation: Operation,
    pub spec: HttpPreview,
    /// Its parameters: the part of the input, the name, and the pointer to the value in the write's input.
    pub arguments: Vec<(&'static str, String, String)>,
    /// It reads the write's own path, so its ETag is the one that the write is checked against.
    pub is_same_path: bool,
}

fn find(endpoint: &Endpoint, document: Option<&Document>, content_type: Option<&str>) -> Result<Operation, String> {
    match (endpoint, document) {
        (Endpoint::OperationId(id), Some(document)) => {
            Operation::documented(document, document.with_id(id)?, content_type)
        }
        (Endpoint::OperationId(_), None) => Err("an operation_id needs the provider's openapi".into()),
        (Endpoint::Path(method, path), Some(document)) if let Some(listed) = document.at(method, path) => {
            Operation::documented(document, listed, content_type)
        }
        (Endpoint::Path(method, path), _) => Operation::undocumented(method.clone(), path, content_type),
    }
}

impl Route {
    pub fn new(
        name: &str,
        tier: Tier,
        spec: &HttpTool,
        api: &HttpApi,
        document: Option<&Document>,
    ) -> Result<Self, Problem> {
        let problem = |key, message: String, fix: &str| Problem::new(&["tools", name, key], message, fix);
        let key = if matches!(spec.endpoint, Endpoint::OperationId(_)) { "operation_id" } else { "path" };
        let operation = find(&spec.endpoint, document, spec.content_type.as_deref())
            .map_err(|message| problem(key, message, "correct it, or remove the tool"))?;
        let lookup = spec.preview.as_ref().map(|preview| Lookup::new(preview, &operation, document)).transpose();
        let lookup = lookup.map_err(|message| problem("preview", message, "correct the preview, or remove it"))?;

        let (method, effect) = (&operation.method, effect_of(&operation, spec));
        if tier == Tier::Read && !method.is_safe() && !(spec.only_reads && method == Method::POST) {
            let fix = r#"use tier = "write"; or for a POST that only reads, such as a search, add only_reads = true"#;
            return Err(problem("tier", format!("a {method} may write, and a read needs no approval"), fix));
        }
        if effect == Effect::Delete && tier != Tier::Danger {
            return Err(problem("tier", "a delete is always dangerous".into(), r#"use tier = "danger""#));
        }
        let is_sent = |header: &str| {
            let of_writes = api.idempotency_header.as_deref().filter(|_| tier != Tier::Read);
            spec.headers.contains_key(header)
                || api.secret_headers().chain(IMPLIED_HEADERS).chain(of_writes).any(|own| own == header)
        };
        let operations = [&operation].into_iter().chain(lookup.as_ref().map(|lookup| &lookup.operation));
        if let Some(header) = operations.flat_map(|one| &one.required_headers).find(|header| !is_sent(header)) {
            let fix = "set it in headers, or in the provider's headers_env";
            return Err(problem(key, format!("the API requires the header {header}"), fix));
        }
        let intent = match effect {
            Effect::Create => IntentKind::Create,
            Effect::Delete => IntentKind::Delete,
            Effect::Patch | Effect::Replace | Effect::Unknown => spec.intent.unwrap_or(IntentKind::Update),
        };
        let input_schema = spec.input_schema.clone();
        Ok(Self { operation, effect, lookup, input_schema, intent, headers: spec.headers.clone() })
    }

    pub fn describe(&self, idempotency_header: Option<&str>) -> ToolDescription {
        let Operation { method, path, content_type, description, schema, .. } = &self.operation;
        let lookup = self.lookup.as_ref().map(|own| json!([own.operation.path.to_string(), own.arguments, own.spec]));
        ToolDescription {
            description: description.clone(),
            input_schema: self.input_schema.as_ref().unwrap_or(schema).clone(),
            intent: self.intent,
            keeps_receipts: idempotency_header.is_some(),
            // Not the base URL, which may differ between services that reach the same API.
            revision: json!([
                method.as_str(),
                path.to_string(),
                content_type,
                self.headers,
                lookup,
                idempotency_header
            ])
            .to_string(),
            ..ToolDescription::default()
        }
    }

    pub fn request(&self, input: &Value, requester: &Requester, bound_pointers: &[String]) -> Result<HttpRequest> {
        Ok(self.with_headers(self.operation.request(input, bound_pointers)?, requester))
    }

    pub fn with_headers(&self, mut request: HttpRequest, requester: &Requester) -> HttpRequest {
        let Requester { tenant_id, organization_id, user_id, agent_id } = requester;
        let organization = organization_id.as_deref().unwrap_or_default();
        let values =
            [("{tenant}", &**tenant_id), ("{organization}", organization), ("{user}", user_id), ("{agent}", agent_id)];
        for (name, template) in &self.headers {
            let fill = |text: String, (word, value): &(&str, &str)| {
                text.replace(word, &utf8_percent_encode(value, NOT_IN_HEADERS).to_string())
            };
            request.headers.insert(name.clone(), values.iter().fold(template.clone(), fill));
        }
        request
    }
}

/// A POST can mean anything, so it is called a create or an update only on good evidence.
fn effect_of(operation: &Operation, spec: &HttpTool) -> Effect {
    let names_record = operation.path.ends_with_parameter();
    match (&operation.method, spec.intent, spec.preview.is_some()) {
        (&Method::DELETE, ..) | (_, Some(IntentKind::Delete), _) => Effect::Delete,
        (_, Some(IntentKind::Create), false) => Effect::Create,
        (&Method::PUT, ..) => Effect::Replace,
        (&Method::PATCH, ..) | (_, Some(IntentKind::Update), _) => Effect::Patch,
        (&Method::POST, None, _) if names_record => Effect::Patch,
        (&Method::POST, None, false) if operation.adds_to_collection => Effect::Create,
        _ => Effect::Unknown,
    }
}

impl Lookup {
    fn new(spec: &HttpPreview, write: &Operation, document: Option<&Document>) -> Result<Self, String> {
        let endpoint = match (&spec.operation_id, &spec.path) {
            (Some(id), _) => Endpoint::OperationId(id.clone()),
            (None, path) => Endpoint::Path(Method::GET, path.clone().unwrap_or_else(|| write.path.to_string())),
        };
        let operation = find(&endpoint, document, None)?;
        if operation.method != Method::GET {
            return Err(format!(
                "a preview runs without approval, so it must be a GET, and not a {}",
                operation.method
            ));
        }
        let mut arguments = Vec::new();
        let is_same_place = write.path.shape().starts_with(&operation.path.shape());
        for (index, name) in operation.path.names().enumerate() {
            let own =
                if is_same_place { write.path.names().nth(index) } else { write.path.names().find(|own| *own == name) };
            let from = spec.arguments.get(name).cloned().or(own.map(|own| pointer_to("/path", own)));
            let missing =
                || format!("nothing gives {{{name}}} of the preview; add arguments = {{ {name} = \"/path/...\" }}");
            arguments.push(("path", name.to_owned(), from.ok_or_else(missing)?));
        }
        let shared = operation.query.named.keys().filter(|name| write.query.named.contains_key(*name));
        let shared = shared.map(|name| (name.clone(), pointer_to("/query", name)));
        for (name, from) in spec.arguments.clone().into_iter().chain(shared) {
            if arguments.iter().all(|(_, known, _)| *known != name) {
                arguments.push(("query", name, from));
            }
        }
        let required = operation.schema["properties"]["query"]["required"].as_array().into_iter().flatten();
        if let Some(name) = required.into_iter().find(|name| arguments.iter().all(|(_, known, _)| *name != known)) {
            return Err(format!("nothing gives the preview's parameter {name}; add it to arguments"));
        }
        let is_same_path = operation.path.shape() == write.path.shape();
        Ok(Self { operation, spec: spec.clone(), arguments, is_same_path })
    }

    /// The GET's input, from the write's.
    pub fn input(&self, of_write: &Value) -> Value {
        // With no document, any parameter may be one that chooses the record.
        let takes_any = self.is_same_path
            && self
                .operation
                .schema
                .pointer("/properties/query")
                .is_some_and(|query| query.get("properties").is_none());
        let query = of_write["query"].as_object().filter(|_| takes_any).cloned().unwrap_or_default();
        let mut input = json!({"path": {}, "query": query});
        for (part, name, from) in &self.arguments {
            input[part][name] = of_write.pointer(from).cloned().unwrap_or_default();
        }
        input
    }
}
