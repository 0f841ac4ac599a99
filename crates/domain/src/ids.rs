//! Ids that can't be taken for one another.

use std::fmt;

use countersign_types::Result;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::action::not_found;
use crate::intake::check_id;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ActionId(pub Uuid);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BatchId(pub Uuid);

impl fmt::Display for ActionId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl fmt::Display for BatchId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// The id of what a person decides at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ProposalId {
    Action(ActionId),
    Batch(BatchId),
}

impl ProposalId {
    pub fn of(action_id: ActionId, batch_id: Option<BatchId>) -> Self {
        batch_id.map_or(Self::Action(action_id), Self::Batch)
    }

    /// Says which kind it is, for a button's value.
    pub fn label(self) -> String {
        match self {
            Self::Action(id) => format!("action:{id}"),
            Self::Batch(id) => format!("batch:{id}"),
        }
    }

    pub fn from_label(label: &str) -> Result<Self> {
        match label.split_once(':') {
            Some(("action", id)) => Ok(Self::Action(ActionId(parse_id(id)?))),
            Some(("batch", id)) => Ok(Self::Batch(BatchId(parse_id(id)?))),
            _ => Err(not_found()),
        }
    }

    pub fn uuid(self) -> Uuid {
        match self {
            Self::Action(ActionId(id)) | Self::Batch(BatchId(id)) => id,
        }
    }
}

/// What a runtime calls one attempt of its own to run an action.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct ClaimId(String);

impl ClaimId {
    pub fn new(text: String) -> Result<Self> {
        check_id("claimId", &text).map(|()| Self(text))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Reads an id that a caller sent. One that is no UUID names no action.
pub fn parse_id(text: &str) -> Result<Uuid> {
    text.parse().map_err(|_| not_found())
}
