-- Tool JSON is json, not jsonb, so that it keeps its key order.
CREATE TABLE ai_pending_actions (
    id                   uuid PRIMARY KEY,
    tenant_id            text NOT NULL,
    organization_id      text,
    created_by_user_id   text NOT NULL,
    agent_id             text NOT NULL,
    tool_name            text NOT NULL,
    conversation_id      text,
    call_id              text,
    tier                 text NOT NULL CHECK (tier IN ('write', 'danger')),
    write_gate           text NOT NULL,
    queue_mode           text NOT NULL,
    intent               json NOT NULL,
    normalized_input     json NOT NULL,
    records              json NOT NULL,
    target_entity_type   text,
    -- These three repeat the record, when there is exactly one.
    target_record_id     text,
    field_diff           json NOT NULL,
    record_version       text,
    side_effects_summary text,
    target_fingerprint   text NOT NULL,
    runs_in_runtime      boolean NOT NULL,
    skips_records        boolean NOT NULL,
    undoable             boolean NOT NULL,
    idempotency_key      text COLLATE "C" NOT NULL,
    generation           integer NOT NULL,
    batch_id             uuid,
    batch_position       integer NOT NULL,
    batch_title          text,
    approved_by_name     boolean NOT NULL,
    bindings             json NOT NULL,
    approval_rule        jsonb,
    revised_by_user_ids  json NOT NULL,
    origin               json,
    repeat_of            uuid,
    repeat               json,
    created_at           timestamptz NOT NULL,
    expires_at           timestamptz NOT NULL,

    status               text NOT NULL DEFAULT 'pending',
    approvals            json NOT NULL DEFAULT '[]',
    failed_records       json NOT NULL DEFAULT '[]',
    execution_result     json,
    written_versions     json NOT NULL DEFAULT '[]',
    superseded_by        uuid,
    cancel_reason        text,
    resolved_at          timestamptz,
    resolved_by_user_id  text,
    traceparent          text,

    -- Of a batch's executing calls, only the one whose turn it is has a lease and a deadline.
    lease_token          uuid,
    lease_expires_at     timestamptz,
    deadline_at          timestamptz,
    keeps_receipts       boolean NOT NULL DEFAULT false,
    attempts             integer NOT NULL DEFAULT 0,
    offered              boolean NOT NULL DEFAULT false,
    claim_id             text,

    CONSTRAINT one_action_for_each_repeat UNIQUE (idempotency_key, generation),
    CONSTRAINT resolved_when_ended CHECK ((resolved_at IS NULL) = (status IN ('pending', 'executing'))),
    CONSTRAINT result_when_run CHECK ((execution_result IS NOT NULL) = (status IN ('confirmed', 'failed'))),
    CONSTRAINT approved_by_someone CHECK (status IN ('pending', 'cancelled', 'expired') OR resolved_by_user_id IS NOT NULL),
    CONSTRAINT leased_while_executing CHECK (lease_expires_at IS NULL OR status = 'executing'),
    CONSTRAINT one_attempt_without_receipts CHECK (attempts <= 1 OR keeps_receipts)
);

-- Postgres's default method slows a large action down, but not every build has this one.
DO $$ BEGIN
    ALTER TABLE ai_pending_actions
        ALTER normalized_input SET COMPRESSION lz4, ALTER records SET COMPRESSION lz4,
        ALTER execution_result SET COMPRESSION lz4, ALTER written_versions SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;

CREATE INDEX ai_pending_actions_by_batch ON ai_pending_actions (batch_id) WHERE batch_id IS NOT NULL;
CREATE INDEX ai_pending_actions_to_recover ON ai_pending_actions (lease_expires_at) WHERE lease_expires_at IS NOT NULL;

-- The last condition of each of these five is always true, and only the queries that the index is for imply it.
-- Otherwise any query might read the whole index, whenever the statistics say that it is small.
CREATE INDEX ai_pending_actions_to_expire ON ai_pending_actions (expires_at)
WHERE status = 'pending' AND expires_at IS NOT NULL;
CREATE INDEX ai_pending_actions_to_count ON ai_pending_actions (tenant_id, created_by_user_id, agent_id)
WHERE status = 'pending' AND agent_id IS NOT NULL;
-- Ids are UUIDv7, so each of these reads newest first.
CREATE INDEX ai_pending_actions_of_tenant ON ai_pending_actions (tenant_id, id) WHERE tenant_id <> '';
CREATE INDEX ai_pending_actions_of_status ON ai_pending_actions (tenant_id, status, id) WHERE tenant_id <> '';
CREATE INDEX ai_pending_actions_of_user ON ai_pending_actions (tenant_id, created_by_user_id, id) WHERE tenant_id <> '';

CREATE INDEX ai_pending_actions_of_approvers ON ai_pending_actions (tenant_id, id) WHERE approval_rule IS NOT NULL;

-- Every call id that was seen, including those that collapsed onto another call's action.
CREATE TABLE ai_action_calls (
    call_key  text COLLATE "C" PRIMARY KEY,
    action_id uuid NOT NULL
);

CREATE INDEX ai_action_calls_of_action ON ai_action_calls (action_id);

