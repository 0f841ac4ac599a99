-- The actions under this call id, and those that it collapsed onto ($5), with their later versions. Users may have ids
-- in common, so the caller's own ($4) are the last to be cut off.
WITH RECURSIVE collapsed (id) AS (
    SELECT action_id FROM ai_action_calls WHERE call_key = ANY ($5)
    UNION
    SELECT superseded_by FROM collapsed, LATERAL (SELECT superseded_by FROM ai_pending_actions WHERE id = collapsed.id LIMIT 1) next
)
SELECT id AS "id!" FROM (
    (SELECT id FROM ai_pending_actions WHERE conversation_id = $2 AND call_id = $3 AND tenant_id = $1
     ORDER BY created_by_user_id = $4 DESC, id DESC LIMIT $6)
    UNION
    SELECT id FROM collapsed WHERE id IS NOT NULL
) found ORDER BY id DESC
