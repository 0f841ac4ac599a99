WITH due AS MATERIALIZED (
    SELECT proposal_id FROM ai_notifications
    WHERE notifier = $1 AND greatest(due_at, held_until) <= now()
    ORDER BY greatest(due_at, held_until) LIMIT 1
    FOR UPDATE SKIP LOCKED
)
UPDATE ai_notifications SET lease_token = $2, held_until = now() + make_interval(secs => $3)
-- The coalesce keeps the plan on the primary key.
WHERE proposal_id = (SELECT proposal_id FROM due) AND coalesce(notifier = $1, false)
RETURNING proposal_id, is_batch, tenant_id, told, steps, failures,
          coalesce(extract(epoch FROM now() - failing_since)::float8, 0) AS "failing_seconds!"
