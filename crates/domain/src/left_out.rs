//! What a person left out stays out, by the record's identity, until a person puts it back.

mod pairing;

use std::collections::{BTreeSet, HashSet};

use countersign_types::{Code, RecordChange, Result, Status, WriteGate};
use serde::{Deserialize, Serialize};

use crate::action::{Proposal, StoredAction};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LeftOut {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub record_ids: BTreeSet<String>,
    /// In a batch: the whole call.
    pub is_call: bool,
    /// Records of earlier versions that this one lacks. A revision may bring them back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    absent: Vec<RecordChange>,
    /// Counts the changes, so that of two at once neither is lost.
    pub revision: i32,
}

impl LeftOut {
    /// What either leaves out.
    pub fn and(mut self, other: Self) -> Self {
        self.record_ids.extend(other.record_ids);
        self.absent.extend(other.absent);
        Self { is_call: self.is_call || other.is_call, ..self }
    }
}

impl StoredAction {
    /// Grows with each approval and each change of ticks, so a statement can tell that none came since the read.
    pub fn decisions_seen(&self) -> i64 {
        self.approvals.len() as i64 + i64::from(self.left_out.revision)
    }

    /// Once it is approved, the approvals have the last word.
    fn unticked(&self) -> Option<&LeftOut> {
        matches!(self.status(), Status::Pending | Status::Expired | Status::Cancelled).then_some(&self.left_out)
    }

    /// In the order of the records.
    pub fn left_out_ids(&self) -> Vec<&String> {
        let declined = self.approvals.iter().flat_map(|approval| &approval.declined_record_ids);
        let all: HashSet<_> = declined.chain(self.unticked().into_iter().flat_map(|own| &own.record_ids)).collect();
        self.staged.records.iter().map(|record| &record.record_id).filter(|id| all.contains(id)).collect()
    }

    pub fn is_call_left_out(&self) -> bool {
        self.unticked().is_some_and(|own| own.is_call) || self.approvals.iter().any(|approval| approval.call_declined)
    }

    /// What starts out unticked in a later version that has these records.
    pub fn carried_to(&self, records: &[RecordChange], is_in_batch: bool) -> LeftOut {
        let mut carried = LeftOut { is_call: is_in_batch && self.is_call_left_out(), ..LeftOut::default() };
        let own: HashSet<_> = self.left_out_ids().into_iter().collect();
        if own.is_empty() && self.left_out.absent.is_empty() {
            return carried;
        }
        let (out, kept): (Vec<_>, Vec<_>) =
            self.staged.records.iter().partition(|record| own.contains(&record.record_id));
        let found = pairing::find_again(&out, &kept, &self.left_out.absent, records);
        carried.record_ids = found.present.into_iter().map(|record| record.record_id.clone()).collect();
        carried.absent = found.absent.into_iter().map(identity_of).collect();
        carried
    }

    pub fn with_records_changed(&self, leave_out: &[String], put_back: &[String]) -> Result<LeftOut> {
        let known: HashSet<_> = self.staged.records.iter().map(|record| &record.record_id).collect();
        check_names(leave_out, put_back, "a record of this action", |id| known.contains(id))?;
        if !leave_out.is_empty() && !self.staged.skips_records {
            return Err(all_or_none());
        }
        let mut changed = self.left_out.clone();
        changed.record_ids.extend(leave_out.iter().cloned());
        put_back.iter().for_each(|id| _ = changed.record_ids.remove(id));
        Ok(changed)
    }

    pub fn with_call_changed(&self, is_call: bool) -> Result<LeftOut> {
        if is_call && self.staged.write_gate == WriteGate::PlanReviewed {
            return Err(Code::InvalidRequest.error("a plan runs whole, so none of its calls can be left out"));
        }
        Ok(LeftOut { is_call, ..self.left_out.clone() })
    }
}

impl Proposal {
    pub fn has_left_out(&self) -> bool {
        self.actions().iter().any(|action| action.is_call_left_out() || !action.left_out_ids().is_empty())
    }
}

pub(crate) fn all_or_none() -> countersign_types::Error {
    Code::InvalidRequest.error("this tool writes all of its records or none")
}

pub fn check_names(
    leave_out: &[String],
    put_back: &[String],
    what: &str,
    is_known: impl Fn(&String) -> bool,
) -> Result<()> {
    let back: HashSet<_> = put_back.iter().collect();
    if let Some(id) = leave_out.iter().find(|id| back.contains(id)) {
        return Err(Code::InvalidRequest.error(format_args!("{id:?} is in both leaveOut and putBack")));
    }
    let unknown = leave_out.iter().chain(put_back).find(|id| !is_known(id));
    unknown.map_or(Ok(()), |id| Err(Code::InvalidRequest.error(format_args!("{id:?} is not {what}"))))
}

/// A record that exists is known by its id, and only a new one by its values.
fn identity_of(record: &RecordChange) -> RecordChange {
    let field_diff = if record.record_version.is_some() { Vec::new() } else { record.field_diff.clone() };
    RecordChange { field_diff, label: String::new(), ..record.clone() }
}
