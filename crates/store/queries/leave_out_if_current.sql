-- $3 is the revision that the person's change was applied to.
WITH changed AS (
    UPDATE ai_pending_actions SET left_out = $2::text::json
    -- The coalesce keeps the plan off the indexes of all that is pending.
    WHERE id = $1 AND coalesce(status = 'pending' AND expires_at > clock_timestamp(), false)
      AND coalesce((left_out ->> 'revision')::integer, 0) = $3
    RETURNING id, tenant_id
)
INSERT INTO ai_action_history (action_id, tenant_id, step, user_id, detail)
SELECT id, tenant_id, step, $4, detail FROM changed, json_to_recordset($5::text::json) AS steps (step text, detail json)
