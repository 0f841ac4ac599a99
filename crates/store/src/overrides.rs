use countersign_domain::caller::Person;
use countersign_domain::policy::read_override;
use countersign_types::{MutationPolicy, PolicyOverride, Result};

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

    pub async fn set_override(
        &self,
        person: &Person,
        agent_id: &str,
        policy: MutationPolicy,
        notes: Option<&str>,
    ) -> Result<()> {
        let Person { tenant_id, organization_id, user_id, .. } = person;
        let query = sqlx::query_file!(
            "queries/set_override.sql",
            tenant_id,
            agent_id,
            organization_id.as_deref(),
            policy.to_string(),
            notes,
            user_id
        );
        self.run(async |db| query.execute(db).await).await.map(drop)
    }

    pub async fn clear_override(&self, person: &Person, agent_id: &str) -> Result<()> {
        let query = sqlx::query_file!("queries/clear_override.sql", person.tenant_id, agent_id, person.organization_id);
        self.run(async |db| query.execute(db).await).await.map(drop)
    }
}
