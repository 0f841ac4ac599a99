-- Records each approval on all of its proposal's actions or on none. If it is the last one needed, the approved
-- actions become executing, and the one with a lease token is the first to run. With an attempt, it starts too.
-- `seen` counts the approvals and changes of ticks that the verdict rests on: one that came in between would change it.
WITH locked AS MATERIALIZED (
    SELECT id, expires_at, json_array_length(approvals) + coalesce((left_out ->> 'revision')::integer, 0) AS seen
    FROM ai_pending_actions
    WHERE status = 'pending' AND id = ANY ($1) AND (SELECT set_config('lock_timeout', $3, true)) <> ''
    ORDER BY id FOR UPDATE
), verdicts AS MATERIALIZED (
    SELECT v.*, bool_and(locked.id IS NOT NULL AND locked.expires_at > clock_timestamp()) OVER (PARTITION BY proposal) AS holds
    FROM json_to_recordset($2::text::json) AS v (
        id uuid, proposal uuid, seen integer, status text, approvals json, failed_records json, keeps_receipts boolean,
        user_id text, lease_token uuid, lease float8, deadline float8, attempts integer, traceparent text
    ) LEFT JOIN locked USING (id, seen)
), decided AS (
    UPDATE ai_pending_actions a
    SET status = v.status,
        approvals = v.approvals,
        failed_records = v.failed_records,
        keeps_receipts = v.keeps_receipts,
        resolved_by_user_id = CASE WHEN v.status <> 'pending' THEN v.user_id END,
        resolved_at = CASE WHEN v.status = 'cancelled' THEN clock_timestamp() END,
        cancel_reason = CASE WHEN v.status = 'cancelled' THEN 'left out when its batch was approved' END,
        lease_token = v.lease_token,
        lease_expires_at = clock_timestamp() + make_interval(secs => v.lease),
        deadline_at = clock_timestamp() + make_interval(secs => v.deadline),
        attempts = v.attempts,
        traceparent = coalesce(v.traceparent, a.traceparent)
    FROM verdicts v
    WHERE a.id = ANY ($1) AND a.id = v.id AND v.holds
    RETURNING a.id, a.tenant_id, a.status, a.resolved_by_user_id, a.resolved_at, a.cancel_reason, a.attempts, a.traceparent, v.user_id
), history AS (
    INSERT INTO ai_action_history (action_id, tenant_id, step, user_id)
    SELECT id, tenant_id, CASE status WHEN 'pending' THEN 'endorsed' ELSE 'approved' END, user_id FROM decided
    WHERE status <> 'cancelled'
    UNION ALL
    SELECT id, tenant_id, 'started', NULL FROM decided WHERE attempts = 1
)
SELECT id, resolved_by_user_id, resolved_at, cancel_reason, traceparent, clock_timestamp() AS "read_at!" FROM decided
