//! What callers of Countersign see, in the one shape that the SDK, HTTP and NATS share.
//!
//! Structs gain fields over time. Build them with their constructor or with
//! `..Default::default()`, and match them with `..`.

mod action;
mod answer;
mod error;
mod event;
mod history;
mod http_request;
pub mod json;
mod policy;
mod receipt;
mod record;
mod request;
mod search;
mod tool;

pub use action::{
    Action, Approval, ApprovalRule, Batch, Binding, ExecutionResult, FollowUp, Intent, IntentKind, Origin, OriginKind,
    QueueMode, Repeat, Status,
};
pub use answer::{
    ActionPage, BatchOutcome, Changes, Claim, Identity, Outcome, Prepared, PreparedBatch, Requester, UiPart,
};
pub use error::{Code, Error, Failure, Result};
pub use event::{ACTION_SUBJECTS, ActionEvent, DomainEvent, DomainEventPage, PublishedEvent};
pub use history::{HistoryEntry, Step};
pub use http_request::HttpRequest;
pub use json::JsonText;
pub use policy::{AgentPolicy, MutationPolicy, PolicyChange, PolicyOverride, Tier, WriteGate};
pub use receipt::Receipt;
pub use record::{FailedRecord, FieldDiff, Preview, RecordChange, RecordGroup, RecordVersion};
pub use request::{BatchCall, BatchRequest, ListFilter, PrepareRequest, Report};
pub use search::{Search, SearchPage};
pub use tool::{ToolDescription, ToolInfo};
