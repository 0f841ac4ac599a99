UPDATE ai_pending_actions SET lease_token = $2, lease_expires_at = clock_timestamp() + make_interval(secs => $3)
WHERE id = $1 AND offered AND lease_token IS NULL AND lease_expires_at > clock_timestamp()
