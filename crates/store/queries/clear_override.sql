DELETE FROM ai_agent_policy_overrides WHERE tenant_id = $1 AND agent_id = $2 AND organization_id = coalesce($3, '')
