-- Keeps a notifier known for $3 seconds. One that is new, or has another tenant now, also gets what is pending.
WITH known AS (
    SELECT FROM ai_notifiers WHERE name = $1 AND tenant_id IS NOT DISTINCT FROM $2 AND known_until > now()
), announced AS (
    INSERT INTO ai_notifiers (name, tenant_id, known_until) VALUES ($1, $2, now() + make_interval(secs => $3))
    ON CONFLICT (name) DO UPDATE SET tenant_id = excluded.tenant_id, known_until = excluded.known_until
)
INSERT INTO ai_notifications (proposal_id, notifier, is_batch, tenant_id)
SELECT coalesce(batch_id, id), $1, batch_id IS NOT NULL, tenant_id FROM ai_pending_actions
WHERE NOT EXISTS (SELECT FROM known) AND status = 'pending' AND expires_at > now() AND coalesce(tenant_id = $2, true)
ON CONFLICT DO NOTHING
