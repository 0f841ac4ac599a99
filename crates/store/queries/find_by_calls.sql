SELECT c.call_key, a.id, a.batch_id, a.idempotency_key
FROM ai_action_calls c,
     -- The limit rules out a merge join, which would read both tables whole.
     LATERAL (SELECT id, batch_id, idempotency_key FROM ai_pending_actions WHERE id = c.action_id LIMIT 1) a
WHERE c.call_key = ANY ($1)
