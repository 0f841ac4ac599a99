-- This needn't wait for the disk: if it is lost, the events go out again under the same ids.
UPDATE ai_action_outbox SET published_at = coalesce(published_at, now())
WHERE id = ANY ($1) AND (SELECT set_config('synchronous_commit', 'off', true)) = 'off'
