use std::collections::BTreeSet;

use countersign_types::{Code, RecordChange, Result};

/// How much of its rows a call reads. The rest stays in the database, so memory follows the card and not the rows.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Focus {
    /// The fields on a card, which has passed the limits already.
    Card(BTreeSet<String>),
    /// The fields for a card that has `spent` bytes so far.
    Preview { columns: BTreeSet<String>, spent: usize, max_bytes: usize },
    /// A SQL change needs all visible columns, since a later statement or an undo may read any.
    WholeRows { max_bytes: usize },
}

impl Focus {
    pub fn on_card(records: &[RecordChange]) -> Self {
        let fields = records.iter().flat_map(|record| &record.field_diff).map(|diff| &diff.field);
        Self::Card(BTreeSet::from_iter(fields).into_iter().cloned().collect())
    }

    pub fn has(&self, column: &str) -> bool {
        match self {
            Self::Card(columns) | Self::Preview { columns, .. } => columns.contains(column),
            Self::WholeRows { .. } => true,
        }
    }

    /// Showing a value takes several copies of it, so rows that can't fit are refused as they arrive.
    pub fn check_size(&self, read_bytes: usize) -> Result<()> {
        let problem = match *self {
            // On the wire a document is quoted once more than on the card, which can double it.
            Self::Preview { spent, max_bytes, .. } if (spent + read_bytes) / 2 > max_bytes => {
                format!("the preview is larger than limits.preview_bytes, {max_bytes}")
            }
            Self::WholeRows { max_bytes } if read_bytes > max_bytes => {
                format!("the rows that the SQL changes have more than {max_bytes} bytes. Change fewer at a time")
            }
            _ => return Ok(()),
        };
        Err(Code::LimitExceeded.error(problem))
    }
}
