//! The promises, tested over real processes.

mod approvers;
mod bad_input;
mod batches;
mod chinook;
mod cli;
mod dev;
mod events;
mod expiry;
mod http;
mod model;
mod modules;
mod nonsense;
mod once;
mod permissions;
mod policy;
mod rechecks;
mod recovery;
mod repeats;
mod runtime;
mod stale;
mod tables;
mod tokens;
