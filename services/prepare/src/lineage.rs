//! What a new action takes from the one that a person stages it from.

use std::collections::HashSet;

use countersign_domain::action::{Staged, StoredAction};
use countersign_domain::caller::Person;
use countersign_domain::carried::carry_over;
use countersign_domain::follow_ups::staged_again;
use countersign_domain::revision::input_changes;
use countersign_types::{Code, Origin, OriginKind, Preview, RecordChange, RecordVersion, Result, Status};
use serde_json::Value;

use crate::stage::NO_PREVIEW;

/// The action that a person stages anew.
pub struct Lineage {
    pub kind: OriginKind,
    pub original: StoredAction,
    pub user_id: String,
    pub keep: Keep,
    /// The action that the provider is to reverse, where no input of the tool could say it.
    pub undoes: Option<StoredAction>,
}

/// Which of the previewed records go on the new card.
pub enum Keep {
    All,
    Records(HashSet<String>),
    AtVersions(Vec<RecordVersion>),
}

impl Keep {
    pub fn keeps(&self, record: &RecordChange) -> bool {
        match self {
            Self::All => true,
            Self::Records(ids) => ids.contains(&record.record_id),
            Self::AtVersions(kept) => {
                kept.iter().any(|kept| kept.record_id == record.record_id && kept.version == record.record_version)
            }
        }
    }
}

impl Lineage {
    pub fn new(kind: OriginKind, original: StoredAction, person: &Person) -> Self {
        Self { kind, original, user_id: person.user_id.clone(), keep: Keep::All, undoes: None }
    }

    /// The original may have been decided, superseded or staged again since the request began.
    pub fn check_still_holds(&self, now: &StoredAction, superseded: &[&StoredAction]) -> Result<()> {
        if now.superseded_by.is_some() || (now.status() != self.original.status() && now.status() != Status::Expired) {
            return Err(now.invalid_status());
        }
        let replacement = now.replacement().filter(|id| superseded.iter().all(|action| action.id() != *id));
        replacement.map_or(Ok(()), |id| Err(staged_again(id)))
    }

    /// The action whose call the new one still answers. One that has written was answered, so what follows it answers none.
    pub fn continued(&self) -> Option<&Staged> {
        Some(&self.original.staged).filter(|_| self.original.status() != Status::Confirmed)
    }

    /// The gate can't ask a runtime for a fresh preview, so the original's has to serve.
    pub fn runtime_preview(&self, input: &Value) -> Result<Preview> {
        let original = &self.original.staged;
        if self.original.stale_record_ids().next().is_some() {
            let why = "its records have changed, and only the agent can make a fresh preview of them; ask it again";
            return Err(Code::StaleVersion.error(why));
        }
        let words = original.side_effects_summary.as_deref().map(|all| all.trim_start_matches(NO_PREVIEW).trim_start());
        let side_effects_summary = words.filter(|words| !words.is_empty()).map(Into::into);
        let preview = Preview { records: original.records.clone(), side_effects_summary };
        carry_over(preview, original.intent.kind, &original.normalized_input, input)
    }

    /// A refresh changes no input, so it leaves its person free to approve.
    pub fn revisers(&self) -> Vec<String> {
        let mut revisers = self.original.staged.revised_by_user_ids.clone();
        if self.kind != OriginKind::Refresh && !revisers.contains(&self.user_id) {
            revisers.push(self.user_id.clone());
        }
        revisers
    }

    pub fn origin(&self, input: &Value, records: &[RecordChange]) -> Origin {
        let (original, earlier) = (&self.original.staged, self.original.staged.origin.as_ref());
        let (input_changes, not_undone_count) = if self.kind == OriginKind::Undo {
            let uncovered = self.original.written_versions.len().saturating_sub(records.len());
            (Vec::new(), uncovered.try_into().unwrap_or(u32::MAX))
        } else {
            let changes = earlier.map_or(&[][..], |origin| &origin.input_changes);
            (
                input_changes(changes, &original.normalized_input, input),
                earlier.map_or(0, |origin| origin.not_undone_count),
            )
        };
        Origin {
            kind: self.kind,
            action_id: original.id.0,
            user_id: self.user_id.clone(),
            input_changes,
            not_undone_count,
        }
    }
}
