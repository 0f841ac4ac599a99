-- The functions keep the tables' schema as their search path.
SELECT set_config('search_path', relnamespace::regnamespace || ', pg_temp', true)
FROM pg_class WHERE oid = 'ai_pending_actions'::regclass;

-- What people have unticked. It is no part of what was staged, so it may change while the action is pending.
ALTER TABLE ai_pending_actions ADD left_out json NOT NULL DEFAULT '{}';

-- The action that a person staged this one from, or that came to nothing before its agent asked again.
CREATE FUNCTION ai_action_parent(origin json, repeat_of uuid, repeat json) RETURNS uuid LANGUAGE sql IMMUTABLE
RETURN coalesce((origin ->> 'actionId')::uuid, CASE WHEN repeat ->> 'status' IN ('expired', 'failed') THEN repeat_of END);

CREATE INDEX ai_pending_actions_by_parent ON ai_pending_actions (ai_action_parent(origin, repeat_of, repeat))
WHERE ai_action_parent(origin, repeat_of, repeat) IS NOT NULL;

-- The nearest 64, or null if there are none.
CREATE FUNCTION ai_action_descendants(ancestor uuid) RETURNS text LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN (
        WITH RECURSIVE line (id, parent, kind, status, is_in_doubt, written) AS (
            SELECT ancestor, NULL::uuid, NULL::text, NULL::text, false, 0
            UNION ALL
            SELECT child.* FROM line, LATERAL (
                SELECT id, line.id, origin ->> 'kind', status,
                       status = 'failed' AND execution_result -> 'error' ->> 'code' = 'outcome_unknown',
                       json_array_length(written_versions)
                FROM ai_pending_actions WHERE ai_action_parent(origin, repeat_of, repeat) = line.id
                OFFSET 0
            ) child
        )
        SELECT json_agg(nearest)::text FROM (SELECT * FROM line WHERE parent IS NOT NULL LIMIT 64) nearest
    );
END $$;

CREATE TABLE ai_agent_policy_history (
    tenant_id       text NOT NULL,
    agent_id        text NOT NULL,
    -- Empty for the whole tenant.
    organization_id text NOT NULL,
    -- Of two changes at once, only one gets the next number.
    revision        integer NOT NULL,
    at              timestamptz NOT NULL DEFAULT now(),
    user_id         text NOT NULL,
    -- Null when the override was removed.
    mutation_policy text,
    notes           text,
    PRIMARY KEY (tenant_id, agent_id, organization_id, revision)
);

INSERT INTO ai_agent_policy_history
SELECT tenant_id, agent_id, organization_id, 1, updated_at, updated_by_user_id, mutation_policy, notes
FROM ai_agent_policy_overrides;

CREATE TRIGGER only_grows BEFORE UPDATE OR DELETE OR TRUNCATE ON ai_agent_policy_history
FOR EACH STATEMENT EXECUTE FUNCTION ai_action_refuse('history is append-only');

-- The inbox's sessions. The key is in the browser's cookie alone, so a copy of this table signs nobody in.
CREATE TABLE ai_sessions (
    id         bytea PRIMARY KEY,
    sealed     bytea NOT NULL,
    renew_at   timestamptz,
    expires_at timestamptz NOT NULL
);

CREATE INDEX ai_sessions_to_expire ON ai_sessions (expires_at);
