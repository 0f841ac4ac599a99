UPDATE ai_pending_actions SET lease_expires_at = clock_timestamp() + make_interval(secs => $3)
WHERE id = $1 AND lease_token = $2
RETURNING deadline_at <= clock_timestamp() AS "past_deadline!"
