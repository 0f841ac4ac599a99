//! Countersign's rules. Nothing here does I/O or knows protobuf.

pub mod action;
pub mod approval;
pub mod bindings;
pub mod caller;
pub mod config;
pub mod ending;
pub mod ids;
pub mod intake;
pub mod keys;
pub mod listing;
pub mod message;
pub mod phase;
pub mod policy;
pub mod revision;
#[cfg(test)]
mod samples;
pub mod schema;
pub mod subject;
pub mod verdict;
pub mod view;
