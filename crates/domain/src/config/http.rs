//! An HTTP API, and the tools that are its operations.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_types::IntentKind;
use http::{HeaderName, HeaderValue, Method};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Problem, suggestion};

/// What a header's value may name.
const PLACEHOLDERS: [&str; 4] = ["tenant", "organization", "user", "agent"];
/// The gate, or its HTTP client, sets these.
const OWN_HEADERS: [&str; 6] =
    ["connection", "content-length", "content-type", "host", "if-match", "transfer-encoding"];

/// Values with placeholders, by names in lower case.
pub type Headers = BTreeMap<String, String>;

#[derive(Debug, Default)]
pub struct HttpApi {
    pub url_env: String,
    pub token_env: Option<String>,
    pub read_token_env: Option<String>,
    pub auth: Auth,
    /// Cards show these.
    pub headers: Headers,
    /// For each header that cards don't show, the variable that holds its value.
    pub headers_env: BTreeMap<String, String>,
    pub idempotency_header: Option<String>,
    pub openapi: Option<PathBuf>,
}

/// How the token is sent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", expecting = r#"write "bearer", "basic" or { header = "X-Api-Key", prefix = "" }"#)]
pub enum Auth {
    #[default]
    Bearer,
    /// The token is `user:password`.
    Basic,
    #[serde(untagged)]
    Header(AuthHeader),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AuthHeader {
    pub header: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub prefix: String,
}

#[derive(Debug, Clone)]
pub enum Endpoint {
    OperationId(String),
    Path(Method, String),
}

#[derive(Debug, Clone)]
pub struct HttpTool {
    pub endpoint: Endpoint,
    /// The configuration's word that a POST changes nothing.
    pub only_reads: bool,
    /// With the provider's.
    pub headers: Headers,
    pub preview: Option<HttpPreview>,
    pub input_schema: Option<Value>,
    pub content_type: Option<String>,
    pub intent: Option<IntentKind>,
}

/// The GET that shows the record which a write is about to change.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct HttpPreview {
    pub operation_id: Option<String>,
    /// Without this or an id, it is the write's own path.
    pub path: Option<String>,
    /// For a parameter of the GET, the pointer to its value in the write's input.
    pub arguments: BTreeMap<String, String>,
    /// The pointer to the record in the answer.
    pub at: String,
    /// The field that names the record.
    pub label: Option<String>,
    /// Fields that change by themselves.
    pub ignore: Vec<String>,
    /// Whether the write carries the GET's strong ETag. By default it does if the two have one path.
    pub if_match: Option<bool>,
}

impl HttpTool {
    pub fn new(endpoint: Endpoint) -> Self {
        let (only_reads, headers, preview, input_schema, content_type, intent) = Default::default();
        Self { endpoint, only_reads, headers, preview, input_schema, content_type, intent }
    }
}

impl Auth {
    pub fn header(&self) -> &str {
        if let Self::Header(own) = self { &own.header } else { "authorization" }
    }
}

