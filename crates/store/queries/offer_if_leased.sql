-- Gives up the lease so that a runtime can claim the action. If none does in time, recovery finds it lapsed.
UPDATE ai_pending_actions
SET offered = true, lease_token = NULL, lease_expires_at = clock_timestamp() + make_interval(secs => $3)
WHERE id = $1 AND lease_token = $2 AND deadline_at > clock_timestamp()
