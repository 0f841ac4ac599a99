//! Who may see and decide an action, and what their approvals add up to.

use std::collections::HashSet;

use countersign_types::{Approval, ApprovalRule, Code, Result};
use serde::Serialize;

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

/// The actions of one agent with one tool, or those among them that write to a table.
#[derive(Debug, Serialize)]
pub struct RuledCall<'a> {
    pub agent_id: &'a str,
    pub tool_name: &'a str,
    pub table: Option<&'a str>,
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

    /// How many people have given an approval that counts.
    pub fn tally(&self, approvals: &[Approval]) -> usize {
        approvals.iter().filter(|one| self.accepts(one)).map(|one| &one.user_id).collect::<HashSet<_>>().len()
    }

    pub fn are_enough(&self, approvals: &[Approval]) -> bool {
        self.tally(approvals) >= self.rule.as_ref().map_or(1, |rule| rule.count as usize)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::samples::{action, config, person, rule};

    #[test]
    fn a_rule_bars_the_requester_a_reviser_and_an_auditor_and_hides_the_action_from_the_rest() {
        let (mut action, config) =
            (action(&["1"]), config("approval = { feature = 'approve', allow_self_approval = false }"));
        action.staged.revised_by_user_ids = vec!["reviser".into()];
        let outsider = Person { tenant_id: "globex".into(), ..person("approver", &["approve"]) };
        for (person, refusal) in [
            (person("approver", &["approve"]), None),
            (person("requester", &["approve"]), Some(Code::Forbidden)),
            (person("reviser", &["approve"]), Some(Code::Forbidden)),
            (person("auditor", &[AUDIT]), Some(Code::Forbidden)),
            (person("stranger", &[]), Some(Code::PendingActionNotFound)),
            (outsider, Some(Code::PendingActionNotFound)),
        ] {
            let answer = Approvers::of_action(&action, &config).check_may_approve(&person);
            assert_eq!(answer.err().map(|error| error.code), refusal, "{}", person.user_id);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn approvals_that_meet_the_strictest_rule_meet_each_of_the_rules(
            rules in prop::collection::vec(("[ab]", 1..3_u32, any::<bool>()), 1..3),
            votes in prop::collection::vec(("requester|x|y", prop::collection::vec("[ab]", 0..4)), 0..5),
        ) {
            let rules: Vec<_> = rules.iter().map(|(feature, count, allows_self)| rule(feature, *count, *allows_self)).collect();
            let action = action(&["1"]);
            let approval = |(user_id, features)| Approval { user_id, features, at: action.created_at, call_declined: false, declined_record_ids: Vec::new() };
            let approvals: Vec<_> = votes.into_iter().map(approval).collect();
            let is_met = |rule| Approvers { staged: &action.staged, rule }.are_enough(&approvals);
            prop_assert!(!is_met(strictest(&rules)) || rules.iter().all(|rule| is_met(Some(rule.clone()))));
        }
    }
}
