//! A click on Approve or Reject in Slack. It is verified here, so that the notifier holds nothing that could approve.

use countersign_domain::approval::Approvers;
use countersign_domain::caller::{Caller, VIEW};
use countersign_domain::config::{Notifier, SlackButtons};
use countersign_domain::ids::ProposalId;
use countersign_domain::verdict::Selection;
use countersign_proto::internal::{DecideFromSlackRequest, DecideFromSlackResponse};
use countersign_types::{Code, Result};
use ring::hmac;
use serde_json::Value;
use time::OffsetDateTime;

use crate::Execution;

/// Slack's own advice against replays.
const MAX_AGE_SECONDS: u64 = 5 * 60;

fn is_genuine(
    secret: &str,
    DecideFromSlackRequest { timestamp, signature, body, .. }: &DecideFromSlackRequest,
) -> bool {
    let now = OffsetDateTime::now_utc().unix_timestamp();
    let is_fresh = timestamp.parse().is_ok_and(|sent| now.abs_diff(sent) <= MAX_AGE_SECONDS);
    let tag = signature.strip_prefix("v0=").and_then(|tag| hex::decode(tag).ok());
    let (key, signed) =
        (hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), [b"v0:", timestamp.as_bytes(), b":", body].concat());
    is_fresh && tag.is_some_and(|tag| hmac::verify(&key, &signed, &tag).is_ok())
}

impl Execution {
    pub async fn take_click(&self, request: &DecideFromSlackRequest) -> Result<DecideFromSlackResponse> {
        let notifier = self.gate.config.notifiers.get(&request.notifier);
        let is_signed = self.slack_secrets.get(&request.notifier).is_some_and(|secret| is_genuine(secret, request));
        let Some((notifier, buttons)) = notifier.zip(notifier.and_then(Notifier::buttons)).filter(|_| is_signed) else {
            return Err(Code::Unauthenticated.error("this is not a fresh request that Slack signed for this notifier"));
        };
        let field = url::form_urlencoded::parse(&request.body).find(|(name, _)| name == "payload");
        let click: Value = field.and_then(|(_, json)| serde_json::from_str(&json).ok()).unwrap_or_default();
        // Slack also reports a click on the link, and checks the address with a request of its own.
        let Some(verb @ ("approve" | "reject")) = click["actions"][0]["action_id"].as_str() else {
            return Ok(DecideFromSlackResponse::default());
        };
        let error = self.decide_as_clicked(notifier, buttons, &click, verb == "approve").await.err();
        Ok(DecideFromSlackResponse {
            refusal: error.map(|error| match error.code.http_status() {
                // The decision may have been stored before the failure.
                500.. => format!("Open the card to see whether this was decided: {:.400}.", error.message),
                _ => format!("Nothing was decided: {:.400}.", error.message),
            }),
            response_url: click["response_url"].as_str().map(Into::into),
        })
    }

    async fn decide_as_clicked(
        &self,
        notifier: &Notifier,
        buttons: &SlackButtons,
        click: &Value,
        approves: bool,
    ) -> Result<()> {
        let person = click["user"]["id"].as_str().and_then(|id| buttons.people.get(id));
        let person =
            person.ok_or_else(|| Code::Forbidden.error("the gate's configuration doesn't know your Slack account"))?;
        person.require(VIEW)?;
        let id = ProposalId::from_label(click["actions"][0]["value"].as_str().unwrap_or_default())?;
        let proposal = self.gate.store.load(&person.tenant_id, id).await?;
        Approvers::of(&proposal, &self.gate.config).check_involved(person)?;
        if !notifier.covers(&proposal) {
            return Err(Code::Forbidden.error("this action can't be decided from here"));
        }
        if !approves {
            return self.cancel(&Caller::Person(person.clone()), id, None).await.map(drop);
        }
        // Slack gives an answer three seconds. The message says how the run went.
        self.confirm(person.clone(), id, Selection::Everything, Some(0)).await.map(drop)
    }
}
