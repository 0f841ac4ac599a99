-- Sets the override, or without $4 removes it, if its revision is still $7.
WITH change AS (
    INSERT INTO ai_agent_policy_history (tenant_id, agent_id, organization_id, revision, user_id, mutation_policy, notes)
    SELECT $1, $2, coalesce($3, ''), $7 + 1, $6, $4, $5
    WHERE $7::integer = (
        SELECT coalesce(max(revision), 0) FROM ai_agent_policy_history
        WHERE tenant_id = $1 AND agent_id = $2 AND organization_id = coalesce($3, ''))
    ON CONFLICT DO NOTHING
    RETURNING *
), set AS (
    INSERT INTO ai_agent_policy_overrides (tenant_id, agent_id, organization_id, mutation_policy, notes, updated_by_user_id)
    SELECT tenant_id, agent_id, organization_id, mutation_policy, notes, user_id FROM change WHERE mutation_policy IS NOT NULL
    ON CONFLICT (tenant_id, agent_id, organization_id) DO UPDATE
    SET mutation_policy = $4, notes = $5, updated_by_user_id = $6, updated_at = now()
), removed AS (
    DELETE FROM ai_agent_policy_overrides
    WHERE tenant_id = $1 AND agent_id = $2 AND organization_id = coalesce($3, '')
      AND EXISTS (SELECT FROM change WHERE mutation_policy IS NULL)
)
SELECT EXISTS (SELECT FROM change) AS "is_changed!"
