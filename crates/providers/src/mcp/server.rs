//! The connection to one MCP server, which is made on first use and again after it breaks.

use std::fmt::Display;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use countersign_domain::config::{Config, Limits, McpServer, Problem, Tool, ToolKind};
use countersign_types::json::{escape_nul, parse_lossless};
use countersign_types::{Code, Error, Result};
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::Mutex;

use super::BoundTool;
use super::http_client::{HttpClient, NOT_BEGUN, was_turned_away};
use crate::RunError;
use crate::contract::Contracts;

/// What any program may need. The rest of this process's environment holds the gate's own credentials.
const PLAIN_VARIABLES: [&str; 8] = ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "TMPDIR", "TZ", "USER"];

type Session = RunningService<RoleClient, ()>;

pub enum Address {
    Stdio { program: String, arguments: Vec<String>, variables: Vec<(String, String)> },
    Http { url: String, token: Option<String> },
}

impl Address {
    /// `required` reads the variable that a key of the configuration names.
    pub fn resolve(
        server: &McpServer,
        required: impl Fn(&str, &str) -> Result<String, Problem>,
    ) -> Result<Self, Problem> {
        Ok(match server {
            McpServer::Stdio { program, arguments, pass_env } => {
                let variables = pass_env.iter().map(|name| Ok((name.clone(), required("pass_env", name)?)));
                Self::Stdio {
                    program: program.clone(),
                    arguments: arguments.clone(),
                    variables: variables.collect::<Result<_, _>>()?,
                }
            }
            McpServer::Http { url_env, token_env } => Self::Http {
                url: required("url_env", url_env)?,
                token: token_env.as_deref().map(|name| required("token_env", name)).transpose()?,
            },
        })
    }
}

/// A tool's answer, in a form that can be stored.
pub struct Answer {
    pub is_error: bool,
    /// The text of its content, or else its structured content as JSON.
    pub text: String,
    /// `content`, and `structuredContent` if it has any.
    pub output: Value,
}

impl Answer {
    fn new(result: &CallToolResult) -> Result<Self> {
        let texts: Vec<_> = result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
        let mut output = json!({"content": result.content});
        if let Some(structured) = &result.structured_content {
            output["structuredContent"] = structured.clone();
        }
        let text = Some(texts.join("\n")).filter(|text| !text.is_empty());
        let text = text.or_else(|| result.structured_content.as_ref().map(Value::to_string)).unwrap_or_default();
        Ok(Self {
            is_error: result.is_error == Some(true),
            text: escape_nul(&text),
            output: parse_lossless(&output.to_string())?,
        })
    }
}

pub struct Server {
    name: String,
    address: Address,
    timeout: Duration,
    max_answer: usize,
    session: Mutex<Option<Arc<Session>>>,
    pub(super) turn: Mutex<()>,
    pub(super) contracts: Contracts,
}

impl Server {
    pub fn new(name: &str, address: Address, timeout: Duration, limits: &Limits) -> Self {
        let (session, turn, contracts) = Default::default();
        Self { name: name.into(), address, timeout, max_answer: limits.answer_bytes(), session, turn, contracts }
    }

