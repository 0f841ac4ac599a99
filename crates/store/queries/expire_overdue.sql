WITH overdue AS MATERIALIZED (
    SELECT id FROM ai_pending_actions
    WHERE status = 'pending' AND expires_at <= (SELECT clock_timestamp())
    ORDER BY expires_at LIMIT $1
    FOR UPDATE SKIP LOCKED
)
UPDATE ai_pending_actions SET status = 'expired', resolved_at = clock_timestamp()
WHERE id = ANY (ARRAY(SELECT id FROM overdue))
