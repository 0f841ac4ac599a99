//! Commands that go to the databases and to NATS directly, and so work while the services are down.

pub mod check;
pub mod events;
pub mod migrate;
pub mod sweep;
