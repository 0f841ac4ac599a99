//! What became of an action after its end: whether it was staged again, or undone.

use countersign_types::{Code, Error, FollowUp, OriginKind, Repeat, Status};
use serde::Deserialize;

use crate::action::{StoredAction, is_in_doubt};
use crate::ids::ActionId;

/// The store's `ai_action_descendants` lists no more than this.
const MAX_LISTED: usize = 64;

/// An action that was staged from another.
#[derive(Debug, Clone, Deserialize)]
pub struct Descendant {
    pub id: ActionId,
    pub parent: ActionId,
    /// None if the agent asked again.
    pub kind: Option<OriginKind>,
    pub status: Status,
    pub is_in_doubt: bool,
    pub written: u32,
}

impl Descendant {
    fn follow_up(&self) -> FollowUp {
        FollowUp::new(self.id.0, self.status)
    }

    fn has_or_may_write(&self) -> bool {
        self.is_in_doubt || matches!(self.status, Status::Pending | Status::Executing | Status::Confirmed)
    }
}

/// The later versions of an action, or else its undos and their later versions.
fn family(all: &[Descendant], parent: ActionId, of_undos: bool) -> Vec<&Descendant> {
    let children = all.iter().filter(|one| one.parent == parent && (one.kind == Some(OriginKind::Undo)) == of_undos);
    children.flat_map(|child| family(all, child.id, false).into_iter().chain([child])).collect()
}

/// An undo that was itself undone counts for nothing.
fn undone_count(all: &[Descendant], id: ActionId) -> u32 {
    family(all, id, true).iter().map(|undo| undo.written.saturating_sub(undone_count(all, undo.id))).sum()
}

/// The one that counts comes before any that came to nothing.
fn foremost(family: Vec<&Descendant>) -> Option<&Descendant> {
    family.into_iter().max_by_key(|one| (one.has_or_may_write(), one.id.0))
}

impl StoredAction {
    fn later_version(&self) -> Option<&Descendant> {
        foremost(family(&self.descendants, self.id(), false)).filter(|_| self.superseded_by.is_none())
    }

    pub fn restaged(&self) -> Option<FollowUp> {
        self.later_version().map(Descendant::follow_up)
    }

    pub fn undo(&self) -> Option<FollowUp> {
        foremost(family(&self.descendants, self.id(), true)).map(Descendant::follow_up)
    }

    pub fn undone_count(&self) -> u32 {
        undone_count(&self.descendants, self.id())
    }

    /// What a person staged after it had expired, which is what its agent is still waiting for.
    pub fn revived_as(&self) -> Option<ActionId> {
        let by_person = self.later_version().filter(|later| later.kind.is_some());
        by_person.filter(|_| self.status() == Status::Expired).map(|later| later.id)
    }

    /// Whether it ended without writing all that was approved.
    pub fn is_unfinished(&self) -> bool {
        matches!(self.status(), Status::Expired | Status::Failed) || self.stale_record_ids().next().is_some()
    }

    /// Whether what took its place has yet to end.
    pub fn goes_on_as_another(&self) -> bool {
        self.replacement().is_some() && self.later_version().is_some_and(|later| !later.status.has_ended())
    }

    /// The newest later version, if they all came to nothing.
    pub fn dead_end(&self) -> Option<ActionId> {
        let later = self.later_version().filter(|_| self.descendants.len() < MAX_LISTED);
        later.filter(|later| !later.has_or_may_write()).map(|later| later.id)
    }

    /// The earlier action that a repeat of this one should mention, and how that ended.
    pub fn warning_for_repeat(&self) -> Option<(ActionId, Repeat)> {
        let inherited = self.staged.repeat_of.zip(self.staged.repeat.clone());
        let written = self.later_version().filter(|later| later.has_or_may_write() && later.status.has_ended());
        match (self.status(), written) {
            (Status::Pending | Status::Executing, _) => inherited,
            (_, Some(later)) => {
                let error_code = later.is_in_doubt.then(|| Code::OutcomeUnknown.to_string());
                Some((later.id, Repeat { status: later.status, error_code }))
            }
            // This one never ran, so it settles nothing about one that may have.
            (Status::Cancelled | Status::Expired, _) if self.staged.repeat.as_ref().is_some_and(is_in_doubt) => {
                inherited
            }
            (status, _) => {
                Some((self.id(), Repeat { status, error_code: self.failure().map(|error| error.code.clone()) }))
            }
        }
    }

    /// The later version that has taken its place. Staging it once more could write the same thing twice.
    pub fn replacement(&self) -> Option<ActionId> {
        let counts = |later: &&Descendant| later.has_or_may_write() || self.descendants.len() >= MAX_LISTED;
        self.later_version().filter(counts).filter(|_| self.status() != Status::Confirmed).map(|later| later.id)
    }
}

pub fn staged_again(as_id: ActionId) -> Error {
    Code::InvalidStatus.error(format_args!("the action was staged again as {as_id}"))
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;
    use crate::samples::action;

    #[test]
    fn an_undo_counts_through_its_refreshes_until_it_is_undone_itself() {
        use OriginKind::*;
        let mut written = action(&["1", "2"]);
        let mut add = |parent: Option<ActionId>, kind, status, count| {
            let (id, parent) = (ActionId(Uuid::now_v7()), parent.unwrap_or(written.id()));
            let kind = Some(kind);
            written.descendants.push(Descendant { id, parent, kind, status, is_in_doubt: false, written: count });
            (id, written.undone_count(), written.undo().map(|undo| undo.status), written.restaged())
        };
        let (expired, ..) = add(None, Undo, Status::Expired, 0);
        let (refreshed, undone, status, restaged) = add(Some(expired), Refresh, Status::Confirmed, 2);
        assert_eq!((undone, status, restaged), (2, Some(Status::Confirmed), None));
        assert_eq!(add(Some(refreshed), Undo, Status::Confirmed, 1).1, 1);
    }
}
