WITH expired AS (
    DELETE FROM ai_sessions WHERE id = ANY (ARRAY(
        SELECT id FROM ai_sessions WHERE expires_at < now() ORDER BY expires_at LIMIT 10 FOR UPDATE SKIP LOCKED))
)
INSERT INTO ai_sessions (id, sealed, renew_at, expires_at)
VALUES ($1, $2, now() + make_interval(secs => $3), now() + make_interval(secs => $4))
ON CONFLICT DO NOTHING
