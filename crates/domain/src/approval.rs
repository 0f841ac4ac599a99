//! Who may see and decide an action, and what their approvals add up to.

use std::collections::HashSet;

use countersign_types::{Approval, ApprovalRule, Code, Result};

use crate::action::{Proposal, Staged, StoredAction, not_found};
use crate::caller::{AUDIT, Caller, Person};
use crate::config::Config;

/// The rule that satisfies all of `rules`.
pub fn strictest<'a>(rules: impl IntoIterator<Item = &'a ApprovalRule>) -> Option<ApprovalRule> {
    rules.into_iter().cloned().reduce(|mut merged, rule| {
        merged.features.extend(rule.features);
        merged.features.sort();
        merged.features.dedup();
        merged.count = merged.count.max(rule.count);
        merged.allow_self_approval &= rule.allow_self_approval;
        merged
    })
}

/// A proposal's approvers, under the stricter of the staged and the current rule.
pub struct Approvers<'a> {
    staged: &'a Staged,
    pub rule: Option<ApprovalRule>,
}

impl<'a> Approvers<'a> {
    pub fn of(proposal: &'a Proposal, config: &Config) -> Self {
        Self::new(&proposal.first().staged, proposal.actions(), config)
    }

    pub fn of_action(action: &'a StoredAction, config: &Config) -> Self {
        Self::new(&action.staged, std::slice::from_ref(action), config)
    }

    fn new(staged: &'a Staged, actions: &[StoredAction], config: &Config) -> Self {
        let calls =
            actions.iter().map(|action| (action.staged.tool_name.as_str(), action.staged.record_groups.as_slice()));
        let current = config.approval_rule(&staged.requester.agent_id, calls);
        Self { staged, rule: strictest(staged.approval_rule.iter().chain(&current)) }
    }

    fn is_requester(&self, person: &Person) -> bool {
        self.staged.requester.user_id == person.user_id
    }

    fn holds_features(&self, person: &Person) -> bool {
        self.rule.as_ref().is_some_and(|rule| person.features.first_missing(&rule.features).is_none())
    }

    fn is_self(&self, user_id: &str) -> bool {
        self.staged.requester.user_id == user_id || self.staged.revised_by_user_ids.iter().any(|id| id == user_id)
    }

    pub fn check_visible_to(&self, caller: &Caller) -> Result<()> {
        match caller {
            Caller::Agent(agent) if agent.requester == self.staged.requester => Ok(()),
            Caller::Agent(_) => Err(not_found()),
            Caller::Person(person) => self.check_visible_to_person(person),
        }
    }

    fn check_visible_to_person(&self, person: &Person) -> Result<()> {
        let has_a_part = self.is_requester(person) || self.holds_features(person) || person.features.has(AUDIT);
        if person.has_in_scope(&self.staged.requester) && has_a_part { Ok(()) } else { Err(not_found()) }
    }

    /// Whether the person may cancel, revise, refresh or undo: the requester and the approvers may.
    pub fn check_involved(&self, person: &Person) -> Result<()> {
        self.check_visible_to_person(person)?;
        if self.is_requester(person) || self.holds_features(person) {
            return Ok(());
        }
        Err(Code::Forbidden.error("you may read this action, but not decide it"))
    }

    pub fn check_may_approve(&self, person: &Person) -> Result<()> {
        self.check_involved(person)?;
        let Some(rule) = &self.rule else { return Ok(()) };
        if let Some(feature) = person.features.first_missing(&rule.features) {
            return Err(Code::Forbidden.error(format_args!("approving this needs the feature {feature}")));
        }
        if !rule.allow_self_approval && self.is_self(&person.user_id) {
            return Err(Code::Forbidden.error("someone other than the requester and the reviser must approve this"));
        }
        Ok(())
    }

    /// Whether an approval still counts: the rule may have tightened since it was given.
    pub fn accepts(&self, approval: &Approval) -> bool {
        self.rule.as_ref().is_none_or(|rule| {
            rule.features.iter().all(|feature| approval.features.contains(feature))
                && (rule.allow_self_approval || !self.is_self(&approval.user_id))
        })
    }

    pub fn are_enough(&self, approvals: &[Approval]) -> bool {
        let people: HashSet<_> = approvals.iter().filter(|one| self.accepts(one)).map(|one| &one.user_id).collect();
        people.len() >= self.rule.as_ref().map_or(1, |rule| rule.count as usize)
    }
}
