//! One Slack message for a proposal, kept up to date.

use countersign_domain::text::for_slack;
use countersign_types::Status;
use serde_json::{Value, json};
use url::Url;

use crate::channel::{Undelivered, accepted};
use crate::news::News;
use crate::progress::Occasion;

/// Slack's limit on a section's text.
const SECTION_CHARS: usize = 3000;
/// Slack allows 50 blocks, but refuses a message whose text comes to much more than this.
const DIFF_SECTIONS: usize = 3;

/// The error is Slack's own name for a refusal, which comes with the status 200.
type Answer = Result<Value, String>;

pub struct Slack {
    pub http: reqwest::Client,
    pub api_url: Url,
    pub token: String,
    pub channel: String,
    pub has_buttons: bool,
}

impl Slack {
    /// `posted` has the ids of the channel and the message, once there is one.
    pub async fn send(&self, news: &News<'_>, posted: &mut Option<(String, String)>) -> Result<(), Undelivered> {
        let answer = match self.put(news, DIFF_SECTIONS, posted).await? {
            // Not all of Slack's limits are documented, and no diff may keep the news from arriving.
            Err(error) if ["invalid_blocks", "msg_blocks_too_long", "msg_too_long"].contains(&&*error) => {
                self.put(news, 0, posted).await?
            }
            answer => answer,
        };
        answer.map(drop).map_err(refused)
    }

    async fn put(
        &self,
        news: &News<'_>,
        room: usize,
        posted: &mut Option<(String, String)>,
    ) -> Result<Answer, Undelivered> {
        let (text, blocks) = (for_slack(&news.headline()), blocks(news, self.has_buttons, room));
        let message = |channel: &str| json!({"channel": channel, "text": text, "mrkdwn": false, "parse": "none", "unfurl_links": false, "unfurl_media": false});
        if let Some((channel, ts)) = posted {
            let mut message = message(channel);
            // An edit notifies nobody, and a reply only those in its thread unless it is broadcast.
            if news.occasion == Occasion::Expiring {
                (message["thread_ts"], message["reply_broadcast"]) = (json!(ts), json!(true));
                return self.call("chat.postMessage", &message).await;
            }
            (message["ts"], message["blocks"]) = (json!(ts), blocks.clone());
            match self.call("chat.update", &message).await? {
                Err(error) if ["message_not_found", "cant_update_message", "edit_window_closed"].contains(&&*error) => {
                }
                answer => return Ok(answer),
            }
        }
        let mut message = message(&self.channel);
        message["blocks"] = blocks;
        let answer = self.call("chat.postMessage", &message).await?;
        if let Ok(new) = &answer {
            *posted = new["channel"].as_str().zip(new["ts"].as_str()).map(|(channel, ts)| (channel.into(), ts.into()));
        }
        Ok(answer)
    }

    pub async fn probe(&self) -> Result<(), Undelivered> {
        self.call("auth.test", &json!({})).await?.map(drop).map_err(refused)
    }

    async fn call(&self, method: &str, body: &Value) -> Result<Answer, Undelivered> {
        let url = format!("{}/{method}", self.api_url.as_str().trim_end_matches('/'));
        let request =
            self.http.post(url).bearer_auth(&self.token).header("content-type", "application/json; charset=utf-8");
        let answer: Value = accepted(request.body(body.to_string())).await?.json().await?;
        Ok(if answer["ok"] == true { Ok(answer) } else { Err(answer["error"].as_str().unwrap_or_default().into()) })
    }
}

fn refused(error: String) -> Undelivered {
    Undelivered::new(format_args!("Slack answered {error}"))
}

/// Slack finds no mention, link or format in this kind of text.
fn plain(text: &str) -> Value {
    json!({"type": "plain_text", "text": text, "emoji": false})
}

/// Whole lines, in as many sections as a message has room for, and whether that was all of them.
fn sections(lines: impl Iterator<Item = String>, room: usize) -> (Vec<String>, bool) {
    let (mut sections, length) = (Vec::<String>::new(), |text: &str| text.encode_utf16().count());
    for line in lines.map(|line| for_slack(&line)).filter(|line| !line.is_empty()) {
        let has_room = sections.len() < room && length(&line) <= SECTION_CHARS;
        match sections.last_mut().filter(|last| length(last) + length(&line) < SECTION_CHARS) {
            Some(last) => last.extend(["\n", &line]),
            None if has_room => sections.push(line),
            None => return (sections, false),
        }
    }
    (sections, true)
}

fn blocks(news: &News<'_>, has_buttons: bool, room: usize) -> Value {
    let (facts, _) = sections([news.headline()].into_iter().chain(news.facts()), 1);
    let (diff, is_whole) = sections(news.diff(), room);
    let rest = (!is_whole).then(|| "This is not all of it. The card has the whole diff.".to_owned());
    let texts = facts
        .into_iter()
        .chain(diff)
        .chain(rest)
        .map(|text| json!({"type": "section", "text": plain(&text), "expand": true}));

    let may_decide = has_buttons && is_whole && !news.has_left_out && news.status() == Status::Pending;
    let mut buttons = if may_decide { decisions(news).into() } else { Vec::new() };
    buttons.push(json!({"type": "button", "action_id": "open", "text": plain("Open the card"), "url": news.first().approval_url}));
    texts.chain([json!({"type": "actions", "elements": buttons})]).collect()
}

fn decisions(news: &News<'_>) -> [Value; 2] {
    let button = |verb, label, style| json!({"type": "button", "action_id": verb, "text": plain(label), "style": style, "value": news.proposal_id.label()});
    let label = if news.deletes() { "Approve and delete" } else { "Approve" };
    let mut approve = button("approve", label, "primary");
    if news.is_dangerous() {
        approve["confirm"] = json!({
            "title": plain("Approve a dangerous change?"),
            "text": plain("It deletes records, or uses a tool that is marked as dangerous."),
            "confirm": plain(label),
            "deny": plain("Not now"),
            "style": "danger",
        });
    }
    [approve, button("reject", "Reject", "danger")]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_counts_as_whole_only_if_every_line_fits_once_it_is_escaped() {
        let fit = |line: &str, count| sections(std::iter::repeat_n(line.to_owned(), count), DIFF_SECTIONS);
        assert_eq!(fit("<!here>", 2), (vec!["&lt;!here&gt;\n&lt;!here&gt;".into()], true));
        assert!(fit(&"a".repeat(3000), 3).1);
        assert!(!fit(&"a".repeat(3000), 4).1 && !fit(&"&".repeat(601), 1).1 && !fit(&"🦀".repeat(1501), 1).1);
    }
}
