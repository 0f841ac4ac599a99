-- Ends each action. In a batch, it then hands the lease to the next call, or fails all the later ones as `stopped` says.
WITH finished AS (
    UPDATE ai_pending_actions a
    SET status = e.status, execution_result = e.result, failed_records = e.failed_records, written_versions = e.written,
        resolved_at = clock_timestamp(), lease_token = NULL, lease_expires_at = NULL
    FROM json_to_recordset($2::text::json) AS e (
        id uuid, token uuid, status text, result json, failed_records json, written json, events json, stopped json,
        lease float8, deadline float8
    )
    WHERE a.id = ANY ($1) AND a.id = e.id AND a.lease_token = e.token AND (SELECT set_config('lock_timeout', $3, true)) <> ''
    RETURNING a.id, a.batch_id, a.batch_position, a.resolved_at, e.token, e.events, e.stopped, e.lease, e.deadline
), events AS (
    INSERT INTO ai_action_outbox (action_id, domain_event)
    SELECT id, event FROM finished, json_array_elements(events) AS event
), later AS (
    SELECT call.id, f.id AS follows, f.token, f.stopped, f.lease, f.deadline
    FROM finished f, LATERAL (
        SELECT id FROM ai_pending_actions
        WHERE batch_id = f.batch_id AND batch_position > f.batch_position AND status = 'executing'
        ORDER BY batch_position LIMIT CASE WHEN f.stopped IS NULL THEN 1 END
    ) call
), moved AS (
    UPDATE ai_pending_actions a
    SET status = CASE WHEN stopped IS NULL THEN status ELSE 'failed' END,
        execution_result = stopped,
        resolved_at = CASE WHEN stopped IS NOT NULL THEN clock_timestamp() END,
        lease_token = CASE WHEN stopped IS NULL THEN token END,
        lease_expires_at = CASE WHEN stopped IS NULL THEN clock_timestamp() + make_interval(secs => lease) END,
        deadline_at = CASE WHEN stopped IS NULL THEN clock_timestamp() + make_interval(secs => deadline) END
    FROM later
    WHERE a.id = ANY (ARRAY(SELECT id FROM later)) AND a.id = later.id
    RETURNING follows, CASE WHEN stopped IS NULL THEN to_json(a)::text END AS next
)
SELECT id, resolved_at, (SELECT next FROM moved WHERE follows = finished.id LIMIT 1) FROM finished
