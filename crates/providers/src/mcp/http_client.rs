//! rmcp's HTTP client, but for requests about tools. It hides their status, which says whether one was turned away.

use std::collections::HashMap;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue};
use rmcp::ServiceError;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ErrorCode, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    HttpStatusError, SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::{Sse, SseStream};

type Failure = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;

/// The errors by which a server says that it has not begun a call.
pub const NOT_BEGUN: [ErrorCode; 2] = [ErrorCode::METHOD_NOT_FOUND, ErrorCode::INVALID_PARAMS];

/// Statuses that refuse a request unread. A proxy may give others after the tool has run.
const AT_THE_DOOR: [u16; 12] = [400, 401, 403, 404, 405, 406, 410, 413, 415, 421, 429, 431];

#[derive(Clone)]
pub struct HttpClient {
    pub http: reqwest::Client,
    pub max_answer: usize,
}

/// Whether the request provably never reached a tool.
pub fn was_turned_away(error: &ServiceError) -> bool {
    let ServiceError::TransportSend(sending) = error else { return false };
    match sending.error.downcast_ref::<Failure>() {
        Some(Failure::Client(error)) => error.is_connect(),
        Some(Failure::HttpStatus(error)) => AT_THE_DOOR.contains(&error.status),
        Some(_) => false,
        // A child process that has gone.
        None => sending
            .error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe),
    }
}

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        let id = match &message {
            JsonRpcMessage::Request(sent)
                if matches!(sent.request, ClientRequest::CallToolRequest(_) | ClientRequest::ListToolsRequest(_)) =>
            {
                &sent.id
            }
            _ => return self.http.post_message(uri, message, session, token, headers).await,
        };
        let request = self.http.post(&*uri).header(ACCEPT, "text/event-stream, application/json");
        let request = token
            .into_iter()
            .fold(request.headers(headers.into_iter().collect()), |request, token| request.bearer_auth(token));
        let request = session.iter().fold(request, |request, session| request.header("mcp-session-id", &**session));
        let response = request.json(&message).send().await?;

        let (status, kind) = (response.status(), response.headers().get(CONTENT_TYPE));
        let is_stream = kind.is_some_and(|kind| kind.as_bytes().to_ascii_lowercase().starts_with(b"text/event-stream"));
        let mut room = self.max_answer;
        let body = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(std::io::Error::other)?;
            room = room.checked_sub(chunk.len()).ok_or_else(|| std::io::Error::other("the answer is too large"))?;
            Ok::<_, std::io::Error>(chunk)
        });
        if status.is_success() && is_stream {
            return Ok(StreamableHttpPostResponse::Sse(SseStream::from_bytes_stream(body).boxed(), None));
        }
        let body = body.map_ok(Vec::from).try_concat().await;
        if status.is_success() {
            return Ok(StreamableHttpPostResponse::Json(serde_json::from_slice(&body?)?, None));
        }
        match serde_json::from_slice(&body.unwrap_or_default()) {
            Ok(ServerJsonRpcMessage::Error(own))
                if own.id.as_ref() == Some(id) && NOT_BEGUN.contains(&own.error.code) =>
            {
                Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::Error(own), None))
            }
            _ => Err(HttpStatusError::new(status.as_u16(), None).into()),
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        self.http.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>, Failure> {
        self.http.get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, self.max_answer).await
    }
}
