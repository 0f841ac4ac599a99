-- Removes the whole history of actions that are gone, and whose last step was before $1.
DELETE FROM ai_action_history
WHERE action_id = ANY (ARRAY(
    SELECT action_id FROM ai_action_history h
    WHERE action_id < $2 AND NOT EXISTS (SELECT FROM ai_pending_actions WHERE id = h.action_id)
    GROUP BY action_id HAVING max(at) < $1
    ORDER BY action_id LIMIT $3))
