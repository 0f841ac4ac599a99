use std::sync::Arc;

use async_nats::Client;
use async_nats::connection::State;
use countersign_domain::action::Staged;
use countersign_domain::ids::{ActionId, BatchId, ProposalId};
use countersign_domain::subject::APPROVED;
use futures::{FutureExt, StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::{Nats, Topic, Waiters};

const STAGED: &str = "countersign.action.staged";
const CHANGED: &str = "countersign.action.changed";

/// A hint that an action is worth reading again. It may be lost, so the store is polled too.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Notice {
    pending_action_id: ActionId,
    batch_id: Option<BatchId>,
    tenant_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Offer {
    agent_id: String,
    tenant_id: String,
}

impl Notice {
    fn of(action: &Staged) -> Self {
        Self { pending_action_id: action.id, batch_id: action.batch_id, tenant_id: action.requester.tenant_id.clone() }
    }

    fn wake(self, waiters: &Waiters) {
        let id = self.pending_action_id;
        let topics = [Topic::End(ProposalId::Action(id)), Topic::Offer(id), Topic::Tenant(self.tenant_id)];
        waiters.wake(topics.into_iter().chain(self.batch_id.map(|id| Topic::End(ProposalId::Batch(id)))));
    }
}

/// One process's link to NATS, if it has one, and to its own waiters.
#[derive(Clone)]
pub struct Bus {
    pub(crate) client: Option<Client>,
    pub(crate) outbox_grew: Arc<Notify>,
    pub waiters: Waiters,
}

impl Bus {
    /// Doesn't wait for the server: NATS being down delays events and stops nothing else.
    pub async fn connect(nats: Option<Nats>) -> Result<Self, async_nats::ConnectError> {
        let client = match nats {
            Some(nats) => Some(nats.connect_in_background().await?),
            None => None,
        };
        Ok(Self { client, outbox_grew: Arc::default(), waiters: Waiters::default() })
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
        Notice::of(action).wake(&self.waiters);
    }

    /// Other replicas' workers learn of it by its event.
    pub fn offered(&self, action: &Staged) {
        self.changed(action);
        self.wake_relay();
        self.waiters.wake(Topic::of_offer((action.requester.agent_id.clone(), action.requester.tenant_id.clone())));
    }

    /// Other replicas learn of it by its event, which this hurries along.
    pub fn ended(&self, action: &Staged) {
        self.wake_relay();
        Notice::of(action).wake(&self.waiters);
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
            if let Ok(notice) = serde_json::from_slice::<Notice>(&message.payload) {
                notice.wake(&self.waiters);
            }
            if message.subject.as_str() == APPROVED
                && let Ok(Offer { agent_id, tenant_id }) = serde_json::from_slice(&message.payload)
            {
                self.waiters.wake(Topic::of_offer((agent_id, tenant_id)));
            }
        }
        Ok(())
    }
}
