SELECT DISTINCT agent_id, tenant_id FROM ai_pending_actions
WHERE lease_expires_at > (SELECT clock_timestamp()) AND offered AND lease_token IS NULL AND coalesce(agent_id = ANY ($1), false)
