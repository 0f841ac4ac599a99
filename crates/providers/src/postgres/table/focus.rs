use std::collections::BTreeSet;

use countersign_types::{Code, RecordChange, Result};

/// The columns that a table tool's call is about. Others stay in the database, so memory follows the card and not the row.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Focus {
    columns: BTreeSet<String>,
    /// For a preview: its limit.
    max_bytes: Option<usize>,
}

impl Focus {
    pub fn for_preview<'a>(columns: impl Iterator<Item = &'a String>, max_bytes: usize) -> Self {
        Self { columns: BTreeSet::from_iter(columns).into_iter().cloned().collect(), max_bytes: Some(max_bytes) }
    }

    pub fn on_card(records: &[RecordChange]) -> Self {
        let fields = records.iter().flat_map(|record| &record.field_diff).map(|diff| &diff.field);
        Self { max_bytes: None, ..Self::for_preview(fields, 0) }
    }

    pub fn has(&self, column: &str) -> bool {
        self.columns.contains(column)
    }

    /// Showing a value takes several copies of it, so rows that can't fit are refused as they arrive.
    pub fn check_size(&self, read_bytes: usize) -> Result<()> {
        // On the wire a document is quoted once more than on the card, which can double it.
        match self.max_bytes.filter(|max_bytes| read_bytes / 2 > *max_bytes) {
            Some(limit) => {
                Err(Code::LimitExceeded.error(format_args!("the preview is larger than limits.preview_bytes, {limit}")))
            }
            None => Ok(()),
        }
    }
}
