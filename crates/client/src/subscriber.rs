use async_nats::jetstream::consumer::{AckPolicy, pull};
use async_nats::jetstream::{self, AckKind, Message};
use countersign_types::{ACTION_SUBJECTS, ActionEvent};
use futures::StreamExt;
use sqlx::{PgPool, Postgres, Transaction};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SubscriberError {
    #[error("NATS: {0}")]
    Nats(async_nats::Error),
    #[error("the subscriber's database: {0}")]
    Database(#[from] sqlx::Error),
}

fn nats(error: impl Into<async_nats::Error>) -> SubscriberError {
    SubscriberError::Nats(error.into())
}

/// A durable reader of `ai.action.*` whose handling of each event commits once.
///
/// JetStream may deliver an event again, and an operator may replay it. The subscriber notes each
/// `eventId` in the transaction that it hands you, and skips those that it has noted.
pub struct Subscriber {
    name: String,
    messages: pull::Stream,
    pool: PgPool,
}

/// An event, and the transaction in which to handle it. If it is dropped, the event comes again.
pub struct Delivery {
    pub event: ActionEvent,
    pub transaction: Transaction<'static, Postgres>,
    message: Message,
}

impl Subscriber {
    /// Processes that use one `name` share the events between them. A new name starts at the oldest event in the stream.
    pub async fn new(client: async_nats::Client, pool: PgPool, name: &str) -> Result<Self, SubscriberError> {
        countersign_receipts::install(&mut *pool.acquire().await?).await?;
        let jetstream = jetstream::new(client);
        let stream_name = jetstream.stream_by_subject(ACTION_SUBJECTS).await.map_err(nats)?;
        let stream = jetstream.get_stream(stream_name).await.map_err(nats)?;
        let config = pull::Config {
            durable_name: Some(name.into()),
            filter_subject: ACTION_SUBJECTS.into(),
            ack_policy: AckPolicy::Explicit,
            ..Default::default()
        };
        let consumer = stream.get_or_create_consumer(name, config).await.map_err(nats)?;
        // A short prefetch leaves work for other processes, and keeps events from timing out in the queue.
        let messages = consumer.stream().max_messages_per_batch(16).messages().await.map_err(nats)?;
        Ok(Self { name: name.into(), messages, pool })
    }

    /// The next event that this subscriber has not handled. After an error it may be called again.
    pub async fn next(&mut self) -> Result<Delivery, SubscriberError> {
        loop {
            let message = self.messages.next().await.ok_or_else(|| nats("the consumer was closed"))?.map_err(nats)?;
            let event: ActionEvent = match serde_json::from_slice(&message.payload) {
                Ok(event) => event,
                Err(error) => {
                    tracing::warn!(%error, subject = %message.subject, "skipped a message that is not an action event");
                    message.ack_with(AckKind::Term).await.map_err(nats)?;
                    continue;
                }
            };
            let mut transaction = self.pool.begin().await?;
            let note = sqlx::query(
                "INSERT INTO countersign.handled_events (subscriber, event_id) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            );
            if note.bind(&self.name).bind(event.event_id).execute(&mut *transaction).await?.rows_affected() > 0 {
                return Ok(Delivery { event, transaction, message });
            }
            message.ack().await.map_err(nats)?;
        }
    }
}

impl Delivery {
    /// The W3C trace of the request that ended the action.
    pub fn traceparent(&self) -> Option<&str> {
        Some(self.message.headers.as_ref()?.get("traceparent")?.as_str())
    }

    /// Commits your work together with the note that the event was handled.
    pub async fn commit(mut self) -> Result<(), SubscriberError> {
        // After a failed statement, Postgres takes COMMIT for ROLLBACK without an error. This one does fail.
        sqlx::query("SELECT 1").execute(&mut *self.transaction).await?;
        self.transaction.commit().await?;
        self.message.ack().await.map_err(nats)
    }
}
