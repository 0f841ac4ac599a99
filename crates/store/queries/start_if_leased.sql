-- Commits that the provider is about to be called. No row: the lease is lost. Not started: the deadline has passed.
-- A second start without receipts counts as a lost lease, and leaves the action to recovery.
WITH started AS (
    UPDATE ai_pending_actions
    SET attempts = attempts + 1, lease_expires_at = clock_timestamp() + make_interval(secs => $3)
    WHERE id = $1 AND lease_token = $2 AND deadline_at > clock_timestamp() AND (attempts = 0 OR keeps_receipts)
    RETURNING id, tenant_id, attempts
), history AS (
    INSERT INTO ai_action_history (action_id, tenant_id, step, reason, detail)
    SELECT id, tenant_id, 'started', 'attempt ' || nullif(attempts, 1), $4::text::json FROM started
)
SELECT EXISTS (SELECT FROM started) AS "started!", extract(epoch FROM deadline_at - clock_timestamp())::float8 AS "seconds_left!"
FROM ai_pending_actions
WHERE id = $1 AND lease_token = $2 AND (EXISTS (SELECT FROM started) OR deadline_at <= clock_timestamp())
