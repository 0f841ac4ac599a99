INSERT INTO ai_agent_policy_overrides (tenant_id, agent_id, organization_id, mutation_policy, notes, updated_by_user_id)
VALUES ($1, $2, coalesce($3, ''), $4, $5, $6)
ON CONFLICT (tenant_id, agent_id, organization_id) DO UPDATE
SET mutation_policy = $4, notes = $5, updated_by_user_id = $6, updated_at = now()