CREATE TABLE ai_action_history (
    action_id uuid NOT NULL,
    id        bigint GENERATED ALWAYS AS IDENTITY,
    tenant_id text NOT NULL,
    at        timestamptz NOT NULL DEFAULT clock_timestamp(),
    step      text NOT NULL,
    user_id   text,
    reason    text,
    detail    json,
    -- Lets a snapshot serve as a cursor. An id would skip rows that commit late.
    xid       xid8 NOT NULL DEFAULT pg_current_xact_id(),
    PRIMARY KEY (action_id, id)
);

CREATE INDEX ai_action_history_changes ON ai_action_history (tenant_id, xid);

CREATE TABLE ai_action_outbox (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    event_id        uuid NOT NULL DEFAULT gen_random_uuid(),
    action_id       uuid NOT NULL,
    -- A provider's event. Null for the action's own, whose payload is read from the ended action.
    domain_event    json,
    next_attempt_at timestamptz NOT NULL DEFAULT now(),
    attempts        integer NOT NULL DEFAULT 0,
    published_at    timestamptz
);

CREATE UNIQUE INDEX ai_action_outbox_one_for_each_action ON ai_action_outbox (action_id) WHERE domain_event IS NULL;
CREATE INDEX ai_action_outbox_to_publish ON ai_action_outbox (next_attempt_at, id) WHERE published_at IS NULL;

CREATE TABLE ai_agent_policy_overrides (
    tenant_id          text NOT NULL,
    -- Empty for the whole tenant.
    organization_id    text NOT NULL,
    agent_id           text NOT NULL,
    mutation_policy    text NOT NULL,
    notes              text,
    updated_by_user_id text NOT NULL,
    updated_at         timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, agent_id, organization_id)
);

CREATE FUNCTION ai_action_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE check_violation USING MESSAGE = TG_ARGV[0];
END $$;

CREATE TRIGGER begins_pending BEFORE INSERT ON ai_pending_actions FOR EACH ROW
WHEN (NEW.status <> 'pending')
EXECUTE FUNCTION ai_action_refuse('an action begins as pending');

CREATE TRIGGER follows_the_edges BEFORE UPDATE ON ai_pending_actions FOR EACH ROW
WHEN (NOT (OLD.status = 'pending' AND NEW.status IN ('pending', 'executing', 'cancelled', 'expired')
        OR OLD.status = 'executing' AND NEW.status IN ('executing', 'confirmed', 'failed')))
EXECUTE FUNCTION ai_action_refuse('an action can''t make this transition, and an ended one never changes');

CREATE TRIGGER stays_as_shown BEFORE UPDATE OF
    id, tenant_id, organization_id, created_by_user_id, agent_id, tool_name, conversation_id, call_id, tier, write_gate,
    intent, normalized_input, records, target_entity_type, target_record_id, field_diff, record_version,
    side_effects_summary, target_fingerprint, runs_in_runtime, skips_records, idempotency_key, generation, batch_id,
    batch_position, batch_title, bindings, approval_rule, revised_by_user_ids, origin
ON ai_pending_actions FOR EACH ROW
EXECUTE FUNCTION ai_action_refuse('what was staged never changes');

CREATE TRIGGER stays_until_ended BEFORE DELETE ON ai_pending_actions
FOR EACH ROW WHEN (OLD.resolved_at IS NULL)
EXECUTE FUNCTION ai_action_refuse('an action can be removed only after it has ended');

CREATE TRIGGER only_grows BEFORE UPDATE OR TRUNCATE ON ai_action_history
FOR EACH STATEMENT EXECUTE FUNCTION ai_action_refuse('history is append-only');

CREATE FUNCTION ai_action_keep_history() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM ai_pending_actions WHERE id = OLD.action_id) THEN
        RAISE check_violation USING MESSAGE = 'history is append-only for as long as its action is kept';
    END IF;
    RETURN OLD;
END $$;

CREATE TRIGGER outlives_its_action BEFORE DELETE ON ai_action_history
FOR EACH ROW EXECUTE FUNCTION ai_action_keep_history();

-- No query can end an action and forget its event. An ended row can't be updated, so each one here has only just ended.
CREATE FUNCTION ai_action_record_endings() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    WITH history AS (
        INSERT INTO ai_action_history (action_id, tenant_id, at, step, user_id, reason)
        SELECT id, tenant_id, resolved_at, status, CASE status WHEN 'cancelled' THEN resolved_by_user_id END,
               CASE status
                   WHEN 'cancelled' THEN coalesce(cancel_reason, 'superseded by ' || superseded_by)
                   WHEN 'failed' THEN execution_result -> 'error' ->> 'message'
               END
        FROM updated WHERE resolved_at IS NOT NULL
    )
    INSERT INTO ai_action_outbox (action_id)
    SELECT id FROM updated WHERE resolved_at IS NOT NULL ORDER BY resolved_at;
    RETURN NULL;
END $$;

CREATE TRIGGER records_endings AFTER UPDATE ON ai_pending_actions REFERENCING NEW TABLE AS updated FOR EACH STATEMENT
EXECUTE FUNCTION ai_action_record_endings();
