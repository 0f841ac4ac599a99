//! Works through one notifier's queue, so that no other waits for its endpoint.

use std::sync::Arc;
use std::time::Duration;

use countersign_domain::config::Notifier;
use countersign_service::Gate;
use countersign_store::Notification;
use countersign_types::{Code, Result};
use futures::{StreamExt, stream};
use opentelemetry::KeyValue;

use crate::channel::{Channel, Undelivered};
use crate::news::{News, standing};
use crate::progress::{Next, Occasion, Told};

const POLL: Duration = Duration::from_millis(250);
const AT_ONCE: usize = 4;
/// Twice what a delivery may take.
const LEASE: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_mins(5);
const GIVE_UP_AFTER: Duration = Duration::from_hours(3 * 24);

pub struct Courier {
    pub gate: Arc<Gate>,
    pub name: String,
    pub channel: Channel,
}

impl Courier {
    pub async fn run(self) {
        let Some(notifier) = self.gate.config.notifiers.get(&self.name) else { return };
        let due = stream::unfold((), |()| async { Some((self.next_due().await?, ())) });
        due.for_each_concurrent(AT_ONCE, |taken| async {
            // Its lease lapses, and it comes due again.
            if let Err(error) = self.handle(notifier, taken).await {
                tracing::warn!(notifier = self.name, %error, "a notification waits for the store");
            }
        })
        .await;
    }

    /// None once the service is stopping.
    async fn next_due(&self) -> Option<Notification> {
        while !self.gate.stopping.is_cancelled() {
            match self.gate.store.take_due_notification(&self.name, LEASE).await {
                Ok(Some(taken)) => return Some(taken),
                // The store has logged an error's cause.
                Ok(None) | Err(_) => _ = self.gate.stopping.run_until_cancelled(tokio::time::sleep(POLL)).await,
            }
        }
        None
    }

    /// Tells the next thing that there is to tell.
    async fn handle(&self, notifier: &Notifier, taken: Notification) -> Result<()> {
        let Gate { store, config, .. } = &*self.gate;
        let proposal = match store.load(&taken.tenant_id, taken.proposal_id).await {
            Ok(proposal) if notifier.covers(&proposal) => proposal,
            Err(error) if error.code != Code::PendingActionNotFound => return Err(error),
            _ => return store.close_notification(&taken).await,
        };
        let mut told: Told = serde_json::from_value(taken.told.clone()).unwrap_or_default();
        let standing = standing(&proposal, config);
        let occasion = match told.next(standing, notifier.remind_before, self.channel.audience()) {
            Next::Tell(occasion) => occasion,
            Next::WaitUntil(moment) => return store.advance_notification(&taken, &told, moment).await,
        };
        let news = News::new(&self.name, notifier.show, occasion, standing, proposal, &self.gate);
        match self.channel.send(&news, &mut told).await {
            Ok(()) => self.count("delivered"),
            Err(why) if taken.failing_for > GIVE_UP_AFTER => {
                tracing::error!(notifier = self.name, id = news.id(), error = %why, "a notification was given up");
                self.count("abandoned");
            }
            Err(why) => {
                tracing::warn!(notifier = self.name, id = news.id(), error = %why, "a notification failed");
                self.count("failed");
                return store.postpone_notification(&taken, pause(taken.failures, &why), &why.to_string()).await;
            }
        }
        told.note(occasion);
        match occasion {
            Occasion::Ended => store.close_notification(&taken).await,
            _ => store.advance_notification(&taken, &told, standing.now).await,
        }
    }

    fn count(&self, outcome: &'static str) {
        let counter = opentelemetry::global::meter("countersign").u64_counter("countersign.notifications").build();
        counter.add(1, &[KeyValue::new("notifier", self.name.clone()), KeyValue::new("outcome", outcome)]);
    }
}

fn pause(earlier_failures: u32, why: &Undelivered) -> Duration {
    let doubled = Duration::from_secs(2_u64.saturating_pow(earlier_failures)).min(LONGEST_PAUSE);
    doubled.max(why.retry_after.unwrap_or_default().min(Duration::from_hours(1)))
}
