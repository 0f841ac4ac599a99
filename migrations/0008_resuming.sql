-- The default lets the replicas of 0.1.0 go on staging during an upgrade.
ALTER TABLE ai_pending_actions ADD metadata json NOT NULL DEFAULT '{}';

CREATE TRIGGER keeps_its_metadata BEFORE UPDATE OF metadata ON ai_pending_actions FOR EACH ROW
EXECUTE FUNCTION ai_action_refuse('what was staged never changes');

CREATE INDEX ai_pending_actions_by_call ON ai_pending_actions (conversation_id, call_id, tenant_id) WHERE call_id IS NOT NULL;
CREATE INDEX ai_action_outbox_domain_events ON ai_action_outbox (action_id, id) WHERE domain_event IS NOT NULL;
