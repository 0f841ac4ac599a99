//! Clients that each prepare and confirm through the gateway, one action after another.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use countersign_e2e::*;
use countersign_types::{ActionEvent, Status};
use futures::StreamExt;
use uuid::Uuid;

use crate::TOOL;
use crate::cpu::CpuTimes;

/// Picks the row and the price, so that no call repeats another or meets it on a row.
static CALLS: AtomicI64 = AtomicI64::new(0);

pub struct Load<'a> {
    gate: &'a Cluster,
    nats: async_nats::Client,
}

pub struct Run {
    pub rate: f64,
    lifecycles: Vec<Duration>,
    event_delays: Vec<Duration>,
    cpu: String,
}

struct Timing {
    id: Uuid,
    confirm_sent: Instant,
    lifecycle: Duration,
}

impl<'a> Load<'a> {
    pub async fn new(gate: &'a Cluster) -> Self {
        gate.events().await;
        Self { gate, nats: async_nats::connect(&gate.nats.url).await.unwrap() }
    }

    /// The clock stops when the last event is in the stream.
    pub async fn run(&self, clients: usize, time: Duration) -> Run {
        let mut events = self.nats.subscribe("ai.action.confirmed").await.unwrap();
        self.nats.flush().await.unwrap();
        let (stored_before, cpu_before, started) =
            (self.stored_events().await, CpuTimes::now(self.gate), Instant::now());

        let mut arrivals = HashMap::new();
        let mut note_arrival = async || {
            let event: ActionEvent = serde_json::from_slice(&events.next().await.unwrap().payload).unwrap();
            arrivals.insert(event.pending_action_id, Instant::now());
            arrivals.len()
        };
        let work = futures::future::join_all((0..clients).map(|_| self.client(started + time)));
        let mut arrived = 0;
        let timings: Vec<_> = tokio::select! {
            timings = work => timings.into_iter().flatten().collect(),
            _ = async { loop { arrived = note_arrival().await } } => unreachable!(),
        };
        while arrived < timings.len() {
            arrived = note_arrival().await;
        }
        let all_stored = || async { self.stored_events().await - stored_before == timings.len() as u64 };
        eventually("JetStream has one event for each action", all_stored).await;

        Run {
            rate: timings.len() as f64 / started.elapsed().as_secs_f64(),
            cpu: CpuTimes::now(self.gate).each_since(&cpu_before, timings.len()),
            lifecycles: timings.iter().map(|timing| timing.lifecycle).collect(),
            event_delays: timings.iter().map(|timing| arrivals[&timing.id] - timing.confirm_sent).collect(),
        }
    }

    async fn client(&self, until: Instant) -> Vec<Timing> {
        let agent = self.gate.agent();
        let person = agent.with_token(&Who::requester().token()).unwrap();
        let mut timings = Vec::new();
        while Instant::now() < until {
            let call = CALLS.fetch_add(1, Ordering::Relaxed);
            // 7,919 is prime, so the rows come scattered, and each once in 100,000 calls.
            let (input, started) = (set_price(call * 7919 % 100_000 + 1, call + 11), Instant::now());
            let id = agent.prepare(request(TOOL, input)).await.unwrap().pending_action.id;
            let confirm_sent = Instant::now();
            assert_eq!(person.confirm(id).await.unwrap().pending_action.status, Status::Confirmed);
            timings.push(Timing { id, confirm_sent, lifecycle: started.elapsed() });
        }
        timings
    }

    async fn stored_events(&self) -> u64 {
        let stream = async_nats::jetstream::new(self.nats.clone()).get_stream(ACTION_STREAM).await.unwrap();
        stream.cached_info().state.messages
    }
}

impl Run {
    pub fn count(&self) -> usize {
        self.lifecycles.len()
    }
}

impl fmt::Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, times) in
            [("prepare and confirm", &self.lifecycles), ("confirm sent to event received", &self.event_delays)]
        {
            let mut times = times.clone();
            times.sort();
            writeln!(out, "  {name}: p50 {:.1?}, p99 {:.1?}", times[times.len() / 2], times[times.len() * 99 / 100])?;
        }
        write!(out, "  CPU for each, ms: {}", self.cpu)
    }
}
