-- Of the actions ($1) and batches ($2) that someone waits for, those that have ended, and of $3, those on offer too.
SELECT id AS "id!" FROM ai_pending_actions
WHERE id = ANY ($1::uuid[] || $3::uuid[]) AND (resolved_at IS NOT NULL OR (offered AND claim_id IS NULL AND id = ANY ($3)))
UNION ALL
SELECT batch_id FROM ai_pending_actions WHERE batch_id = ANY ($2) GROUP BY batch_id HAVING bool_and(resolved_at IS NOT NULL)
