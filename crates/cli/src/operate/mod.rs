//! Commands for operators. They need no token, and all but `health` work while the services are down.

pub mod check;
pub mod events;
pub mod health;
pub mod migrate;
pub mod sweep;
