//! Countersign's rules. Nothing here does I/O or knows protobuf.

pub mod action;
pub mod approval;
pub mod bindings;
pub mod caller;
pub mod carried;
pub mod config;
pub mod ending;
pub mod follow_ups;
pub mod ids;
pub mod intake;
pub mod keys;
pub mod left_out;
pub mod listing;
pub mod message;
pub mod phase;
pub mod policy;
pub mod revision;
#[cfg(test)]
mod samples;
pub mod schema;
pub mod search;
pub mod subject;
pub mod text;
pub mod verdict;
pub mod view;
