-- Records an approval on all of a proposal's actions or on none. If it is the last one needed, the
-- approved actions become executing and the first of them gets the lease. With $10, that one starts too.
-- $3 is how many approvals the caller saw: another that came in between would change the tally.
WITH locked AS MATERIALIZED (
    SELECT expires_at FROM ai_pending_actions
    WHERE id = ANY ($1) AND status = 'pending' AND json_array_length(approvals) = $3
    ORDER BY id FOR UPDATE
), guard AS (
    SELECT count(*) = cardinality($1) AND min(expires_at) > clock_timestamp() AS holds FROM locked
), decided AS (
    UPDATE ai_pending_actions a
    SET status = v.status,
        approvals = v.approvals,
        failed_records = v.failed_records,
        keeps_receipts = v.keeps_receipts,
        resolved_by_user_id = CASE WHEN v.status <> 'pending' THEN $4 END,
        resolved_at = CASE WHEN v.status = 'cancelled' THEN clock_timestamp() END,
        cancel_reason = CASE WHEN v.status = 'cancelled' THEN 'left out when its batch was approved' END,
        lease_token = CASE WHEN a.id = $5 THEN $6::uuid END,
        lease_expires_at = CASE WHEN a.id = $5 THEN clock_timestamp() + make_interval(secs => $7) END,
        deadline_at = CASE WHEN a.id = $5 THEN clock_timestamp() + make_interval(secs => $8) END,
        attempts = CASE WHEN a.id = $5 AND $10 THEN 1 ELSE 0 END,
        traceparent = coalesce($9, traceparent)
    FROM json_to_recordset($2::text::json)
        AS v (id uuid, status text, approvals json, failed_records json, keeps_receipts boolean)
    WHERE a.id = ANY ($1) AND a.id = v.id AND (SELECT holds FROM guard)
    RETURNING a.id, a.tenant_id, a.status, a.approvals, a.failed_records, a.keeps_receipts,
              a.resolved_by_user_id, a.resolved_at, a.cancel_reason, a.attempts, a.traceparent
), history AS (
    INSERT INTO ai_action_history (action_id, tenant_id, step, user_id)
    SELECT id, tenant_id, CASE status WHEN 'pending' THEN 'endorsed' ELSE 'approved' END, $4 FROM decided
    WHERE status <> 'cancelled'
    UNION ALL
    SELECT id, tenant_id, 'started', NULL FROM decided WHERE attempts = 1
)
SELECT id, to_json(status) AS "status!: Json<Status>", approvals AS "approvals: Json<Vec<Approval>>",
       failed_records AS "failed_records: Json<Vec<FailedRecord>>", keeps_receipts, resolved_by_user_id, resolved_at,
       cancel_reason, attempts, traceparent, clock_timestamp() AS "read_at!"
FROM decided
