-- Someone in an organization sees its changes and the tenant's.
SELECT at, user_id, nullif(organization_id, '') AS organization_id, mutation_policy, notes FROM ai_agent_policy_history
WHERE tenant_id = $1 AND agent_id = $2 AND ($3::text IS NULL OR organization_id IN ('', $3))
ORDER BY at DESC, revision DESC LIMIT 1000
