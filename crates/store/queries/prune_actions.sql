-- Removes proposals whose every action ended before $1 and has had its events published. A batch goes whole.
-- Ids are UUIDv7, so those below $2 are the ones that were staged before then.
WITH unpublished AS MATERIALIZED (
    SELECT action_id FROM ai_action_outbox WHERE published_at IS NULL
), old AS MATERIALIZED (
    SELECT id, batch_id FROM ai_pending_actions a
    WHERE id < $2 AND resolved_at < $1 AND id NOT IN (SELECT action_id FROM unpublished)
      AND NOT EXISTS (
          SELECT FROM ai_pending_actions sibling
          WHERE sibling.batch_id = a.batch_id
            AND (sibling.resolved_at IS NULL OR sibling.resolved_at >= $1 OR sibling.id IN (SELECT action_id FROM unpublished)))
    ORDER BY id LIMIT $3
), removed AS (
    DELETE FROM ai_pending_actions
    WHERE id = ANY (ARRAY(SELECT id FROM old)) OR batch_id = ANY (ARRAY(SELECT batch_id FROM old WHERE batch_id IS NOT NULL))
    RETURNING id
), calls AS (
    DELETE FROM ai_action_calls WHERE action_id = ANY (ARRAY(SELECT id FROM removed))
)
SELECT count(*) AS "removed!" FROM removed
