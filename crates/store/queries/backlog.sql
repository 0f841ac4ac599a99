-- Comparing expires_at lets its index serve the count.
SELECT (SELECT count(*) FROM ai_pending_actions WHERE status = 'pending' AND expires_at > '-infinity') AS "pending_actions!",
       (SELECT count(*) FROM ai_pending_actions WHERE lease_expires_at IS NOT NULL) AS "executing_actions!",
       coalesce((
           -- The oldest may be approvals, whose actions have no end to count from yet.
           SELECT extract(epoch FROM clock_timestamp() - min(resolved_at))::float8 FROM ai_pending_actions
           WHERE id = ANY (ARRAY(SELECT action_id FROM ai_action_outbox WHERE published_at IS NULL ORDER BY id + 0 LIMIT 100))
       ), 0) AS "outbox_lag_seconds!"
