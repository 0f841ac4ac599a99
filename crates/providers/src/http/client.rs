//! Sends one request, once, and reads a bounded reply that holds no credential.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use countersign_domain::config::{Auth, HttpApi, Problem};
use countersign_types::json::{escape_nul, parse_lossless};
use countersign_types::{Code, Error, HttpRequest, Result};
use reqwest::header::{ACCEPT, CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue, USER_AGENT};
use reqwest::{ClientBuilder, Method, Response, StatusCode};
use serde_json::{Map, Value, json};
use url::Url;

use super::encoding::text;
use crate::{Privilege, Setup};

pub const REDACTED: &str = "[credential]";
/// A shorter one would be found in ordinary words.
const MIN_SECRET_CHARS: usize = 8;
/// In the base URL's query, which may also hold such things as the API's version.
const CREDENTIAL_NAMES: [&str; 7] = ["auth", "code", "key", "pass", "secret", "sig", "token"];

/// A redirect or a retry would send a write again, and a redirect to where the configuration doesn't say.
fn sending_once() -> ClientBuilder {
    reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never())
}

/// Each request has a connection of its own. One that the server closed while it was idle would leave a write in doubt.
pub fn client_that_sends_once() -> Result<reqwest::Client> {
    sending_once().pool_max_idle_per_host(0).build().map_err(|error| Code::Internal.error(error))
}

pub struct Client {
    name: String,
    base: Url,
    timeout: Duration,
    max_reply: usize,
    reader: Sender,
    /// Only the execution service has one.
    writer: Option<Sender>,
}

struct Sender {
    http: reqwest::Client,
    credentials: HeaderMap,
    secrets: Vec<String>,
}

pub enum NoReply {
    NotSent(Error),
    Lost(Error),
}

pub struct Reply {
    pub status: StatusCode,
    /// Those that a caller may need.
    pub headers: Map<String, Value>,
    pub strong_etag: Option<String>,
    /// JSON, or else text. Null if there is none.
    pub body: Value,
    /// The body is only the beginning of one that was too large, or broke off.
    pub is_cut: bool,
}

impl Client {
    pub fn new(setup: &Setup<'_>, api: &HttpApi, timeout: Duration) -> Result<Self, Problem> {
        let base = Url::parse(setup.required("url_env", &api.url_env)?.trim()).ok();
        let base = base.filter(|url| ["http", "https"].contains(&url.scheme())).ok_or_else(|| {
            setup.problem(
                "url_env",
                format!("{} is not an HTTP URL", api.url_env),
                "set it to the API's base, such as https://example.com/v1",
            )
        })?;
        let sender = |token: Option<String>, http: Result<reqwest::Client>| {
            let http =
                http.map_err(|error| setup.problem("url_env", error.message, "check this machine's certificates"))?;
            Sender::new(setup, api, &base, token, http)
        };
        let write_token = || api.token_env.as_ref().map(|name| setup.required("token_env", name)).transpose();
        // The execution service too reads as the preview did, since an API may show each credential something else.
        let read_token =
            api.read_token_env.as_deref().and_then(setup.variable).map_or_else(write_token, |own| Ok(Some(own)))?;
        let reader = sender(read_token, sending_once().build().map_err(|error| Code::Internal.error(error)))?;
        let writer = (setup.privilege == Privilege::Write)
            .then(|| sender(write_token()?, client_that_sends_once()))
            .transpose()?;
        Ok(Self {
            name: setup.name.into(),
            max_reply: setup.config.limits.answer_bytes(),
            base,
            timeout,
            reader,
            writer,
        })
    }

    pub async fn read(&self, request: &HttpRequest) -> Result<Reply> {
        self.send(&self.reader, request).await.map_err(|(NoReply::NotSent(error) | NoReply::Lost(error))| error)
    }

    pub async fn write(&self, request: &HttpRequest) -> Result<Reply, NoReply> {
        let writer =
            self.writer.as_ref().ok_or_else(|| NoReply::NotSent(Code::Internal.error("this service may not write")))?;
        self.send(writer, request).await
    }

    async fn send(&self, sender: &Sender, request: &HttpRequest) -> Result<Reply, NoReply> {
        let (path, query) =
            request.target.split_once('?').map_or((&*request.target, None), |(path, query)| (path, Some(query)));
        let query = self.base.query().into_iter().chain(query).collect::<Vec<_>>().join("&");
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        url.set_query(Some(&*query).filter(|query| !query.is_empty()));

        let unsendable = |error: &dyn std::error::Error| NoReply::NotSent(Code::Internal.error(error));
        let method: Method = request.method.parse().map_err(|error| unsendable(&error))?;
        let mut headers = HeaderMap::new();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.5"));
        headers.insert(USER_AGENT, HeaderValue::from_static(concat!("countersign/", env!("CARGO_PKG_VERSION"))));
        if !method.is_safe() {
            headers.insert(CONTENT_LENGTH, request.body.as_ref().map_or(0, String::len).into());
        }
        for (name, value) in &request.headers {
            let name = HeaderName::try_from(name).map_err(|error| unsendable(&error))?;
            headers.insert(name, value.parse().map_err(|error| unsendable(&error))?);
        }
        let builder = sender.http.request(method, url).headers(headers).headers(sender.credentials.clone());
        let builder = request.body.iter().fold(builder, |builder, body| builder.body(body.clone()));
        match builder.timeout(self.timeout).send().await {
            Ok(response) => Ok(sender.reply(response, self.max_reply).await),
            Err(error) if error.is_connect() || error.is_builder() => Err(NoReply::NotSent(self.unavailable(error))),
            Err(error) => Err(NoReply::Lost(self.unavailable(error))),
        }
    }

