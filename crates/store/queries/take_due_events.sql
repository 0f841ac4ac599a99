-- Postpones the rows as it takes them. A relay that dies, or a row that NATS refuses, then holds up nothing else.
WITH due AS MATERIALIZED (
    SELECT id FROM ai_action_outbox
    WHERE published_at IS NULL AND next_attempt_at <= now()
    ORDER BY next_attempt_at, id LIMIT $1
    FOR UPDATE SKIP LOCKED
)
UPDATE ai_action_outbox o
SET attempts = attempts + 1, next_attempt_at = now() + make_interval(secs => $2::float8 * least(attempts + 1, 12))
-- A postponement that is lost does no harm, so it needn't wait for the disk.
WHERE id = ANY (ARRAY(SELECT id FROM due)) AND (SELECT set_config('synchronous_commit', 'off', true)) = 'off'
RETURNING id, coalesce(octet_length(domain_event::text), (
    SELECT octet_length(execution_result::text) + octet_length(failed_records::text) FROM ai_pending_actions WHERE id = o.action_id
), 0) AS "bytes!"
