-- The defaults let the replicas of 0.1.0 go on staging during an upgrade.
ALTER TABLE ai_pending_actions
    ADD input_notes   json NOT NULL DEFAULT '[]',
    ADD record_groups json NOT NULL DEFAULT '[]',
    -- The provider's steps for a SQL change or an undo. It is text, since nothing else reads it.
    ADD plan          text;

DO $$ BEGIN
    ALTER TABLE ai_pending_actions ALTER plan SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;

CREATE TRIGGER stays_as_planned BEFORE UPDATE OF input_notes, record_groups, plan ON ai_pending_actions FOR EACH ROW
EXECUTE FUNCTION ai_action_refuse('what was staged never changes');
