//! Plain text over SMTP. Its one link opens the card, and decides nothing.

use std::net::IpAddr;

use countersign_domain::text::visible;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Mailbox, MessageBuilder};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use url::Url;

use crate::channel::{Undelivered, Unusable};
use crate::news::News;
use crate::progress::Occasion;

const MAX_DIFF_LINES: usize = 300;
const MAX_LINE_CHARS: usize = 2000;

pub struct Email {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    addressed: MessageBuilder,
    /// The sender's, for message ids.
    domain: String,
}

impl Email {
    pub fn new(url: &str, from: &str, to: &[String]) -> Result<Self, Unusable> {
        let advice = "the variable must hold a URL such as smtps://user:password@host or smtp://host:587?tls=required";
        let transport =
            AsyncSmtpTransport::<Tokio1Executor>::from_url(url).map_err(|_| ("url_env", advice.into()))?.build();
        if Url::parse(url).is_ok_and(|url| shows_password(&url)) {
            return Err((
                "url_env",
                "this URL would send its password in the clear; use smtps://, or add ?tls=required".into(),
            ));
        }
        let mailbox = |key, text: &str| {
            text.trim().parse::<Mailbox>().map_err(|_| (key, format!("{text:?} is not an e-mail address")))
        };
        let from = mailbox("from", from)?;
        let domain = from.email.domain().to_owned();
        let addressed =
            to.iter().try_fold(Message::builder().from(from), |message, to| Ok(message.to(mailbox("to", to)?)))?;
        Ok(Self { transport, addressed, domain })
    }

    pub async fn send(&self, news: &News<'_>) -> Result<(), Undelivered> {
        let id_of = |occasion| format!("<{}@{}>", news.id_of(occasion), self.domain);
        let mut message =
            self.addressed.clone().message_id(Some(id_of(news.occasion))).subject(inert(&news.headline()));
        if news.occasion != Occasion::Staged {
            message = message.in_reply_to(id_of(Occasion::Staged)).references(id_of(Occasion::Staged));
        }
        let mut message = message.header(ContentType::TEXT_PLAIN).body(body(news)).map_err(Undelivered::new)?;
        // It keeps out-of-office replies away.
        message
            .headers_mut()
            .insert_raw(HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".into()));
        self.transport.send(message).await.map(drop).map_err(Undelivered::new)
    }

    pub async fn probe(&self) -> Result<(), Undelivered> {
        let answers = self.transport.test_connection().await.map_err(Undelivered::new)?;
        if answers { Ok(()) } else { Err(Undelivered::new("the server closed the connection")) }
    }
}

fn shows_password(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    let has_tls = url.scheme() == "smtps" || url.query_pairs().any(|(key, value)| key == "tls" && value == "required");
    url.password().is_some() && !has_tls && !is_local
}

/// One line without what mail readers make links of. The escapes are JSON's, so a quoted value means the same.
fn inert(text: &str) -> String {
    let text = visible(text).replace("://", r":\/\/");
    let mut line = String::new();
    for (index, part) in text.split('.').enumerate() {
        let dot = match () {
            () if index == 0 => "",
            () if line.as_bytes().last_chunk::<3>().is_some_and(|last| last.eq_ignore_ascii_case(b"www")) => r"\u002e",
            // A word joiner shows as nothing, and keeps a bare host name from reading as one.
            () if part.starts_with(char::is_alphabetic) => "\u{2060}.",
            () => ".",
        };
        line.extend([dot, part]);
    }
    line
}

/// The link comes before any outside text, which could otherwise pose as the end of the message.
fn body(news: &News<'_>) -> String {
    let mut lines = vec![inert(&news.headline()), news.first().approval_url.clone(), String::new()];
    lines.extend(news.facts().iter().map(|fact| inert(fact)).chain([String::new()]));
    let mut diff = news.diff().peekable();
    for _ in 0..MAX_DIFF_LINES {
        lines.extend(diff.next_if(|line| line.chars().count() <= MAX_LINE_CHARS).as_deref().map(inert));
    }
    lines.extend(diff.peek().map(|_| "This is not all of it. The card has the whole diff.".into()));
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_makes_no_link_and_no_line_and_keeps_its_meaning() {
        let value = "see https://a.example or WWW.b.example\r\nBcc: c@example.com";
        let line = inert(&serde_json::json!(value).to_string());
        assert!(
            !line.contains("://") && !line.contains("WWW.") && !line.contains('\n') && !line.contains("a.example"),
            "{line}"
        );
        assert_eq!(serde_json::from_str::<String>(&line.replace('\u{2060}', "")).unwrap(), value);
    }

    #[test]
    fn a_password_leaves_this_machine_only_under_tls() {
        let shows = |url: &str| shows_password(&url.parse().unwrap());
        assert!(shows("smtp://a:b@mail.example:587") && shows("smtp://a:b@mail.example?tls=opportunistic"));
        let safe =
            ["smtps://a:b@mail.example", "smtp://a:b@mail.example?tls=required", "smtp://a:b@[::1]", "smtp://relay"];
        assert!(!safe.into_iter().any(shows));
    }
}