impl HttpApi {
    /// `folder` is the configuration file's.
    pub(super) fn check(mut self, name: &str, folder: &Path) -> Result<Self, Problem> {
        let section = ["providers", name];
        let problem = |key, message, fix| Problem::new(&["providers", name, key], message, fix);
        if self.token_env.is_none() && (self.auth != Auth::Bearer || self.read_token_env.is_some()) {
            return Err(problem("token_env", "this provider has no token to write with", r#"add token_env = "NAME""#));
        }
        if let Auth::Header(own) = &mut self.auth {
            own.header = header_name(section, "auth", &own.header)?;
        }
        let idempotency = self.idempotency_header.map(|header| header_name(section, "idempotency_header", &header));
        self.idempotency_header = idempotency.transpose()?;
        let secret = |(header, variable): (String, String)| {
            let variable = Problem::require_variable(section, "headers_env", Some(variable))?;
            Ok((header_name(section, "headers_env", &header)?, variable))
        };
        self.headers_env = self.headers_env.into_iter().map(secret).collect::<Result<_, _>>()?;
        self.headers = self.shown_headers(section, &self.headers)?;
        self.openapi = self.openapi.map(|file| folder.join(file));
        Ok(self)
    }

    /// The headers whose values no card shows.
    pub fn secret_headers(&self) -> impl Iterator<Item = &str> {
        self.token_env.iter().map(|_| self.auth.header()).chain(self.headers_env.keys().map(String::as_str))
    }

    pub(super) fn shown_headers(&self, section: [&str; 2], given: &Headers) -> Result<Headers, Problem> {
        let check = |(name, value): (&String, &String)| {
            let problem =
                |message: String, fix: &str| Problem::new(&[section[0], section[1], "headers", name], message, fix);
            let name = header_name(section, "headers", name)?;
            if self.secret_headers().chain(["authorization", "cookie"]).any(|secret| secret == name) {
                let message = format!("{name} holds a credential, and cards show these headers");
                return Err(problem(message, "use the provider's token_env or headers_env"));
            }
            if self.idempotency_header.as_ref() == Some(&name) {
                return Err(problem(format!("{name} is the provider's idempotency_header"), "remove it"));
            }
            if !value.is_ascii() || HeaderValue::from_str(value).is_err() {
                return Err(problem("a header's value is one line of ASCII".into(), "percent-encode the rest"));
            }
            let is_word = |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
            let mut named = value.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).filter(is_word);
            if let Some(unknown) = named.find(|word| !PLACEHOLDERS.contains(word)) {
                let fix = suggestion(unknown, PLACEHOLDERS)
                    .unwrap_or("use {tenant}, {organization}, {user} or {agent}".into());
                return Err(problem(format!("{{{unknown}}} stands for nothing"), &fix));
            }
            Ok((name, value.clone()))
        };
        given.iter().map(check).collect()
    }
}

fn header_name(section: [&str; 2], key: &str, name: &str) -> Result<String, Problem> {
    let problem = |message: String, fix| Problem::new(&[section[0], section[1], key], message, fix);
    match name.parse::<HeaderName>() {
        Ok(own) if OWN_HEADERS.contains(&own.as_str()) => {
            Err(problem(format!("the gate sets {name} itself"), "remove it"))
        }
        Ok(name) => Ok(name.to_string()),
        Err(_) => Err(problem(format!("{name:?} is not a header's name"), "write it with no spaces and no colon")),
    }
}

impl Endpoint {
    pub(super) fn check(
        tool: &str,
        operation_id: Option<&String>,
        method: Option<&String>,
        path: Option<&String>,
    ) -> Result<Self, Problem> {
        match (operation_id, method, path) {
            (Some(id), None, None) => Ok(Self::OperationId(id.clone())),
            (None, Some(method), Some(path)) => {
                let known = Self::METHODS.into_iter().find(|known| known.as_str().eq_ignore_ascii_case(method));
                known.map(|method| Self::Path(method, path.clone())).ok_or_else(|| {
                    let fix = "use GET, HEAD, POST, PUT, PATCH or DELETE";
                    Problem::new(&["tools", tool, "method"], format!("the gate doesn't send {method:?}"), fix)
                })
            }
            _ => Err(Problem::new(
                &["tools", tool],
                "a tool of an http provider names one operation",
                r#"write either operation_id = "updateContact", or method = "PATCH" and path = "/contacts/{id}""#,
            )),
        }
    }

    pub const METHODS: [Method; 6] =
        [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
}

impl HttpPreview {
    pub(super) fn check(self, tool: &str) -> Result<Self, Problem> {
        let problem = |message: &str, fix| Err(Problem::new(&["tools", tool, "preview"], message, fix));
        let is_argument =
            |pointer: &String| ["/path/", "/query/", "/body/"].iter().any(|part| pointer.starts_with(part));
        if self.operation_id.is_some() && self.path.is_some() {
            problem("a preview names one operation", "remove operation_id or path")
        } else if !self.at.is_empty() && !self.at.starts_with('/') {
            problem("at is a JSON Pointer into the answer", r#"begin it with a slash, as in at = "/data""#)
        } else if !self.arguments.values().all(is_argument) {
            problem("each argument is a JSON Pointer into the input", r#"write arguments = { id = "/path/contactId" }"#)
        } else {
            Ok(self)
        }
    }
}
