-- A new token fences out the replica, or the runtime, that held the lease.
WITH lapsed AS MATERIALIZED (
    SELECT id FROM ai_pending_actions
    WHERE lease_expires_at <= (SELECT clock_timestamp())
    ORDER BY lease_expires_at LIMIT $1
    FOR UPDATE SKIP LOCKED
), taken AS (
    UPDATE ai_pending_actions a
    SET lease_token = $2, lease_expires_at = clock_timestamp() + make_interval(secs => $3)
    WHERE id = ANY (ARRAY(SELECT id FROM lapsed))
    RETURNING id, tenant_id, to_json(a) AS action
), history AS (
    INSERT INTO ai_action_history (action_id, tenant_id, step, reason)
    SELECT id, tenant_id, 'recovered', 'the lease lapsed' FROM taken
)
SELECT action AS "action!: Json<StoredAction>" FROM taken
