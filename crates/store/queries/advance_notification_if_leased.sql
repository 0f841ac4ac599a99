-- It comes due again at $5, or at once if the proposal has taken a step since it was read.
UPDATE ai_notifications
SET told = $3::text::json, due_at = CASE WHEN steps = $4 THEN $5 ELSE now() END,
    held_until = now(), lease_token = NULL, failures = 0, failing_since = NULL, last_error = NULL
WHERE proposal_id = $1 AND lease_token = $2
