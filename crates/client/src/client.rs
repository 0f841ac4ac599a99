use std::time::Duration;

use countersign_proto::v1::execution_service_client::ExecutionServiceClient;
use countersign_proto::v1::prepare_service_client::PrepareServiceClient;
use countersign_proto::{Wire, from_status, lazy_channel};
use countersign_types::{Code, Result};
use tonic::metadata::{AsciiMetadataValue, MetadataMap};
use tonic::transport::Channel;
use tonic::{Extensions, Request, Response, Status};

/// A connection to the gate, as one agent or one person. Clones share the connection.
#[derive(Debug, Clone)]
pub struct Client {
    channel: Channel,
    metadata: MetadataMap,
}

impl Client {
    /// Connects on first use. It must be called inside a Tokio runtime.
    pub fn new(url: &str, token: &str) -> Result<Self> {
        Self { channel: lazy_channel(url)?, metadata: MetadataMap::new() }.with_token(token)
    }

    /// Reads `COUNTERSIGN_URL` and `COUNTERSIGN_TOKEN`.
    pub fn from_env() -> Result<Self> {
        let read =
            |name| std::env::var(name).map_err(|_| Code::InvalidRequest.error(format_args!("{name} is not set")));
        Self::new(&read("COUNTERSIGN_URL")?, &read("COUNTERSIGN_TOKEN")?)
    }

    /// The same connection, for another caller.
    pub fn with_token(&self, token: &str) -> Result<Self> {
        let header = AsciiMetadataValue::try_from(format!("Bearer {}", token.trim()));
        let mut header =
            header.map_err(|_| Code::Unauthenticated.error("the token holds characters that no JWT has"))?;
        header.set_sensitive(true);
        let mut client = self.clone();
        client.metadata.insert("authorization", header);
        Ok(client)
    }

    /// Makes the gate's work part of a W3C trace. A value that can't be a header is ignored.
    pub fn with_traceparent(mut self, traceparent: &str) -> Self {
        if let Ok(header) = traceparent.parse() {
            self.metadata.insert("traceparent", header);
        }
        self
    }

    pub(crate) fn request<T>(&self, message: T) -> Request<T> {
        Request::from_parts(self.metadata.clone(), Extensions::new(), message)
    }

    // The gate bounds its own answers, by settings that a client can't know.

    pub(crate) fn prepare_service(&self) -> PrepareServiceClient<Channel> {
        PrepareServiceClient::new(self.channel.clone()).max_decoding_message_size(usize::MAX)
    }

    pub(crate) fn execution_service(&self) -> ExecutionServiceClient<Channel> {
        ExecutionServiceClient::new(self.channel.clone()).max_decoding_message_size(usize::MAX)
    }
}

pub(crate) fn message<P>(response: Result<Response<P>, Status>) -> Result<P> {
    response.map(Response::into_inner).map_err(|status| from_status(&status))
}

pub(crate) fn answer<P, T: Wire<P>>(response: Result<Response<P>, Status>) -> Result<T> {
    T::from_wire(message(response)?)
}

pub(crate) fn whole_seconds(duration: Duration) -> u32 {
    duration.as_secs().try_into().unwrap_or(u32::MAX)
}

/// Repeats a call that is safe to repeat for up to a minute, which outlasts a restart of the gate.
pub(crate) async fn patiently<T, F: Future<Output = Result<T>>>(call: impl Fn() -> F) -> Result<T> {
    for _ in 0..120 {
        match call().await {
            Err(error) if error.code.is_transient() => tokio::time::sleep(Duration::from_millis(500)).await,
            other => return other,
        }
    }
    call().await
}
