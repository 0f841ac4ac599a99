-- A worker has no user ($4), and no organization means all to it. To an agent it means none.
SELECT id FROM ai_pending_actions
WHERE lease_expires_at > (SELECT clock_timestamp()) AND offered AND lease_token IS NULL AND agent_id = $1
  AND coalesce(tenant_id = $2, true) AND coalesce(created_by_user_id = $4, true)
  AND (organization_id IS NOT DISTINCT FROM $3 OR ($3::text IS NULL AND $4::text IS NULL))
  AND (cardinality($5::text[]) = 0 OR tool_name = ANY ($5)) AND id <> ALL ($6)
ORDER BY lease_expires_at LIMIT $7
