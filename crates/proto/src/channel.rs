use std::time::Duration;

use countersign_types::{Code, Result};
use tonic::metadata::MetadataMap;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};

/// A channel that connects on first use, reconnects by itself, and notices a peer that went silent.
pub fn lazy_channel(url: &str) -> Result<Channel> {
    let invalid = || Code::InvalidRequest.error(format_args!("{url:?} is not an http:// or https:// address"));
    let endpoint = Endpoint::from_shared(url.to_owned()).map_err(|_| invalid())?;
    let endpoint = match endpoint.uri().scheme_str() {
        Some("http") => endpoint,
        Some("https") => endpoint
            .tls_config(ClientTlsConfig::new().with_native_roots())
            .map_err(|error| Code::Internal.error(error))?,
        _ => return Err(invalid()),
    };
    Ok(endpoint
        .connect_timeout(Duration::from_secs(5))
        .http2_keep_alive_interval(Duration::from_secs(30))
        .connect_lazy())
}

/// The token of an `authorization: Bearer` header.
pub fn bearer_token(metadata: &MetadataMap) -> Result<&str> {
    let header = metadata.get("authorization").and_then(|value| value.to_str().ok());
    match header.and_then(|header| header.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ => Err(Code::Unauthenticated.error("send a token in the header `authorization: Bearer <token>`")),
    }
}