    pub fn bind<'a>(&'a self, tool: &'a Tool, config: &'a Config) -> Result<BoundTool<'a>> {
        let spec_of = |tool: &'a Tool| if let ToolKind::Mcp(spec) = &tool.kind { Some(spec) } else { None };
        let spec = spec_of(tool).ok_or_else(|| Code::Internal.error("the tool is not an MCP server's"))?;
        let preview = spec
            .preview
            .as_ref()
            .and_then(|preview| Some((preview, &*spec_of(config.tools.get(&preview.tool)?)?.server_name)));
        Ok(BoundTool { server: self, tool, spec, preview })
    }

    /// A command says what its server works on. A URL may differ between services that reach the same server.
    pub(super) fn identity(&self) -> Value {
        match &self.address {
            Address::Stdio { program, arguments, .. } => json!([program, arguments]),
            Address::Http { .. } => Value::Null,
        }
    }

    pub(super) async fn tools(&self) -> Result<Vec<rmcp::model::Tool>> {
        let list = async || {
            let session = self.session().await?;
            self.ask(&session, session.list_all_tools()).await.map_err(|error| self.failed(error))
        };
        // A server that restarted has forgotten the session, which only a failed request shows.
        let had_session = self.session.lock().await.is_some();
        match list().await {
            Err(_) if had_session => list().await,
            listed => listed,
        }
    }

    pub(super) async fn read(&self, name: &str, arguments: &Value) -> Result<Answer> {
        self.call(name, arguments, || Ok(())).await.map_err(|(RunError::Refused(error) | RunError::Doubt(error))| error)
    }

    /// `may_begin` is asked once there is a session, which can take a while.
    pub(super) async fn call(
        &self,
        name: &str,
        arguments: &Value,
        may_begin: impl Fn() -> Result<()>,
    ) -> Result<Answer, RunError> {
        let not_run = |why: &dyn Display| {
            RunError::Refused(
                Code::ProviderError.error(format_args!("MCP server {:?} did not run the tool: {why}", self.name)),
            )
        };
        let mut request = CallToolRequestParams::new(name.to_owned());
        request.arguments = arguments.as_object().cloned();
        let mut has_reconnected = false;
        let answer = loop {
            let session = self.session().await.map_err(|error| not_run(&error.message))?;
            may_begin().map_err(RunError::Refused)?;
            match self.ask(&session, session.peer().call_tool_once(request.clone())).await {
                // A server that restarted has forgotten the session.
                Err(error) if was_turned_away(&error) && !has_reconnected => has_reconnected = true,
                answer => break answer,
            }
        };
        match answer {
            Ok(CallToolResponse::Complete(result)) => Answer::new(&result).map_err(RunError::Doubt),
            Ok(CallToolResponse::InputRequired(_)) => Err(not_run(&"it asks for input that nobody approved")),
            Ok(_) => Err(RunError::Doubt(self.unavailable("it answered with a task, and no result"))),
            Err(ServiceError::McpError(error)) if NOT_BEGUN.contains(&error.code) => Err(not_run(&error.message)),
            Err(error) if was_turned_away(&error) => Err(not_run(&self.failed(error).message)),
            Err(error) => Err(RunError::Doubt(self.failed(error))),
        }
    }

    /// Forgets a session that broke. One that is only slow may still be serving other calls.
    async fn ask<T>(
        &self,
        session: &Arc<Session>,
        request: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, ServiceError> {
        let timeout = self.timeout;
        let answer = tokio::time::timeout(timeout, request).await.map_err(|_| ServiceError::Timeout { timeout })?;
        if answer.as_ref().is_err_and(|error| !matches!(error, ServiceError::McpError(_))) {
            self.session.lock().await.take_if(|current| Arc::ptr_eq(current, session));
        }
        answer
    }

    async fn session(&self) -> Result<Arc<Session>> {
        let connected = async {
            let mut current = self.session.lock().await;
            if let Some(session) = current.as_ref().filter(|session| !session.is_transport_closed()) {
                return Ok(session.clone());
            }
            // The handshake comes first, since older servers may exit when they are asked anything else.
            let session = match self.connect(ClientLifecycleMode::Initialize).await {
                Ok(session) => session,
                Err(error) => {
                    let sessionless =
                        ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
                    self.connect(sessionless).await.map_err(|_| error)?
                }
            };
            Ok(current.insert(Arc::new(session)).clone())
        };
        let timeout = self.timeout;
        tokio::time::timeout(timeout, connected).await.map_err(|_| self.failed(ServiceError::Timeout { timeout }))?
    }

    fn failed(&self, error: ServiceError) -> countersign_types::Error {
        match error {
            ServiceError::Timeout { timeout } => {
                self.unavailable(format_args!("no answer within {} s", timeout.as_secs()))
            }
            other => self.unavailable(other),
        }
    }

    async fn connect(&self, lifecycle: ClientLifecycleMode) -> Result<Session> {
        let session = match &self.address {
            Address::Stdio { program, arguments, variables } => {
                let plain = PLAIN_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
                let mut command = Command::new(program);
                command.args(arguments).env_clear().envs(plain).envs(variables.clone());
                // Its log may quote tool input, which the gate's own log must not hold.
                let child = TokioChildProcess::builder(command).stderr(Stdio::null()).max_line_length(self.max_answer);
                let (child, _) =
                    child.spawn().map_err(|error| self.unavailable(format_args!("can't run {program}: {error}")))?;
                ().serve_with_lifecycle(child, lifecycle).await
            }
            Address::Http { url, token } => {
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .max_sse_event_size(self.max_answer)
                    // It would send the call a second time.
                    .reinit_on_expired_session(false);
                config.auth_header.clone_from(token);
                let client = HttpClient { http: crate::http::client_that_sends_once()?, max_answer: self.max_answer };
                ().serve_with_lifecycle(StreamableHttpClientTransport::with_client(client, config), lifecycle).await
            }
        };
        session.map_err(|error| self.unavailable(error))
    }

    fn unavailable(&self, cause: impl Display) -> Error {
        let mut cause = cause.to_string();
        // The error goes to agents, and a URL may hold a key.
        if let Address::Http { url, .. } = &self.address {
            cause = cause.replace(url, "its URL");
        }
        Code::ProviderUnavailable.error(format_args!("MCP server {:?} is unavailable: {cause}", self.name))
    }
}
