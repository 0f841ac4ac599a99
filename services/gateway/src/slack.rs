//! Where Slack sends clicks. The execution service checks the signature, and decides.

use axum::Router;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::routing::post;
use countersign_domain::text::for_slack;
use countersign_proto::from_status;
use countersign_proto::internal::DecideFromSlackRequest;
use serde_json::json;

use crate::api::{ApiResult, Name, RawBody};
use crate::{Shared, outside_client};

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
    let answer = gateway.internal.clone().decide_from_slack(request).await.map_err(|status| from_status(&status))?;
    let answer = answer.into_inner();
    // Slack shows nothing of the answer to a click, and takes a reply at an address of its own.
    if let Some((refusal, url)) = answer.refusal.zip(answer.response_url) {
        tokio::spawn(async move {
            if let Err(error) = reply(&url, &refusal).await {
                tracing::warn!(error = %error.without_url(), "a refusal didn't reach Slack");
            }
        });
    }
    Ok(())
}

async fn reply(url: &str, refusal: &str) -> reqwest::Result<()> {
    let text = json!({"type": "plain_text", "emoji": false, "text": for_slack(&format!("Nothing was decided: {refusal:.400}."))});
    let message = json!({
        "response_type": "ephemeral",
        "replace_original": false,
        "text": "Nothing was decided.",
        "blocks": [{"type": "section", "text": text}],
    });
    outside_client()?.post(url).json(&message).send().await?.error_for_status().map(drop)
}
