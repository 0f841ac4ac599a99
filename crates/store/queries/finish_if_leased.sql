-- Ends the action. In a batch, it then hands the lease to the next call ($11), or else fails all the later ones.
WITH finished AS (
    UPDATE ai_pending_actions
    SET status = $3, execution_result = $4::text::json, failed_records = $5::text::json,
        written_versions = $6::text::json, resolved_at = clock_timestamp(), lease_token = NULL, lease_expires_at = NULL
    WHERE id = $1 AND lease_token = $2
    RETURNING *
), events AS (
    INSERT INTO ai_action_outbox (action_id, domain_event)
    SELECT id, event FROM finished, json_array_elements($7::text::json) AS event
), later AS (
    SELECT a.id, a.batch_position FROM finished f
    JOIN ai_pending_actions a ON a.batch_id = f.batch_id AND a.batch_position > f.batch_position
    WHERE a.status = 'executing'
), stopped AS (
    UPDATE ai_pending_actions SET status = 'failed', execution_result = $8::text::json, resolved_at = clock_timestamp()
    WHERE id = ANY (ARRAY(SELECT id FROM later)) AND NOT $11
), next AS (
    UPDATE ai_pending_actions
    SET lease_token = $2, lease_expires_at = clock_timestamp() + make_interval(secs => $9),
        deadline_at = clock_timestamp() + make_interval(secs => $10)
    WHERE id = (SELECT id FROM later ORDER BY batch_position LIMIT 1) AND $11
    RETURNING *
)
SELECT to_json(finished) AS "action!: Json<StoredAction>",
       (SELECT to_json(next) FROM next) AS "next: Json<StoredAction>"
FROM finished
