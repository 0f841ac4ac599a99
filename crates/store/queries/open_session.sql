-- The caller who finds it due gets $2 seconds in which to renew it.
WITH taken AS (
    UPDATE ai_sessions SET renew_at = now() + make_interval(secs => $2) WHERE id = $1 AND renew_at <= now() RETURNING id
)
-- The coalesce keeps the plan off the index of expiries.
SELECT sealed, EXISTS (SELECT FROM taken) AS "should_renew!" FROM ai_sessions WHERE id = $1 AND coalesce(expires_at > now(), false)
