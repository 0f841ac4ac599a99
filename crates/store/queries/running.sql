SELECT id FROM ai_pending_actions WHERE lease_expires_at IS NOT NULL
