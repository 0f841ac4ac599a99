//! Plain text over SMTP. Its one link opens the card, and decides nothing.

use countersign_domain::text::visible;
use lettre::message::header::ContentType;
use lettre::message::{Mailbox, MessageBuilder};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};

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
        let message = message.header(ContentType::TEXT_PLAIN).body(body(news)).map_err(Undelivered::new)?;
        self.transport.send(message).await.map(drop).map_err(Undelivered::new)
    }

    pub async fn probe(&self) -> Result<(), Undelivered> {
        let answers = self.transport.test_connection().await.map_err(Undelivered::new)?;
        if answers { Ok(()) } else { Err(Undelivered::new("the server closed the connection")) }
    }
}

/// One line, in which no mail reader finds a link. The escapes are JSON's, so a quoted value means the same.
fn inert(text: &str) -> String {
    let mut line = String::new();
    for part in visible(text).replace("://", r":\/\/").split_inclusive('.') {
        match part.strip_suffix('.').filter(|before| before.to_ascii_lowercase().ends_with("www")) {
            Some(before) => line.extend([before, r"\u002e"]),
            None => line.push_str(part),
        }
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
        assert!(!line.contains("://") && !line.contains("WWW.") && !line.contains('\n'), "{line}");
        assert_eq!(serde_json::from_str::<String>(&line).unwrap(), value);
    }
}
