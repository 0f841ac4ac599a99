-- A renewal never makes a session last longer than it was given at first.
UPDATE ai_sessions
SET sealed = $2, renew_at = now() + make_interval(secs => $3), expires_at = least(expires_at, now() + make_interval(secs => $4))
WHERE id = $1
