use std::collections::HashMap;
use std::time::Duration;

use async_nats::Error;
use countersign_domain::config::Config;
use countersign_store::{OutboxEvent, ReplayFilter, Store};
use tokio_util::sync::CancellationToken;

use crate::{Bus, Publisher, outcomes};

const BATCH: u32 = 128;
/// For rows that another process committed. NOTIFY would put a global lock on every commit.
const POLL: Duration = Duration::from_millis(250);
/// After a pass that found something. Under load, this lets one pass carry many events.
const GATHER: Duration = Duration::from_millis(25);
/// Longer than JetStream's own time-out for an ack.
const RETRY_AFTER: Duration = Duration::from_secs(6);

/// Carries the outbox to JetStream until `stop`. Any number of processes may do so at once.
pub async fn relay(store: &Store, bus: &Bus, config: &Config, stop: &CancellationToken) {
    let Some(client) = &bus.client else { return };
    // Apart, since a request that NATS doesn't permit gets no answer, and must hold up no event.
    let declared = stop.run_until_cancelled(declare_streams(bus, config, Publisher::new(client.clone())));
    tokio::join!(declared, keep_relaying(store, bus, stop, Publisher::new(client.clone())));
}

async fn declare_streams(bus: &Bus, config: &Config, mut publisher: Publisher) {
    let mut pause = POLL;
    loop {
        if bus.connected().is_some() {
            let Err(error) = publisher.declare_streams(config).await else { return };
            tracing::warn!(%error, "the streams are not there yet");
            pause = (pause * 2).min(Duration::from_mins(10));
        }
        tokio::time::sleep(pause).await;
    }
}

async fn keep_relaying(store: &Store, bus: &Bus, stop: &CancellationToken, mut publisher: Publisher) {
    loop {
        // Read first, so that the last pass comes after the last commit.
        let is_last_pass = stop.is_cancelled();
        if bus.connected().is_some() {
            match pass(store, &mut publisher).await {
                Ok(published) if published == BATCH as usize => continue,
                Ok(0) => {}
                Ok(_) => tokio::time::sleep(GATHER).await,
                Err(error) => tracing::warn!(%error, "events wait"),
            }
        }
        if is_last_pass {
            return;
        }
        stop.run_until_cancelled(tokio::time::timeout(POLL, bus.outbox_grew.notified())).await;
    }
}

async fn pass(store: &Store, publisher: &mut Publisher) -> Result<usize, Error> {
    publisher.ensure_action_stream().await?;
    let mut published = 0;
    for portion in store.take_due_events(BATCH, RETRY_AFTER).await? {
        published += carry(store, publisher, store.events(&portion).await?).await?;
    }
    Ok(published)
}

async fn carry(store: &Store, publisher: &mut Publisher, events: Vec<OutboxEvent>) -> Result<usize, Error> {
    let endings: HashMap<_, _> = events.iter().filter_map(|event| Some((event.row_id, outcomes::of(event)?))).collect();
    let acked = publisher.publish(events).await;
    acked.iter().filter(|ack| !ack.duplicate).filter_map(|ack| endings.get(&ack.row_id)).for_each(outcomes::count);
    if !acked.is_empty() {
        store.mark_published(&acked.iter().map(|ack| ack.row_id).collect::<Vec<_>>()).await?;
    }
    Ok(acked.len())
}

#[derive(Debug, Default)]
pub struct Replayed {
    pub published: usize,
    /// Still inside JetStream's duplicate window, so not stored again.
    pub duplicates: usize,
    pub failed: usize,
}

/// Publishes events again from Postgres, with the ids that they had.
pub async fn replay(store: &Store, publisher: &mut Publisher, filter: &ReplayFilter) -> Result<Replayed, Error> {
    publisher.ensure_action_stream().await?;
    let (mut replayed, mut after) = (Replayed::default(), 0);
    loop {
        let portions = store.events_to_replay(filter, after, BATCH).await?;
        let Some(last) = portions.last().and_then(|portion| portion.0.last()) else { return Ok(replayed) };
        after = *last;
        for portion in &portions {
            let events = store.events(portion).await?;
            let count = events.len();
            let acked = publisher.publish(events).await;
            let duplicates = acked.iter().filter(|ack| ack.duplicate).count();
            replayed.published += acked.len() - duplicates;
            replayed.duplicates += duplicates;
            replayed.failed += count - acked.len();
        }
    }
}
