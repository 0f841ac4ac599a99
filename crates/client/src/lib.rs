//! The Rust SDK for Countersign.
//!
//! - [`Client`] stages, waits for and decides actions.
//! - [`module`] serves a domain module's tools to the gate.
//! - [`Subscriber`] handles each `ai.action.*` event once.

mod agent;
mod client;
mod decide;
pub mod module;
mod query;
mod runtime;
mod subscriber;

pub use client::Client;
pub use countersign_types as types;
pub use decide::Confirm;
pub use subscriber::{Delivery, Subscriber, SubscriberError};
