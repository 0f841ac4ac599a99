WITH claimed AS (
    UPDATE ai_pending_actions
    SET claim_id = $2, attempts = 1, lease_token = $3, failed_records = $7::text::json,
        lease_expires_at = clock_timestamp() + make_interval(secs => $4),
        deadline_at = clock_timestamp() + make_interval(secs => $5)
    -- The coalesce keeps the plan off the index of all leases.
    WHERE id = $1 AND offered AND lease_token IS NULL AND coalesce(lease_expires_at > clock_timestamp(), false)
    RETURNING id, tenant_id
)
INSERT INTO ai_action_history (action_id, tenant_id, step, reason, detail)
SELECT id, tenant_id, 'started', 'claimed by the runtime', $6::text::json FROM claimed
