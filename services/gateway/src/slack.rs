//! Where Slack sends clicks. The execution service checks the signature, and decides.

use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::routing::post;
use countersign_domain::text::for_slack;
use countersign_proto::from_status;
use countersign_proto::internal::{DecideFromSlackRequest, DecideFromSlackResponse};
use serde_json::json;
use tokio::sync::oneshot;
use tonic::Response;

use crate::api::{ApiResult, Name, RawBody};
use crate::{Shared, outside_client};

const PATIENCE: Duration = Duration::from_millis(2500);

pub fn routes() -> Router<Shared> {
    Router::new().route("/slack/{notifier}", post(take_click))
}

async fn take_click(
    State(gateway): State<Shared>,
    Name(notifier): Name,
    headers: HeaderMap,
    RawBody(body): RawBody,
) -> ApiResult<()> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
    let (timestamp, signature) = (header("x-slack-request-timestamp"), header("x-slack-signature"));
    let request = DecideFromSlackRequest { notifier, timestamp, signature, body: body.into() };
    // Slack hangs up after three seconds, and the recheck may take longer.
    let (tell, told) = oneshot::channel();
    tokio::spawn(async move {
        let answer = gateway.internal.clone().decide_from_slack(request).await.map(Response::into_inner);
        _ = tell.send(answer.as_ref().map(drop).map_err(from_status));
        // Slack shows nothing of the answer to a click, and takes a reply at an address of its own.
        if let Ok(DecideFromSlackResponse { refusal: Some(refusal), response_url: Some(url) }) = answer
            && let Err(error) = reply(&url, &refusal).await
        {
            tracing::warn!(error = %error.without_url(), "a refusal didn't reach Slack");
        }
    });
    match tokio::time::timeout(PATIENCE, told).await {
        Ok(Ok(answer)) => Ok(answer?),
        _ => Ok(()),
    }
}

async fn reply(url: &str, refusal: &str) -> reqwest::Result<()> {
    let text = json!({"type": "plain_text", "emoji": false, "text": for_slack(refusal)});
    let message = json!({
        "response_type": "ephemeral",
        "replace_original": false,
        "text": "Your click didn't go through.",
        "blocks": [{"type": "section", "text": text}],
    });
    outside_client()?.post(url).json(&message).send().await?.error_for_status().map(drop)
}
