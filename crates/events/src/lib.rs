//! NATS: events from the outbox, and the notices that wake whoever waits.

mod bus;
mod message;
mod nats;
mod outcomes;
mod publisher;
mod relay;
mod waiters;

pub use bus::Bus;
pub use nats::Nats;
pub use publisher::Publisher;
pub use relay::{Replayed, relay, replay};
pub use waiters::{Topic, Waiters, Watch};
