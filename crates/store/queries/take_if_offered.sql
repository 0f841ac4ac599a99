UPDATE ai_pending_actions SET lease_token = $2, lease_expires_at = clock_timestamp() + make_interval(secs => $3)
-- The coalesce keeps the plan off the index of all leases.
WHERE id = $1 AND offered AND lease_token IS NULL AND coalesce(lease_expires_at > clock_timestamp(), false)
