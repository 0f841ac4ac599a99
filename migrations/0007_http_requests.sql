-- The default lets the replicas of 0.1.0 go on staging during an upgrade.
ALTER TABLE ai_pending_actions
    ADD http_request    json,
    ADD server_defaults json NOT NULL DEFAULT '{}';

CREATE TRIGGER stays_as_requested BEFORE UPDATE OF http_request, server_defaults ON ai_pending_actions FOR EACH ROW
EXECUTE FUNCTION ai_action_refuse('what was staged never changes');
