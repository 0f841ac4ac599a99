-- The functions keep the tables' schema as their search path.
SELECT set_config('search_path', relnamespace::regnamespace || ', pg_temp', true)
FROM pg_class WHERE oid = 'ai_pending_actions'::regclass;

-- A narrow row for each action. Triggers keep it, so it also covers what replicas of 0.1.0 do during an upgrade.
CREATE TABLE ai_action_search (
    action_id       uuid PRIMARY KEY,
    -- When it ended, or else when it was staged.
    at              timestamptz NOT NULL,
    has_ended       boolean NOT NULL,
    tenant_id       text NOT NULL,
    organization_id text,
    rule_features   jsonb,
    terms           bigint[] NOT NULL
);

-- A hash has a fixed size, and with the tenant in it no search reads another tenant's entries.
CREATE FUNCTION ai_search_term(tenant text, kind text, value text) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN hashtextextended(tenant || chr(31) || kind || chr(31) || value, 0);

-- Kinds and values take turns in `pairs`.
CREATE FUNCTION ai_search_terms(tenant text, pairs text[]) RETURNS bigint[] LANGUAGE sql IMMUTABLE
RETURN ARRAY(SELECT ai_search_term(tenant, pairs[n], pairs[n + 1]) FROM generate_series(1, cardinality(pairs), 2) AS n);

-- The separators are listed, since in the C locale every letter outside ASCII would count as one.
CREATE FUNCTION ai_search_words(label text) RETURNS text[] LANGUAGE sql IMMUTABLE
RETURN array_remove(regexp_split_to_array(lower(label), '[\s!-/:-@[-`{-~]|“|”|…'), '');

-- A label that has no words finds nothing.
CREATE FUNCTION ai_search_word_terms(tenant text, label text) RETURNS bigint[] LANGUAGE sql IMMUTABLE STRICT
RETURN (SELECT coalesce(array_agg(ai_search_term(tenant, 'word', word)), '{0}') FROM unnest(ai_search_words(label)) AS word);

-- A SQL change writes a record's id as table:key, and a search may name the table or the entity type.
CREATE FUNCTION ai_search_record_terms(a ai_pending_actions, ids text[], entity_types text[]) RETURNS bigint[]
LANGUAGE plpgsql IMMUTABLE SET search_path FROM CURRENT AS $$
DECLARE
    is_change boolean := json_array_length(a.record_groups) > 0;
BEGIN
    RETURN ARRAY(
        SELECT DISTINCT ai_search_term(a.tenant_id, kind, value)
        FROM unnest(ids, entity_types) AS record (id, entity_type),
             LATERAL (SELECT CASE WHEN is_change THEN split_part(id, ':', 1) END AS own_table,
                             CASE WHEN is_change THEN substr(id, strpos(id, ':') + 1) ELSE id END AS key) parts,
             LATERAL (VALUES ('record', key), ('record', id), ('entity', entity_type), ('entity', own_table),
                             ('entity record', entity_type || chr(31) || key), ('entity record', own_table || chr(31) || key),
                             ('entity record', entity_type || chr(31) || id)) term (kind, value)
        WHERE value IS NOT NULL);
END $$;

CREATE FUNCTION ai_search_staged_terms(a ai_pending_actions) RETURNS bigint[]
LANGUAGE plpgsql IMMUTABLE SET search_path FROM CURRENT AS $$
DECLARE
    ids text[];
    entity_types text[];
    labels text;
BEGIN
    SELECT array_agg("recordId"), array_agg("entityType"), string_agg(label, ' ') INTO ids, entity_types, labels
    FROM json_to_recordset(a.records) AS record ("recordId" text, "entityType" text, label text);
    RETURN ai_search_record_terms(a, ids, entity_types) || ARRAY(
        SELECT ai_search_term(a.tenant_id, kind, value) FROM (
            VALUES ('status', 'under way'), ('organization', a.organization_id), ('agent', a.agent_id), ('tool', a.tool_name),
                   ('conversation', a.conversation_id), ('user', a.created_by_user_id), ('user', a.origin ->> 'userId'),
                   ('requester', a.created_by_user_id)
            UNION ALL SELECT 'user', json_array_elements_text(a.revised_by_user_ids)
            UNION ALL SELECT DISTINCT 'word', unnest(ai_search_words(concat_ws(' ', a.intent ->> 'label', a.batch_title, labels)))
            -- These two find it for its approvers: under its own rule, or under one that comes later.
            UNION ALL SELECT 'rule', jsonb_array_elements_text(a.approval_rule -> 'features')
            UNION ALL SELECT 'unruled', concat_ws(chr(31), a.agent_id, a.tool_name, own_table)
            FROM (SELECT NULL UNION ALL SELECT json_array_elements(a.record_groups) ->> 'table') tables (own_table)
            WHERE a.approval_rule IS NULL
        ) term (kind, value)
        WHERE value IS NOT NULL);
