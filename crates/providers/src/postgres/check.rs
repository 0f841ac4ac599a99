//! What `countersign check` learns from a database.

use countersign_domain::config::{Problem, Tool};
use countersign_types::Result;

use super::catalog::{Relation, list};
use super::{Database, deleted_rows, receipts};
use crate::Findings;

impl Database {
    pub async fn check_tables(&self, tool: &Tool, findings: &mut Findings) -> Result<()> {
        match self.load(tool).await? {
            Ok(definition) => {
                findings.notes.extend(definition.tables.iter().filter_map(|table| self.policies(&table.relation)))
            }
            Err(problems) => findings.problems.extend(problems),
        }
        Ok(())
    }

    pub async fn obstacle_to_writing(&self, prunes: bool) -> Result<Option<Problem>> {
        let obstacle = self.run(None, async |db| receipts::obstacle(db, prunes).await).await?;
        Ok(obstacle.map(|(state, fix)| {
            Problem::new(&["providers", &self.name], format!("database {:?} {state}", self.name), fix)
        }))
    }

    /// Says so if the writing role couldn't keep deleted rows for an undo.
    pub async fn obstacle_to_undoing(&self) -> Result<Option<String>> {
        let is_wanted =
            !self.config.retention.undo().is_zero() && self.config.grants(&self.name).iter().any(|grant| grant.delete);
        let is_barred =
            is_wanted && !self.run(None, async |db| deleted_rows::is_usable(db, deleted_rows::RIGHTS).await).await?;
        Ok(is_barred.then(|| format!(
            "Deletes in database {:?} can't be undone: the writing role needs SELECT, INSERT and DELETE on countersign.deleted_rows. \
             `countersign migrate --print-receipts-sql` prints what gives it those.",
            self.name
        )))
    }

    fn policies(&self, relation: &Relation) -> Option<String> {
        let (policies, settings) = (relation.policies.as_ref()?, &self.preamble.settings);
        let names = match list(policies, |policy| policy.name.clone()) {
            names if names.is_empty() => "no policy, which admits no row".into(),
            names => format!("the policies {names}"),
        };
        let mut unset: Vec<_> =
            policies.iter().flat_map(|policy| &policy.settings).filter(|name| !settings.has(name)).collect();
        unset.sort();
        unset.dedup();
        let advice = if !relation.hides_rows && !settings.role_depends_on_caller() {
            r#" The role bypasses it. To work under it, give the provider settings = { role = "..." }."#.into()
        } else if !unset.is_empty() {
            format!(" They read {}, which the provider's settings don't set.", list(unset, String::clone))
        } else {
            String::new()
        };
        Some(format!("{} has row-level security, with {names}.{advice}", relation.sql))
    }
}
