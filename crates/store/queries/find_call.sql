-- The actions under this call id, and those that it collapsed onto ($5). Users may have ids in common, so the
-- caller's own ($4) are the last to be cut off.
SELECT id AS "id!" FROM (
    (SELECT id FROM ai_pending_actions WHERE conversation_id = $2 AND call_id = $3 AND tenant_id = $1
     ORDER BY created_by_user_id = $4 DESC, id DESC LIMIT $6)
    UNION
    SELECT action_id FROM ai_action_calls WHERE call_key = ANY ($5)
) found ORDER BY id DESC