    fn unavailable(&self, error: reqwest::Error) -> Error {
        // The error goes to agents, and a URL may hold a key.
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let cause = match causes.last() {
            Some(cause) if !error.is_timeout() => cause.to_string(),
            _ => format!("no answer within {} s", self.timeout.as_secs()),
        };
        Code::ProviderUnavailable.error(format_args!("the API {:?} is unavailable: {cause}", self.name))
    }
}

impl Sender {
    fn new(
        setup: &Setup<'_>,
        api: &HttpApi,
        base: &Url,
        token: Option<String>,
        http: reqwest::Client,
    ) -> Result<Self, Problem> {
        let is_credential = |name: &str| CREDENTIAL_NAMES.iter().any(|part| name.to_lowercase().contains(part));
        // A reply may quote a value as it was sent, or decoded.
        let as_sent = base.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
        let pairs = base.query_pairs().chain(as_sent.map(|(name, value)| (name.into(), value.into())));
        let mut secrets: Vec<_> =
            pairs.filter(|(name, _)| is_credential(name)).map(|(_, value)| value.into_owned()).collect();
        secrets.extend(base.password().map(Into::into));
        let mut given = Vec::new();
        if let Some(token) = token.as_deref().map(str::trim) {
            let (prefix, secret) = match &api.auth {
                Auth::Bearer => ("Bearer ", token.into()),
                // Some APIs take their key as the user, with no password.
                Auth::Basic if !token.contains(':') => ("Basic ", BASE64_STANDARD.encode(format!("{token}:"))),
                Auth::Basic => ("Basic ", BASE64_STANDARD.encode(token)),
                Auth::Header(own) => (&*own.prefix, token.into()),
            };
            let password = token.split_once(':').filter(|_| api.auth == Auth::Basic).map(|(_, password)| password);
            given.push(("token_env", api.auth.header(), format!("{prefix}{secret}")));
            secrets.extend([secret, token.into()].into_iter().chain(password.map(Into::into)));
        }
        for (header, variable) in &api.headers_env {
            let value = setup.required("headers_env", variable)?.trim().to_owned();
            secrets.extend([&*value].into_iter().chain(value.rsplit(' ').next()).map(Into::into));
            given.push(("headers_env", header, value));
        }
        let mut credentials = HeaderMap::new();
        for (key, name, value) in given {
            let Some((name, mut value)) = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok()) else {
                return Err(setup.problem(
                    key,
                    format!("the value for {name} can't be sent in a header"),
                    "remove its line breaks",
                ));
            };
            value.set_sensitive(true);
            credentials.insert(name, value);
        }
        secrets.retain(|secret| secret.len() >= MIN_SECRET_CHARS);
        Ok(Self { http, credentials, secrets })
    }

    async fn reply(&self, mut response: Response, max_bytes: usize) -> Reply {
        let mut bytes = Vec::new();
        let is_cut = loop {
            match response.chunk().await {
                Ok(Some(chunk)) if bytes.len() + chunk.len() <= max_bytes => bytes.extend(chunk),
                Ok(None) => break false,
                Ok(Some(_)) | Err(_) => break true,
            }
        };
        let text = String::from_utf8_lossy(&bytes);
        let parsed = if is_cut { None } else { parse_lossless(text.trim_start_matches('\u{feff}')).ok() };
        let mut body = parsed.unwrap_or_else(|| if text.is_empty() { Value::Null } else { escape_nul(&text).into() });
        self.redact(&mut body);

        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        let mut headers: Map<_, _> = ["link", "location", "retry-after"]
            .iter()
            .filter_map(|&name| Some((name.into(), header(name)?.into())))
            .collect();
        headers.values_mut().for_each(|value| self.redact(value));
        let strong_etag = header("etag").filter(|tag| tag.starts_with('"')).map(Into::into);
        Reply { status: response.status(), headers, strong_etag, body, is_cut }
    }

    /// APIs quote a key that they refuse, and some echo the whole request.
    fn redact(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                for secret in &self.secrets {
                    if text.contains(secret) {
                        *text = text.replace(secret, REDACTED);
                    }
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.redact(field)),
            _ => {}
        }
    }
}

impl Reply {
    pub fn into_output(self) -> Value {
        let mut output = json!({"status": self.status.as_u16(), "body": self.body});
        if !self.headers.is_empty() {
            output["headers"] = self.headers.into();
        }
        if self.is_cut {
            output["truncated"] = true.into();
        }
        output
    }

    /// The status, and the API's own words.
    pub fn told(&self) -> String {
        let words = match text(&self.body) {
            _ if self.status.is_redirection() => ", and the gate follows no redirect".into(),
            words if words.trim().is_empty() => String::new(),
            words => format!(": {:.600}", words.trim()),
        };
        format!("the API answered {}{words}", self.status)
    }

    pub fn read_refusal(&self) -> Error {
        let code = match self.status.as_u16() {
            404 | 410 => Code::RecordNotFound,
            408 | 429 | 500.. => Code::ProviderUnavailable,
            ..=399 | 401 | 403 | 407 => Code::ProviderError,
            _ => Code::InvalidInput,
        };
        code.error(self.told())
    }
}
