-- Cancels the pending ones among these actions, or expires them if they are overdue.
-- Without $2 it only expires. Rows are locked in id order here and in decide_if_pending, so the two can't deadlock.
WITH locked AS MATERIALIZED (
    SELECT id, expires_at FROM ai_pending_actions WHERE id = ANY ($1) AND status = 'pending' ORDER BY id FOR UPDATE
), clock AS (
    SELECT max(expires_at) <= clock_timestamp() AS overdue FROM locked
)
UPDATE ai_pending_actions a
SET status = CASE WHEN overdue THEN 'expired' ELSE 'cancelled' END,
    resolved_at = clock_timestamp(),
    resolved_by_user_id = CASE WHEN NOT overdue THEN $3 END,
    cancel_reason = CASE WHEN NOT overdue THEN $4 END,
    superseded_by = CASE WHEN NOT overdue THEN $5::uuid END,
    traceparent = coalesce($6, traceparent)
FROM locked, clock
WHERE a.id = ANY ($1) AND a.id = locked.id AND (overdue OR $2)
RETURNING json_array_length(approvals) + coalesce((left_out ->> 'revision')::integer, 0) AS "seen!"
