-- Looks only at the oldest rows, so that a pass with nothing to do doesn't read the whole table.
DELETE FROM ai_action_outbox
WHERE id = ANY (ARRAY(SELECT id FROM ai_action_outbox WHERE published_at IS NOT NULL ORDER BY id LIMIT $2))
  AND published_at < $1
