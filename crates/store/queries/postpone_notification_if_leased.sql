UPDATE ai_notifications
SET held_until = now() + make_interval(secs => $3), lease_token = NULL,
    failures = failures + 1, failing_since = coalesce(failing_since, now()), last_error = $4
WHERE proposal_id = $1 AND lease_token = $2
