use std::error::Error as _;

use countersign_receipts::is_transient_state;
use tokio_postgres::error::DbError;

/// Why a URL can't be used. It never quotes a value, which might be part of a password.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UrlError(pub(crate) String);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Postgres's message without its detail, which can quote columns that the caller may not see.
    #[error("{}", .0.message())]
    Refused(Box<DbError>),
    /// There was no answer, or none that could be read.
    #[error("{0}")]
    Unreachable(String),
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        match (error.as_db_error(), error.source()) {
            (Some(refusal), _) => Self::Refused(refusal.clone().into()),
            (None, Some(cause)) => Self::Unreachable(format!("{error}: {cause}")),
            (None, None) => Self::Unreachable(error.to_string()),
        }
    }
}

impl Error {
    pub fn refusal(&self) -> Option<&DbError> {
        if let Self::Refused(refusal) = self { Some(refusal) } else { None }
    }

    /// Whether the SQLSTATE begins with `prefix`.
    pub fn is(&self, prefix: &str) -> bool {
        self.refusal().is_some_and(|refusal| refusal.code().code().starts_with(prefix))
    }

    pub fn is_transient(&self) -> bool {
        self.refusal().is_none_or(|refusal| is_transient_state(refusal.code().code()))
    }
}
