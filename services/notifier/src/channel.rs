//! What the three kinds of notifier share.

use std::fmt;
use std::time::Duration;

use countersign_domain::config::{Destination, Notifier, Problem};
use countersign_domain::text::visible;
use reqwest::header::RETRY_AFTER;
use reqwest::{RequestBuilder, Response};

use crate::email::Email;
use crate::news::News;
use crate::progress::{Audience, Told};
use crate::slack::Slack;
use crate::webhook::Webhook;

const TIME_LIMIT: Duration = Duration::from_secs(10);

pub enum Channel {
    Webhook(Webhook),
    Slack(Slack),
    Email(Box<Email>),
}

/// Why a message didn't arrive. It is logged and stored, so it names no URL, which may be a secret.
pub struct Undelivered {
    why: String,
    pub retry_after: Option<Duration>,
}

impl Undelivered {
    pub fn new(why: impl fmt::Display) -> Self {
        Self { why: visible(&format!("{:.300}", why.to_string())), retry_after: None }
    }
}

impl fmt::Display for Undelivered {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.why.fmt(out)
    }
}

impl From<reqwest::Error> for Undelivered {
    fn from(error: reqwest::Error) -> Self {
        Self::new(format_args!("{:#}", anyhow::Error::from(error.without_url())))
    }
}

/// A key of the notifier's section, and what is wrong with its value.
pub type Unusable = (&'static str, String);

impl Channel {
    pub fn new(name: &str, notifier: &Notifier, variable: impl Fn(&str) -> Option<String>) -> Result<Self, Problem> {
        let value = |key, name: &str| {
            variable(name).map(|value| value.trim().to_owned()).ok_or_else(|| (key, format!("{name} is not set")))
        };
        let http = || {
            let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
            client.user_agent("Countersign").build().map_err(|error| ("kind", error.to_string()))
        };
        let channel = || -> Result<Self, Unusable> {
            Ok(match &notifier.destination {
                Destination::Webhook { url_env, secret_env } => Self::Webhook(Webhook::new(
                    http()?,
                    &value("url_env", url_env)?,
                    &value("secret_env", secret_env)?,
                )?),
                Destination::Slack { token_env, channel, api_url, buttons } => Self::Slack(Slack {
                    http: http()?,
                    api_url: api_url.clone(),
                    token: value("token_env", token_env)?,
                    channel: channel.clone(),
                    has_buttons: buttons.is_some(),
                }),
                Destination::Email { url_env, from, to } => {
                    Self::Email(Email::new(&value("url_env", url_env)?, from, to)?.into())
                }
            })
        };
        channel().map_err(|(key, why)| {
            Problem::new(&["notifiers", name, key], why, "give it a value that the notifier can use")
        })
    }

    pub fn audience(&self) -> Audience {
        match self {
            Self::Webhook(_) => Audience::Program,
            Self::Slack(_) => Audience::Chat,
            Self::Email(_) => Audience::Mailbox,
        }
    }

    pub async fn send(&self, news: &News<'_>, told: &mut Told) -> Result<(), Undelivered> {
        in_time(async {
            match self {
                Self::Webhook(webhook) => webhook.send(news).await,
                Self::Slack(slack) => slack.send(news, &mut told.slack_message).await,
                Self::Email(email) => email.send(news).await,
            }
        })
        .await
    }

    /// Sends nothing.
    pub async fn probe(&self) -> Result<(), Undelivered> {
        in_time(async {
            match self {
                Self::Webhook(webhook) => webhook.probe().await,
                Self::Slack(slack) => slack.probe().await,
                Self::Email(email) => email.probe().await,
            }
        })
        .await
    }
}

async fn in_time(work: impl Future<Output = Result<(), Undelivered>>) -> Result<(), Undelivered> {
    let late = |_| Undelivered::new(format_args!("no answer within {} s", TIME_LIMIT.as_secs()));
    tokio::time::timeout(TIME_LIMIT, work).await.map_err(late)?
}

/// Only a status from 200 to 299 counts as delivered.
pub async fn accepted(request: RequestBuilder) -> Result<Response, Undelivered> {
    let response = request.send().await?;
    if response.status().is_success() {
        return Ok(response);
    }
    let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let refused = Undelivered::new(format_args!("it answered {}", response.status()));
    Err(Undelivered { retry_after: seconds.map(Duration::from_secs), ..refused })
}
