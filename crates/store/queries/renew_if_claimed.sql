-- Recovery takes a new token, so a claim that it took over stays lost. Past the deadline the lease is left to lapse.
UPDATE ai_pending_actions
SET lease_expires_at = least(clock_timestamp(), deadline_at) + make_interval(secs => $4)
WHERE id = $1 AND claim_id = $2 AND lease_token = $3
RETURNING deadline_at <= clock_timestamp() AS "past_deadline!"