END $$;

-- `terms`, and what has happened since: who decided, how it ended, and the keys that new records got.
CREATE FUNCTION ai_search_terms_now(a ai_pending_actions, terms bigint[]) RETURNS bigint[]
LANGUAGE plpgsql IMMUTABLE SET search_path FROM CURRENT AS $$
BEGIN
    terms := terms || ARRAY(
        SELECT ai_search_term(a.tenant_id, 'user', person)
        FROM (SELECT json_array_elements(a.approvals) ->> 'userId' UNION ALL SELECT a.resolved_by_user_id) people (person)
        WHERE person IS NOT NULL);
    IF a.resolved_at IS NOT NULL THEN
        terms := array_replace(terms, ai_search_term(a.tenant_id, 'status', 'under way'), ai_search_term(a.tenant_id, 'status', a.status));
    END IF;
    -- With a version, this is one record that existed already.
    IF a.status = 'confirmed' AND a.record_version IS NULL THEN
        terms := terms || (
            WITH shown AS MATERIALIZED (SELECT * FROM json_to_recordset(a.records) AS record ("recordId" text, "entityType" text)),
            tables AS MATERIALIZED (SELECT DISTINCT split_part("recordId", ':', 1) AS name, "entityType" FROM shown
                                    WHERE json_array_length(a.record_groups) > 0)
            SELECT ai_search_record_terms(a, array_agg("recordId"), array_agg(coalesce("entityType", a.target_entity_type)))
            FROM (SELECT * FROM json_to_recordset(a.written_versions) AS record ("recordId" text) EXCEPT SELECT "recordId" FROM shown) created
            LEFT JOIN tables ON name = split_part("recordId", ':', 1));
    END IF;
    RETURN terms;
END $$;

-- It runs as the owner, so no service needs a right to the table, and none can hide an action from a search.
CREATE FUNCTION ai_action_keep_search() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
BEGIN
    CASE TG_OP
    WHEN 'INSERT' THEN
        INSERT INTO ai_action_search VALUES (
            NEW.id, NEW.created_at, false, NEW.tenant_id, NEW.organization_id, NEW.approval_rule -> 'features', ai_search_staged_terms(NEW));
    WHEN 'UPDATE' THEN
        UPDATE ai_action_search
        SET at = coalesce(NEW.resolved_at, at), has_ended = NEW.resolved_at IS NOT NULL, terms = ai_search_terms_now(NEW, terms)
        WHERE action_id = NEW.id;
    ELSE
        DELETE FROM ai_action_search WHERE action_id = OLD.id;
    END CASE;
    RETURN NULL;
END $$;

REVOKE ALL ON FUNCTION ai_action_keep_search() FROM PUBLIC;

CREATE TRIGGER keeps_search AFTER INSERT OR DELETE ON ai_pending_actions FOR EACH ROW EXECUTE FUNCTION ai_action_keep_search();

CREATE TRIGGER keeps_search_current AFTER UPDATE ON ai_pending_actions FOR EACH ROW
WHEN (NEW.resolved_at IS NOT NULL OR NEW.status = 'pending' AND json_array_length(NEW.approvals) > json_array_length(OLD.approvals))
EXECUTE FUNCTION ai_action_keep_search();

INSERT INTO ai_action_search
SELECT id, coalesce(resolved_at, created_at), resolved_at IS NOT NULL, tenant_id, organization_id, approval_rule -> 'features',
       ai_search_terms_now(a, ai_search_staged_terms(a))
FROM ai_pending_actions a;

CREATE INDEX ai_action_search_by_time ON ai_action_search (tenant_id, at, action_id);
-- Every search reads the whole list of new entries, and some write has to merge it, so it is kept short.
CREATE INDEX ai_action_search_by_terms ON ai_action_search USING gin (terms) WITH (gin_pending_list_limit = 512);

ANALYZE ai_action_search;
