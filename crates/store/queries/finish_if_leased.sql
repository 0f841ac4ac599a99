-- Ends the action. In a batch, it then hands the lease to the next call ($11), or else fails all the later ones.
WITH finished AS (
    UPDATE ai_pending_actions
    SET status = $3, execution_result = $4::text::json, failed_records = $5::text::json,
        written_versions = $6::text::json, resolved_at = clock_timestamp(), lease_token = NULL, lease_expires_at = NULL
    WHERE id = $1 AND lease_token = $2
    RETURNING id, batch_id, batch_position, resolved_at, attempts, offered, claim_id
), events AS (
    INSERT INTO ai_action_outbox (action_id, domain_event)
    SELECT id, event FROM finished, json_array_elements($7::text::json) AS event
), later AS (
    SELECT id, batch_position FROM ai_pending_actions
    WHERE batch_id = (SELECT batch_id FROM finished) AND batch_position > (SELECT batch_position FROM finished)
      AND status = 'executing'
), stopped AS (
    UPDATE ai_pending_actions SET status = 'failed', execution_result = $8::text::json, resolved_at = clock_timestamp()
    WHERE id = ANY (ARRAY(SELECT id FROM later)) AND NOT $11
), next AS (
    UPDATE ai_pending_actions a
    SET lease_token = $2, lease_expires_at = clock_timestamp() + make_interval(secs => $9),
        deadline_at = clock_timestamp() + make_interval(secs => $10)
    WHERE id = (SELECT id FROM later ORDER BY batch_position LIMIT 1) AND $11
    RETURNING to_json(a) AS action
)
SELECT resolved_at, attempts, offered, claim_id, (SELECT action FROM next) AS "next: Json<StoredAction>" FROM finished
