use std::fmt::Display;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};
use utoipa::ToSchema;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request was refused, or why an action or a record failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, EnumIter)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    Unauthenticated,
    TenantScopeMissing,
    Forbidden,
    AgentUnknown,
    AgentFeaturesDenied,
    ToolFeaturesDenied,
    ToolNotWhitelisted,
    ReadOnlyAgent,
    WriteGateRequired,
    WriteGateNotAllowed,
    EscalationNotAllowed,
    /// A write tool was sent to Read.
    ApprovalRequired,
    /// A read tool was sent to Prepare.
    NotAWrite,
    InvalidRequest,
    InvalidInput,
    LimitExceeded,
    TooManyPending,
    OverCap,
    RecordNotFound,
    NoChange,
    HasDependents,
    OverlappingRecords,
    CallIdReused,
    PendingActionNotFound,
    RouteNotFound,
    InvalidStatus,
    Expired,
    PartOfBatch,
    ConfirmationRequired,
    SchemaDrift,
    StaleVersion,
    NotUndoable,
    Declined,
    DiffMismatch,
    ConstraintViolation,
    EarlierCallFailed,
    BindingFailed,
    NeverClaimed,
    DeadlineExceeded,
    OutcomeUnknown,
    /// The provider refused, failed or answered nonsense.
    ProviderError,
    ProviderUnavailable,
    Unavailable,
    Internal,
    /// The SQL is of a kind that the gate doesn't take, or needs a grant that it lacks.
    SqlNotAllowed,
    /// The credentials are not those of the person whom the request names.
    PersonChanged,
}

impl Code {
    pub fn http_status(self) -> u16 {
        use Code::*;
        match self {
            WriteGateRequired | EscalationNotAllowed | NotAWrite | InvalidRequest | InvalidInput | OverCap
            | OverlappingRecords | ConfirmationRequired | NotUndoable | BindingFailed | TenantScopeMissing
            | SqlNotAllowed => 400,
            Unauthenticated => 401,
            Forbidden | AgentFeaturesDenied | ToolFeaturesDenied | ToolNotWhitelisted | ReadOnlyAgent
            | WriteGateNotAllowed | ApprovalRequired => 403,
            AgentUnknown | RecordNotFound | PendingActionNotFound | RouteNotFound => 404,
            NoChange | HasDependents | CallIdReused | InvalidStatus | Expired | PartOfBatch | Declined
            | DiffMismatch | ConstraintViolation | EarlierCallFailed | NeverClaimed | DeadlineExceeded
            | OutcomeUnknown | PersonChanged => 409,
            SchemaDrift | StaleVersion => 412,
            LimitExceeded => 413,
            TooManyPending => 429,
            Internal => 500,
            ProviderError => 502,
            ProviderUnavailable | Unavailable => 503,
        }
    }

    /// Whether the same request may succeed a moment later.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::ProviderUnavailable | Self::Unavailable)
    }

    pub fn error(self, message: impl Display) -> Error {
        Error { code: self, message: shortened(message), field: None }
    }

    pub fn failure(self, message: impl Display) -> Failure {
        Failure::new(self, message)
    }

    fn advice(self) -> &'static str {
        use Code::*;
        match self {
            InvalidInput | InvalidRequest | SqlNotAllowed | ConstraintViolation => "Fix this and call again.",
            RecordNotFound => "Look the record up, then call again with an id that exists.",
            NoChange => "The data is already as you asked. Don't call again.",
            LimitExceeded | OverCap => "Ask for less, and tell the user about the limit.",
            TooManyPending => "Wait until the user has decided some of them.",
            OverlappingRecords => "Put all the changes to one record in one call.",
            CallIdReused => "Use a new call id.",
            HasDependents => "Deal with the dependent records first, or tell the user.",
            StaleVersion | SchemaDrift | Expired => "Read the data again, and ask anew if the change is still wanted.",
            ApprovalRequired | NotAWrite | WriteGateRequired => "This is a fault in the runtime. Tell the user.",
            ProviderUnavailable | Unavailable => "It is safe to send the same call again shortly.",
            _ => "Don't ask again; tell the user.",
        }
    }
}

/// A refusal.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{code}: {message}")]
#[non_exhaustive]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// A JSON Pointer to the part of the input that is at fault.
    pub field: Option<String>,
}

impl Error {
    /// Blames one part of the input, and names it in the message.
    pub fn at(self, pointer: &str) -> Self {
        if pointer.is_empty() {
            return self;
        }
        let pointer = cut(pointer, 200);
        Self { code: self.code, message: format!("{pointer}: {}", self.message), field: Some(pointer) }
    }

    /// Says where the error arose, such as in which call of a batch.
    pub fn context(self, context: impl Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// What to tell a model: what happened, and what to do next.
    pub fn model_message(&self) -> String {
        format!(
            "The request was refused ({}): {}. {}",
            self.code,
            self.message.trim_end_matches('.'),
            self.code.advice()
        )
    }
}

/// Why an action or a record failed. The code is text because providers bring their own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub code: String,
    pub message: String,
}

impl Failure {
    pub fn new(code: impl Display, message: impl Display) -> Self {
        Self { code: cut(&code.to_string(), 100), message: shortened(message) }
    }

    pub fn is(&self, code: Code) -> bool {
        self.code.parse() == Ok(code)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(error.code, error.message)
    }
}

/// Messages quote input, and must still fit a gRPC trailer and a Postgres `text`.
fn shortened(message: impl Display) -> String {
    cut(&message.to_string(), 600)
}

fn cut(text: &str, max_bytes: usize) -> String {
    let kept = &text[..text.floor_char_boundary(max_bytes)];
    let ellipsis = if kept.len() < text.len() { "…" } else { "" };
    format!("{}{ellipsis}", crate::json::escape_nul(kept))
}
