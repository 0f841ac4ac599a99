INSERT INTO ai_action_history (action_id, tenant_id, step, user_id, reason, detail)
SELECT id, tenant_id, $2, $3, $4, $5::text::json FROM ai_pending_actions WHERE id = ANY ($1)
