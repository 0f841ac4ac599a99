use std::collections::HashSet;
use std::time::Duration;

use async_nats::jetstream::context::{GetStreamByNameErrorKind, PublishAckFuture};
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::{self, Context, stream};
use async_nats::{Client, Error};
use countersign_domain::config::Config;
use countersign_domain::subject::foreseen_subjects;
use countersign_store::{OutboxEvent, Payload};
use countersign_types::ACTION_SUBJECTS;

use crate::message;

const ACTION_STREAM: &str = "COUNTERSIGN_ACTIONS";
/// Holds providers' events, unless a stream of the operator's already covers their subjects.
const DOMAIN_STREAM: &str = "COUNTERSIGN_DOMAIN_EVENTS";

/// Publishes to JetStream, and sees to it that a stream is there.
pub struct Publisher {
    client: Client,
    jetstream: Context,
    has_action_stream: bool,
    covered_subjects: HashSet<String>,
}

pub struct Acked {
    pub row_id: i64,
    /// JetStream had the message already, and dropped this copy.
    pub duplicate: bool,
}

/// Only for a stream that the gate creates. One that exists is left as its operator made it.
fn stream_config(name: &str, subject: &str) -> stream::Config {
    stream::Config {
        name: name.into(),
        subjects: vec![subject.into()],
        max_age: Duration::from_secs(30 * 24 * 60 * 60),
        ..Default::default()
    }
}

impl Publisher {
    pub fn new(client: Client) -> Self {
        Self {
            jetstream: jetstream::new(client.clone()),
            client,
            has_action_stream: false,
            covered_subjects: HashSet::new(),
        }
    }

    pub async fn ensure_action_stream(&mut self) -> Result<(), Error> {
        if !self.has_action_stream {
            // An operator's own stream may cover the subjects, under any name.
            if self.jetstream.stream_by_subject(ACTION_SUBJECTS).await.is_err() {
                self.jetstream.get_or_create_stream(stream_config(ACTION_STREAM, ACTION_SUBJECTS)).await?;
            }
            self.has_action_stream = true;
        }
        Ok(())
    }

    /// Sees to the streams before any event needs them, so that a subscriber can start first.
    pub async fn declare_streams(&mut self, config: &Config) -> Result<(), Error> {
        self.ensure_action_stream().await?;
        for subject in foreseen_subjects(config) {
            self.cover(&subject).await?;
        }
        Ok(())
    }

    /// Sends them all, then waits for the acks. An event that fails is logged and left out.
    pub async fn publish(&mut self, events: Vec<OutboxEvent>) -> Vec<Acked> {
        let mut sent = Vec::new();
        for event in events {
            sent.push((event.row_id, event.event_id, self.send(event).await));
        }
        let acks = sent.into_iter().map(async |(row_id, event_id, sent)| {
            let ack = async { Ok::<_, Error>(sent?.await?) }.await;
            let ack = ack.inspect_err(|error| tracing::warn!(%event_id, %error, "an event was not published")).ok()?;
            Some(Acked { row_id, duplicate: ack.duplicate })
        });
        let acks = futures::future::join_all(acks).await;
        if acks.iter().any(Option::is_none) {
            // The server may have come back without its streams.
            self.has_action_stream = false;
            self.covered_subjects.clear();
        }
        acks.into_iter().flatten().collect()
    }

    async fn send(&mut self, event: OutboxEvent) -> Result<PublishAckFuture, Error> {
        // For the headers, and for the fields that the gate adds to a provider's payload.
        const RESERVED_BYTES: usize = 8 << 10;
        let subject = message::subject(&event);
        if matches!(event.payload, Payload::Domain { .. }) {
            self.cover(&subject).await?;
        }
        let mut publish = PublishMessage::build().message_id(event.event_id.to_string());
        if let Some(traceparent) = &event.traceparent {
            publish = publish.header("traceparent", traceparent.as_str());
        }
        let body = message::body(event, self.client.max_payload().saturating_sub(RESERVED_BYTES));
        Ok(self.jetstream.send_publish(subject, publish.payload(body.into())).await?)
    }

    async fn cover(&mut self, subject: &str) -> Result<(), Error> {
        if self.covered_subjects.contains(subject) {
            return Ok(());
        }
        match self.jetstream.stream_by_subject(subject).await {
            Ok(_) => {}
            Err(error) if error.kind() == GetStreamByNameErrorKind::NotFound => {
                let stream = self.jetstream.get_or_create_stream(stream_config(DOMAIN_STREAM, subject)).await?;
                let mut config = stream.cached_info().config.clone();
                if !config.subjects.iter().any(|covered| covered == subject) {
                    config.subjects.push(subject.into());
                    self.jetstream.update_stream(config).await?;
                }
            }
            Err(error) => return Err(error.into()),
        }
        self.covered_subjects.insert(subject.into());
        Ok(())
    }
}
