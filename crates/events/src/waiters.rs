//! A process's waiting requests, by what they wait for. An idle one costs no query of its own.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use countersign_domain::ids::{ActionId, ProposalId};
use countersign_sharing::lock;
use countersign_store::Store;
use countersign_types::Result;
use tokio::sync::watch;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    End(ProposalId),
    /// That the action may be claimed, or has ended.
    Offer(ActionId),
    /// That some action of this agent may be claimed, in this tenant or in any.
    Claimable {
        agent_id: String,
        tenant_id: Option<String>,
    },
    /// Any step of any of the tenant's actions.
    Tenant(String),
}

impl Topic {
    pub(crate) fn of_offer((agent_id, tenant_id): (String, String)) -> [Self; 2] {
        [Some(tenant_id), None].map(|tenant_id| Self::Claimable { agent_id: agent_id.clone(), tenant_id })
    }
}

#[derive(Clone, Default)]
pub struct Waiters(Arc<Shared>);

#[derive(Default)]
struct Shared {
    topics: Mutex<HashMap<Topic, watch::Sender<()>>>,
    /// How far the polls have followed the tenants.
    cursor: Mutex<Option<String>>,
}

pub struct Watch {
    of: Waiters,
    topic: Topic,
    woken: watch::Receiver<()>,
}

impl Waiters {
    /// Watch before reading the store, so that no change falls between the two.
    pub fn watch(&self, topic: Topic) -> Watch {
        let woken = lock(&self.0.topics).entry(topic.clone()).or_default().subscribe();
        Watch { of: self.clone(), topic, woken }
    }

    pub(crate) fn wake(&self, topics: impl IntoIterator<Item = Topic>) {
        let watched = lock(&self.0.topics);
        topics.into_iter().filter_map(|topic| watched.get(&topic)).for_each(|waiters| waiters.send_replace(()));
    }

    /// Asks the store on behalf of all waiters, in case a notice was lost.
    pub async fn poll(&self, store: &Store) -> Result<()> {
        let (mut proposals, mut offers, mut agents, mut tenants) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for topic in lock(&self.0.topics).keys() {
            match topic {
                Topic::End(id) => proposals.push(*id),
                Topic::Offer(id) => offers.push(*id),
                Topic::Claimable { agent_id, .. } => agents.push(agent_id.clone()),
                Topic::Tenant(id) => tenants.push(id.clone()),
            }
        }
        if !proposals.is_empty() || !offers.is_empty() {
            let moved: HashSet<_> = store.awaited(&proposals, &offers).await?.into_iter().collect();
            self.wake(proposals.into_iter().filter(|id| moved.contains(&id.uuid())).map(Topic::End));
            self.wake(offers.into_iter().filter(|id| moved.contains(&id.0)).map(Topic::Offer));
        }
        if !agents.is_empty() {
            agents.sort_unstable();
            agents.dedup();
            self.wake(store.agents_with_offers(&agents).await?.into_iter().flat_map(Topic::of_offer));
        }
        let cursor = lock(&self.0.cursor).take();
        if !tenants.is_empty() {
            let (changed, next) = store.changed_tenants(&tenants, cursor.as_deref()).await?;
            *lock(&self.0.cursor) = Some(next);
            // A tenant that came to be watched during the query wasn't asked about, and the next cursor may be past its change.
            let asked: HashSet<_> = tenants.into_iter().map(Topic::Tenant).collect();
            let is_new = |topic: &&Topic| matches!(topic, Topic::Tenant(_)) && !asked.contains(topic);
            let new: Vec<_> = lock(&self.0.topics).keys().filter(is_new).cloned().collect();
            self.wake(changed.into_iter().map(Topic::Tenant).chain(new));
        }
        Ok(())
    }
}

impl Watch {
    /// Returns once the topic is worth reading again.
    pub async fn woken(&mut self) {
        // The sender stays for as long as any watch does.
        _ = self.woken.changed().await;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut topics = lock(&self.of.0.topics);
        // Counted under the lock, or two last watches could each leave the entry to the other.
        drop(std::mem::replace(&mut self.woken, watch::channel(()).1));
        if topics.get(&self.topic).is_some_and(watch::Sender::is_closed) {
            topics.remove(&self.topic);
        }
    }
}
