//! What an agent may do, and what it takes. Staging and execution both decide by this file.

use countersign_types::{Code, IntentKind, MutationPolicy, RecordGroup, Result, Tier, WriteGate};

use crate::caller::{Features, Requester};
use crate::config::{AgentConfig, Config, TableGrant, Tool};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Requirement {
    Runs,
    Denied,
    ApprovedByName,
    CoveredByPlan,
}

pub fn requirement(tier: Tier, policy: MutationPolicy, gate: WriteGate) -> Requirement {
    match (tier, policy, gate) {
        (Tier::Read, _, _) => Requirement::Runs,
        (_, MutationPolicy::ReadOnly, _) => Requirement::Denied,
        (Tier::Write, MutationPolicy::ConfirmRequired, WriteGate::PlanReviewed) => Requirement::CoveredByPlan,
        (Tier::Write | Tier::Danger, _, _) => Requirement::ApprovedByName,
    }
}

/// A stored override that can't be read counts as read-only.
pub fn read_override(stored: &str) -> MutationPolicy {
    stored.parse().unwrap_or(MutationPolicy::ReadOnly)
}

pub fn effective(declared: MutationPolicy, overrides: impl IntoIterator<Item = MutationPolicy>) -> MutationPolicy {
    overrides.into_iter().fold(declared, Ord::min)
}

pub fn deleted_count(groups: &[RecordGroup]) -> usize {
    groups.iter().filter(|group| group.operation == IntentKind::Delete).map(|group| group.record_count as usize).sum()
}

pub fn check_table_features(grant: &TableGrant, features: &Features) -> Result<()> {
    features.first_missing(&grant.required_features).map_or(Ok(()), |feature| {
        Err(Code::ToolFeaturesDenied.error(format_args!("table {:?} needs the feature {feature}", grant.table)))
    })
}

/// An agent that is declared, for a caller who holds its features.
pub struct Access<'a> {
    config: &'a Config,
    requester: &'a Requester,
    features: &'a Features,
    pub agent: &'a AgentConfig,
}

/// A write tool that may be staged or confirmed.
#[derive(Clone, Copy)]
pub struct PermittedWrite<'a> {
    pub tool: &'a Tool,
    pub approved_by_name: bool,
}

impl<'a> Access<'a> {
    /// `features` are the agent's at staging, and the person's at a confirm.
    pub fn new(config: &'a Config, requester: &'a Requester, features: &'a Features) -> Result<Self> {
        let agent = config.agent(&requester.agent_id)?;
        if let Some(feature) = features.first_missing(&agent.required_features) {
            let agent = &requester.agent_id;
            return Err(Code::AgentFeaturesDenied.error(format_args!("agent {agent:?} needs the feature {feature}")));
        }
        Ok(Self { config, requester, features, agent })
    }

    pub fn tool(&self, name: &str) -> Result<&'a Tool> {
        let not_allowed = || {
            let agent = &self.requester.agent_id;
            Code::ToolNotWhitelisted.error(format_args!("agent {agent:?} may not use a tool named {name:?}"))
        };
        let tool = self.config.tools.get(name).ok_or_else(not_allowed)?;
        if let Some(feature) = self.features.first_missing(&tool.required_features) {
            return Err(Code::ToolFeaturesDenied.error(format_args!("tool {name:?} needs the feature {feature}")));
        }
        let serves_tenant = tool.tenant.as_ref().is_none_or(|tenant| *tenant == self.requester.tenant_id);
        if !serves_tenant || !self.agent.tools.contains(&tool.name) {
            return Err(not_allowed());
        }
        Ok(tool)
    }

    pub fn read(&self, name: &str) -> Result<&'a Tool> {
        let tool = self.tool(name)?;
        // Whatever runs under the strictest policy runs under all of them, so overrides needn't be loaded.
        match requirement(tool.tier, MutationPolicy::ReadOnly, WriteGate::PerWrite) {
            Requirement::Runs => Ok(tool),
            _ => Err(Code::ApprovalRequired.error(format_args!("{name:?} writes, so it must go through Prepare"))),
        }
    }

    pub fn write(&self, name: &str, gate: WriteGate, overrides: &[MutationPolicy]) -> Result<PermittedWrite<'a>> {
        let tool = self.tool(name)?;
        let agent = &self.requester.agent_id;
        let policy = effective(self.agent.mutation_policy, overrides.iter().copied());
        let approved_by_name = match requirement(tool.tier, policy, gate) {
            Requirement::Runs => {
                return Err(Code::NotAWrite.error(format_args!("{name:?} only reads; send it to Read")));
            }
            Requirement::Denied => return Err(Code::ReadOnlyAgent.error(format_args!("agent {agent:?} is read-only"))),
            Requirement::ApprovedByName => true,
            Requirement::CoveredByPlan => false,
        };
        if gate == WriteGate::PlanReviewed && !self.config.plan_reviewed_agents.contains(agent) {
            return Err(Code::WriteGateNotAllowed.error(format_args!("agent {agent:?} is not in plan_reviewed_agents")));
        }
        Ok(PermittedWrite { tool, approved_by_name })
    }

    /// The most records that one call of the tool may have.
    pub fn max_records(&self, tool: &Tool) -> usize {
        let of_agent = if tool.tier == Tier::Danger { self.agent.max_danger_records } else { usize::MAX };
        self.config.max_records(tool).min(of_agent)
    }

    /// Refuses a change to a table whose features the caller lacks.
    pub fn check_tables(&self, tool: &Tool, groups: &[RecordGroup]) -> Result<()> {
        tool.tables_touched(groups).try_for_each(|table| check_table_features(&table.grant, self.features))
    }

    /// Refuses calls that touch more records than the tools or the agent allow.
    pub fn check_caps<'t>(&self, calls: impl IntoIterator<Item = (&'t Tool, usize, &'t [RecordGroup])>) -> Result<()> {
        let mut dangerous = 0;
        for (tool, records, groups) in calls {
            // A call without a preview still does something.
            let records = records.max(1);
            self.config.check_record_count(tool, records)?;
            dangerous += if tool.tier == Tier::Danger { records } else { deleted_count(groups) };
        }
        let cap = self.agent.max_danger_records;
        if dangerous > cap {
            return Err(Code::OverCap.error(format_args!(
                "{dangerous} records would be deleted, or changed by danger tools, and the agent's max_danger_records is {cap}"
            )));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use MutationPolicy::*;
    use Requirement::*;

    use super::*;

    #[test]
    fn every_cell_of_the_table() {
        let columns = [ReadOnly, DestructiveConfirmRequired, ConfirmRequired]
            .map(|policy| [(policy, WriteGate::PerWrite), (policy, WriteGate::PlanReviewed)]);
        let row = |tier| {
            columns.concat().into_iter().map(|(policy, gate)| requirement(tier, policy, gate)).collect::<Vec<_>>()
        };
        assert_eq!(row(Tier::Read), [Runs; 6]);
        assert_eq!(row(Tier::Write), [Denied, Denied, ApprovedByName, ApprovedByName, ApprovedByName, CoveredByPlan]);
        assert_eq!(row(Tier::Danger), [Denied, Denied, ApprovedByName, ApprovedByName, ApprovedByName, ApprovedByName]);
    }

    #[test]
    fn the_strictest_policy_wins_and_nonsense_is_strictest() {
        assert_eq!(effective(DestructiveConfirmRequired, [ConfirmRequired]), DestructiveConfirmRequired);
        assert_eq!(effective(ConfirmRequired, [ConfirmRequired, read_override("anything-goes")]), ReadOnly);
    }
}
