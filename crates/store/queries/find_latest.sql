SELECT id, batch_id FROM ai_pending_actions WHERE idempotency_key = $1 ORDER BY generation DESC LIMIT 1
