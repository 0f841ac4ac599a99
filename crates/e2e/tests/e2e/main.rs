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
mod migrations;
mod model;
mod modules;
mod nonsense;
mod once;
mod overload;
mod permissions;
mod policy;
mod rechecks;
mod recovery;
mod released;
mod repeats;
mod retention;
mod runtime;
mod stale;
mod tables;
mod tokens;
