SELECT coalesce(max(revision), 0) AS "revision!" FROM ai_agent_policy_history
WHERE tenant_id = $1 AND agent_id = $2 AND organization_id = coalesce($3, '')
