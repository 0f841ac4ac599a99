-- The defaults let the replicas of 0.1.0 go on staging during an upgrade.
ALTER TABLE ai_pending_actions ADD input_notes json NOT NULL DEFAULT '[]';

CREATE TRIGGER stays_as_planned BEFORE UPDATE OF input_notes ON ai_pending_actions FOR EACH ROW
EXECUTE FUNCTION ai_action_refuse('what was staged never changes');
