//! Tells people of actions. It only reads them, and any number of replicas may run.

mod channel;
mod courier;
mod email;
mod news;
mod progress;
mod slack;
mod webhook;
mod wording;

use std::sync::Arc;
use std::time::Duration;

use countersign_domain::config::{Config, Problem};
use countersign_service::{Gate, Listener, PRUNE_INTERVAL};
use countersign_store::Store;
use countersign_types::Result;
use futures::future::join_all;
use opentelemetry::KeyValue;
use tonic::service::Routes;

use crate::channel::Channel;
use crate::courier::Courier;

/// How long the store goes on queueing for a notifier that no replica serves.
const KNOWN_FOR: Duration = Duration::from_hours(7 * 24);
const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);
const LARGEST_REQUEST: usize = 1 << 20;

/// The configured notifiers, each with its secrets.
pub struct Notifiers(Vec<(String, Channel)>);

impl Notifiers {
    /// `variable` reads the environment.
    pub fn new(config: &Config, variable: impl Fn(&str) -> Option<String>) -> Result<Self, Problem> {
        let channels = config
            .notifiers
            .iter()
            .map(|(name, notifier)| Ok((name.clone(), Channel::new(name, notifier, &variable)?)));
        channels.collect::<Result<_, _>>().map(Self)
    }

    /// Tries to reach each one without sending anything, and reports the deliveries that are failing.
    pub async fn check(&self, store: Option<&Store>) -> Result<Vec<Problem>> {
        let problem =
            |name: &str, message| Problem::new(&["notifiers", name], message, "mend the endpoint, or its settings");
        let probes = join_all(self.0.iter().map(async |(name, channel)| (name, channel.probe().await))).await;
        let unreachable = probes.into_iter().filter_map(|(name, probe)| Some((name, probe.err()?)));
        let mut problems: Vec<_> = unreachable
            .map(|(name, why)| problem(name, format!("notifier {name:?} can't be reached: {why}")))
            .collect();
        if let Some(store) = store.filter(|_| !self.0.is_empty()) {
            for failing in store.failing_notifiers().await? {
                let (name, count, error) = (&failing.notifier, failing.count, failing.last_error);
                if self.0.iter().any(|(own, _)| own == name) {
                    problems
                        .push(problem(name, format!("notifier {name:?} has failing deliveries ({count}): {error}")));
                }
            }
        }
        Ok(problems)
    }
}

pub async fn serve(gate: Gate, Notifiers(channels): Notifiers, listener: Listener) -> anyhow::Result<()> {
    // Before it is ready, so that nothing which is staged after that goes untold. If this fails, the upkeep follows.
    _ = announce(&gate).await;
    let gate = Arc::new(gate);
    for (name, channel) in channels {
        gate.tasks.spawn(Courier { gate: gate.clone(), name, channel }.run());
    }
    let duty = gate.clone();
    gate.tasks.spawn(async move {
        tokio::join!(
            duty.repeat("announce", UPKEEP_INTERVAL, || announce(&duty)),
            duty.repeat("measure", UPKEEP_INTERVAL, || measure(&duty)),
            duty.repeat("prune", PRUNE_INTERVAL, || duty.prune("notifications", || duty.store.prune_notifications())),
        )
    });
    gate.serve(listener, "notifier", &[], Routes::default(), LARGEST_REQUEST).await
}

async fn announce(gate: &Gate) -> Result<()> {
    for (name, notifier) in &gate.config.notifiers {
        gate.store.announce_notifier(name, notifier.tenant.as_deref(), KNOWN_FOR).await?;
    }
    Ok(())
}

async fn measure(gate: &Gate) -> Result<()> {
    let failing = gate.store.failing_notifiers().await?;
    let gauge = opentelemetry::global::meter("countersign").i64_gauge("countersign.notifications.failing").build();
    for name in gate.config.notifiers.keys() {
        let count = failing.iter().find(|failing| failing.notifier == *name).map_or(0, |failing| failing.count);
        gauge.record(count, &[KeyValue::new("notifier", name.clone())]);
    }
    Ok(())
}
