-- The functions keep the tables' schema as their search path.
SELECT set_config('search_path', relnamespace::regnamespace || ', pg_temp', true)
FROM pg_class WHERE oid = 'ai_pending_actions'::regclass;

-- The notifiers that a running service has announced.
CREATE TABLE ai_notifiers (
    name        text PRIMARY KEY,
    -- Null for all.
    tenant_id   text,
    -- Nothing is queued for it after this, so one that was removed fills no table.
    known_until timestamptz NOT NULL
);

-- What a notifier has told of an action or a batch. The row goes once it has told the ending.
CREATE TABLE ai_notifications (
    proposal_id   uuid NOT NULL,
    notifier      text NOT NULL,
    is_batch      boolean NOT NULL,
    tenant_id     text NOT NULL,
    told          json NOT NULL DEFAULT '{}',
    -- Counts the proposal's steps, so that one which comes during a delivery is noticed.
    steps         integer NOT NULL DEFAULT 0,
    due_at        timestamptz NOT NULL DEFAULT now(),
    -- By a replica's lease, or by the pause after a failure.
    held_until    timestamptz NOT NULL DEFAULT now(),
    lease_token   uuid,
    failures      integer NOT NULL DEFAULT 0,
    failing_since timestamptz,
    last_error    text,
    PRIMARY KEY (proposal_id, notifier)
);

CREATE INDEX ai_notifications_due ON ai_notifications (notifier, greatest(due_at, held_until));
CREATE INDEX ai_notifications_failing ON ai_notifications (failing_since) WHERE failing_since IS NOT NULL;

-- In the step's own transaction, so none is lost while the service is down.
CREATE FUNCTION ai_action_queue_notifications() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO ai_notifications (proposal_id, notifier, is_batch, tenant_id)
        SELECT coalesce(NEW.batch_id, NEW.id), name, NEW.batch_id IS NOT NULL, NEW.tenant_id FROM ai_notifiers
        WHERE known_until > now() AND coalesce(tenant_id = NEW.tenant_id, true)
        ON CONFLICT DO NOTHING;
    ELSE
        UPDATE ai_notifications SET steps = steps + 1, due_at = least(due_at, now()) WHERE proposal_id = coalesce(NEW.batch_id, NEW.id);
    END IF;
    RETURN NULL;
END $$;

REVOKE ALL ON FUNCTION ai_action_queue_notifications() FROM PUBLIC;

CREATE TRIGGER queues_notifications AFTER INSERT ON ai_pending_actions FOR EACH ROW
WHEN (NEW.batch_position = 0)
EXECUTE FUNCTION ai_action_queue_notifications();

CREATE TRIGGER wakes_notifications AFTER UPDATE ON ai_pending_actions FOR EACH ROW
WHEN (NEW.status <> OLD.status OR json_array_length(NEW.approvals) > json_array_length(OLD.approvals))
EXECUTE FUNCTION ai_action_queue_notifications();
