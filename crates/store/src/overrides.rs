use countersign_domain::caller::Person;
use countersign_domain::policy::read_override;
use countersign_types::{MutationPolicy, PolicyChange, PolicyOverride, Result};

use crate::Store;

impl Store {
    /// The tenant's override and the organization's, as far as they exist.
    pub async fn overrides(
        &self,
        tenant_id: &str,
        organization_id: Option<&str>,
        agent_id: &str,
    ) -> Result<Vec<PolicyOverride>> {
        let query = sqlx::query_file!("queries/overrides.sql", tenant_id, agent_id, organization_id).map(|row| {
            PolicyOverride {
                organization_id: row.organization_id,
                mutation_policy: read_override(&row.mutation_policy),
                notes: row.notes,
                updated_by_user_id: row.updated_by_user_id,
                updated_at: row.updated_at,
            }
        });
        self.run(async |db| query.fetch_all(db).await).await
    }

    /// Of the person's own scope.
    pub async fn policy_revision(&self, person: &Person, agent_id: &str) -> Result<u32> {
        let query =
            sqlx::query_file_scalar!("queries/policy_revision.sql", person.tenant_id, agent_id, person.organization_id);
        self.run(async |db| query.fetch_one(db).await).await.map(i32::unsigned_abs)
    }

    /// Sets the override of the person's own scope, or removes it. False if `revision` is no longer the scope's.
    pub async fn change_override(
        &self,
        person: &Person,
        agent_id: &str,
        revision: u32,
        policy: Option<MutationPolicy>,
        notes: Option<&str>,
    ) -> Result<bool> {
        let query = sqlx::query_file_scalar!(
            "queries/change_override_if_current.sql",
            person.tenant_id,
            agent_id,
            person.organization_id,
            policy.map(|policy| policy.to_string()),
            notes,
            person.user_id,
            revision.cast_signed(),
        );
        self.run(async |db| query.fetch_one(db).await).await
    }

    /// Newest first.
    pub async fn policy_history(&self, person: &Person, agent_id: &str) -> Result<Vec<PolicyChange>> {
        let query = sqlx::query_file!("queries/policy_history.sql", person.tenant_id, agent_id, person.organization_id);
        let query = query.map(|row| {
            let mut change = PolicyChange::new(row.at, row.user_id);
            (change.organization_id, change.notes) = (row.organization_id, row.notes);
            change.mutation_policy = row.mutation_policy.as_deref().map(read_override);
            change
        });
        self.run(async |db| query.fetch_all(db).await).await
    }
}
