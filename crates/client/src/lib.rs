//! The Rust SDK for Countersign.
//!
//! - [`Client`] stages, waits for and decides actions.
//! - [`module`] serves a domain module's tools to the gate.
//! - [`Subscriber`] handles each `ai.action.*` event once.
//!
//! The last two are the default features `module` and `subscriber`. Without them, the crate needs neither sqlx nor NATS.

mod agent;
mod client;
mod decide;
#[cfg(feature = "module")]
pub mod module;
mod policy;
mod query;
mod runtime;
#[cfg(feature = "subscriber")]
mod subscriber;
mod worker;

pub use client::Client;
pub use countersign_types as types;
pub use decide::Confirm;
#[cfg(feature = "subscriber")]
pub use subscriber::{Delivery, Subscriber, SubscriberError};
