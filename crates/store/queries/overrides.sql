-- The tenant's override and the organization's.
SELECT nullif(organization_id, '') AS organization_id, mutation_policy, notes, updated_by_user_id, updated_at
FROM ai_agent_policy_overrides
WHERE tenant_id = $1 AND agent_id = $2 AND organization_id IN ('', $3)
