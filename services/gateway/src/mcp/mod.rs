//! The gate as an MCP server. It acts with an agent's token only, so nothing that a client says can approve a write.

mod discovery;
pub(crate) mod http;
mod offer;
mod results;
mod stdio;
mod tools;
mod verbatim;
mod wait;

use std::borrow::Cow;
use std::time::Duration;

use countersign_client::Client;
use countersign_domain::config::WAIT_TOOL;
use countersign_domain::ids::parse_id;
use countersign_domain::keys::digest;
use countersign_types::{Code, PrepareRequest, Prepared, Result, WriteGate};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams, ProtocolVersion,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
pub use stdio::serve_stdio;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tools::{ASK_AGAIN, Names};

pub const DEFAULT_WAIT_SECONDS: u32 = 45;
/// Clients usually give up after 60.
const MAX_WAIT_SECONDS: u32 = 55;
/// MCP has no conversations, and a retry has a new request id. So a repeat is known by its input alone.
const CONVERSATION: &str = "mcp";

const INSTRUCTIONS: &str = "Tools that write wait for a person's approval. If a result says pending, nothing has been \
    written: show the user its link, then call countersign_wait. Only the person can approve, and only at that link.";

type Context = RequestContext<RoleServer>;

/// The server, as one agent.
#[derive(Clone)]
struct McpServer {
    prepare: Client,
    execution: Client,
    names: Names,
    wait_seconds: u32,
    /// An HTTP client said so in a handshake, which only its session id remembers.
    opens_links: bool,
    stopping: CancellationToken,
}

impl ServerHandler for McpServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("countersign", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        use ProtocolVersion as V;
        // An HTTP request that names no revision counts as the first of these.
        vec![V::V_2025_03_26, V::V_2025_06_18, V::V_2025_11_25, V::V_2026_07_28].into()
    }

    async fn list_tools(&self, _: Option<PaginatedRequestParams>, _: Context) -> Result<ListToolsResult, ErrorData> {
        let tools = self.tools().await.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        match self.call(request, &context).await {
            Ok(response) => Ok(response),
            Err(error) if error.code == Code::ToolNotWhitelisted => {
                Err(ErrorData::invalid_params(error.to_string(), None))
            }
            // As a result, a refusal reaches the model.
            Err(error) => Ok(results::refusal(&error).into()),
        }
    }
}

impl McpServer {
    /// Refuses a token that the gate doesn't accept, and a person's, which has no place in a model's reach.
    async fn require_agent(&self) -> Result<()> {
        match self.execution.who_am_i().await {
            Ok(_) => Err(Code::Forbidden.error("this is a person's token; an MCP client must have an agent's")),
            Err(error) if error.code == Code::Forbidden => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn call(&self, request: CallToolRequestParams, context: &Context) -> Result<CallToolResponse> {
        let deadline = Instant::now() + Duration::from_secs(self.wait_seconds.min(MAX_WAIT_SECONDS).into());
        let mut input = verbatim::input(request.arguments.as_ref())?;
        // The client has shown the link, and is back. Whatever it says of that changes nothing.
        if let Some(action_id) = &request.request_state {
            return Ok(self.wait_for(parse_id(action_id)?, deadline, context).await?.into());
        }
        if request.name == WAIT_TOOL {
            let id = input.get("pendingActionId").and_then(Value::as_str);
            let id = id.ok_or_else(|| Code::InvalidInput.error("send the id of the action").at("/pendingActionId"))?;
            return Ok(self.wait_for(parse_id(id)?, deadline, context).await?.into());
        }

        let tool = self.declared_name(&request.name).await?;
        let ended = input.shift_remove(ASK_AGAIN).filter(|id| !id.is_null() && id != "");
        let input = Value::Object(input);
        // The gate, not a listing that may be out of date, says whether the tool writes.
        match self.prepare.read(&tool, input.clone()).await {
            Err(error) if error.code == Code::ApprovalRequired => {}
            read => return Ok(results::read(read?).into()),
        }
        let Prepared { pending_action: action, model_message, .. } = self.stage(tool, input, ended).await?;
        if action.status.has_ended() {
            return Ok(results::action(&action, &model_message).into());
        }
        if let Some(offer) = self.offer_link(&action, context) {
            return Ok(offer.into());
        }
        Ok(self.wait_on(action, model_message, deadline, context).await.into())
    }

    /// Asking anew takes the id of the action that ended. That makes a call id, so a retry of it is safe too.
    async fn stage(&self, tool: String, input: Value, ended: Option<Value>) -> Result<Prepared> {
        let mut call_id = None;
        if let Some(ended) = ended {
            let wrong = |problem| Code::InvalidInput.error(problem).at(&format!("/{ASK_AGAIN}"));
            let id = match async { self.execution.get(parse_id(ended.as_str().unwrap_or_default())?).await }.await {
                Ok(action) if action.status.has_ended() => action.id,
                // The call id would be tied to that action for good, and could never ask anew.
                Ok(_) => return Err(wrong("that action has not ended; call countersign_wait")),
                Err(error) if error.code.is_transient() => return Err(error),
                Err(_) => return Err(wrong("leave this out, or send the pendingActionId of an earlier result")),
            };
            call_id = Some(digest(json!([id, tool, input])));
        }
        let mut request = PrepareRequest::new(tool, input, WriteGate::PerWrite);
        (request.conversation_id, request.call_id) = (Some(CONVERSATION.into()), call_id);
        self.prepare.prepare(request).await
    }
}
