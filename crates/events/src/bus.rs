use std::sync::Arc;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, ConnectOptions, ServerAddr};
use countersign_domain::action::{ProposalId, Staged};
use futures::{FutureExt, StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, broadcast};
use uuid::Uuid;

const STAGED: &str = "countersign.action.staged";
const CHANGED: &str = "countersign.action.changed";

/// A hint that an action is worth reading again. It may be lost, so a waiter also polls.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    pub pending_action_id: Uuid,
    pub batch_id: Option<Uuid>,
    pub tenant_id: String,
}

impl Notice {
    fn of(action: &Staged) -> Self {
        Self { pending_action_id: action.id, batch_id: action.batch_id, tenant_id: action.requester.tenant_id.clone() }
    }

    pub fn concerns(&self, id: ProposalId) -> bool {
        match id {
            ProposalId::Action(id) => self.pending_action_id == id,
            ProposalId::Batch(id) => self.batch_id == Some(id),
        }
    }
}

/// One process's link to NATS, if it has one, and to its own waiters.
#[derive(Clone)]
pub struct Bus {
    pub(crate) client: Option<Client>,
    pub(crate) outbox_grew: Arc<Notify>,
    notices: broadcast::Sender<Notice>,
}

/// async-nats leaves a URL's user and password unused.
pub fn connect_options(server: &ServerAddr) -> ConnectOptions {
    match (server.username(), server.password()) {
        (Some(user), Some(password)) => ConnectOptions::with_user_and_password(user.into(), password.into()),
        (Some(token), None) => ConnectOptions::with_token(token.into()),
        _ => ConnectOptions::new(),
    }
}

impl Bus {
    /// Doesn't wait for the server: NATS being down delays events and stops nothing else.
    pub async fn connect(server: Option<ServerAddr>) -> Result<Self, async_nats::ConnectError> {
        let client = match server {
            Some(server) => Some(connect_options(&server).retry_on_initial_connect().connect(server).await?),
            None => None,
        };
        Ok(Self { client, outbox_grew: Arc::default(), notices: broadcast::Sender::new(1024) })
    }

    pub(crate) fn connected(&self) -> Option<&Client> {
        self.client.as_ref().filter(|client| client.connection_state() == State::Connected)
    }

    pub fn staged(&self, action: &Staged) {
        self.announce(STAGED, action);
    }

    /// For a step that has no event of its own.
    pub fn changed(&self, action: &Staged) {
        self.announce(CHANGED, action);
        _ = self.notices.send(Notice::of(action));
    }

    /// Other replicas learn of it by its event, which this hurries along.
    pub fn ended(&self, action: &Staged) {
        self.wake_relay();
        _ = self.notices.send(Notice::of(action));
    }

    pub fn wake_relay(&self) {
        self.outbox_grew.notify_one();
    }

    fn announce(&self, subject: &'static str, action: &Staged) {
        if let (Some(client), Ok(payload)) = (self.connected(), serde_json::to_vec(&Notice::of(action))) {
            // If the client's queue is full, the notice is dropped rather than waited for.
            _ = tokio::task::unconstrained(client.publish(subject, payload.into())).now_or_never();
        }
    }

    /// Hands other processes' notices and events to this one's waiters, for as long as it is polled.
    pub async fn listen(&self) -> Result<(), async_nats::SubscribeError> {
        let Some(client) = &self.client else { return Ok(()) };
        let mut messages =
            stream::select(client.subscribe("countersign.action.*").await?, client.subscribe("ai.action.*").await?);
        while let Some(message) = messages.next().await {
            if let Ok(notice) = serde_json::from_slice(&message.payload) {
                _ = self.notices.send(notice);
            }
        }
        Ok(())
    }

    /// Subscribe before reading the store, so that no change falls between the two.
    pub fn subscribe(&self) -> Notices {
        Notices(self.notices.subscribe())
    }
}

pub struct Notices(broadcast::Receiver<Notice>);

impl Notices {
    /// Returns on a notice that matters, or when it is time to poll.
    pub async fn next(&mut self, matters: impl Fn(&Notice) -> bool) {
        const POLL: Duration = Duration::from_secs(1);
        let wanted = async { while self.0.recv().await.is_ok_and(|notice| !matters(&notice)) {} };
        _ = tokio::time::timeout(POLL, wanted).await;
        // The read that follows covers whatever else is queued.
        self.0 = self.0.resubscribe();
    }
}
