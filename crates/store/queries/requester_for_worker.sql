-- The coalesces keep the plan on the id.
SELECT tenant_id, organization_id, created_by_user_id AS user_id, agent_id FROM ai_pending_actions
WHERE id = $1 AND runs_in_runtime AND coalesce(status IN ('executing', 'confirmed', 'failed') AND agent_id = $2, false)
  AND coalesce(tenant_id = $3, true) AND coalesce(organization_id = $4, $4::text IS NULL)
