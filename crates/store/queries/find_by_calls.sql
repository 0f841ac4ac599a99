SELECT c.call_key, a.id, a.batch_id, a.idempotency_key
FROM ai_action_calls c
JOIN ai_pending_actions a ON a.id = c.action_id
WHERE c.call_key = ANY ($1)
