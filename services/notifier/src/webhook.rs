//! Standard Webhooks.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use countersign_domain::subject::APPROVED;
use countersign_types::Action;
use reqwest::header::CONTENT_TYPE;
use ring::hmac;
use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use url::Url;

use crate::channel::{Undelivered, Unusable, accepted};
use crate::news::News;
use crate::progress::Occasion;

/// The least that the standard allows.
const MIN_KEY_BYTES: usize = 24;

pub struct Webhook {
    http: reqwest::Client,
    url: Url,
    key: hmac::Key,
}

impl Webhook {
    pub fn new(http: reqwest::Client, url: &str, secret: &str) -> Result<Self, Unusable> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or(("url_env", "the variable doesn't hold an http(s) URL".into()))?;
        let key =
            BASE64_STANDARD.decode(secret.trim_start_matches("whsec_")).ok().filter(|key| key.len() >= MIN_KEY_BYTES);
        let advice = "the secret must be whsec_ and at least 24 bytes in base64; `openssl rand -base64 32` makes them";
        Ok(Self { http, url, key: hmac::Key::new(hmac::HMAC_SHA256, &key.ok_or(("secret_env", advice.into()))?) })
    }

    pub async fn send(&self, news: &News<'_>) -> Result<(), Undelivered> {
        let (id, sent_at, body) = (news.id(), OffsetDateTime::now_utc().unix_timestamp(), body(news).to_string());
        let signature = BASE64_STANDARD.encode(hmac::sign(&self.key, format!("{id}.{sent_at}.{body}").as_bytes()));
        let request = self.http.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        let request = request.header("webhook-id", id).header("webhook-timestamp", sent_at);
        accepted(request.header("webhook-signature", format!("v1,{signature}")).body(body)).await.map(drop)
    }

    /// Any answer shows that the way there is open, through a proxy and TLS too.
    pub async fn probe(&self) -> Result<(), Undelivered> {
        Ok(self.http.head(self.url.clone()).send().await.map(drop)?)
    }
}

fn body(news: &News<'_>) -> Value {
    let (first, time) = (news.first(), |at: OffsetDateTime| at.format(&Rfc3339).ok());
    let subject = match news.occasion {
        Occasion::Staged => "countersign.action.staged".into(),
        Occasion::Endorsed(_) => "countersign.action.endorsed".into(),
        Occasion::Expiring => "countersign.action.expiring".into(),
        Occasion::Approved => APPROVED.into(),
        Occasion::Ended => format!("ai.action.{}", news.status()),
    };
    let mut data = json!({
        "pendingActionId": first.id,
        "batchId": first.batch_id,
        "approvalUrl": first.approval_url,
        "tenantId": first.tenant_id,
        "organizationId": first.organization_id,
        "agentId": first.agent_id,
        "userId": first.created_by_user_id,
        "conversationId": first.conversation_id,
        "summary": news.summary(),
        "expiresAt": time(first.expires_at),
        "approvals": news.standing.approvals,
        "approvalsNeeded": news.approvals_needed(),
        "resolvedByUserId": first.resolved_by_user_id,
        "supersededBy": first.superseded_by,
        "actions": news.actions.iter().map(|action| call(action, news.shows_diff)).collect::<Value>(),
    });
    if news.shows_diff {
        (data["title"], data["reason"]) = (json!(news.title), json!(news.reason()));
    }
    json!({"type": subject, "timestamp": time(news.happened_at()), "data": data})
}

fn call(action: &Action, shows_diff: bool) -> Value {
    let mut call = json!({
        "pendingActionId": action.id,
        "callId": action.call_id,
        "metadata": action.metadata,
        "toolName": action.tool_name,
        "status": action.status,
        "recordCount": action.records.len(),
        "errorCode": action.failure().map(|failure| &failure.code),
    });
    if shows_diff {
        (call["intent"], call["input"]) = (json!(action.intent), action.input.clone());
        (call["records"], call["sideEffectsSummary"]) = (json!(action.records), json!(action.side_effects_summary));
    }
    call
}
