-- What each service may do in the gate's database. Run it as countersign_owner after every `countersign migrate`.
-- It replaces its earlier grants and policies in one transaction, so the services can keep running.
\set ON_ERROR_STOP on
BEGIN;
SET LOCAL search_path = public, pg_temp;
SET LOCAL lock_timeout = '5s';

-- In the order that staging and ending take them, which makes a deadlock with the services rare.
LOCK ai_pending_actions, ai_action_calls, ai_action_history, ai_action_outbox;

REVOKE ALL ON ALL TABLES IN SCHEMA public FROM countersign_prepare, countersign_execution, countersign_sweeper;
SELECT format('DROP POLICY %I ON %I', policyname, tablename) FROM pg_policies
WHERE schemaname = 'public' AND policyname LIKE 'countersign\_%' \gexec

ALTER TABLE ai_pending_actions ENABLE ROW LEVEL SECURITY;
ALTER TABLE ai_action_calls ENABLE ROW LEVEL SECURITY;
ALTER TABLE ai_action_history ENABLE ROW LEVEL SECURITY;
ALTER TABLE ai_action_outbox ENABLE ROW LEVEL SECURITY;

-- The grants below say who reads what.
CREATE POLICY countersign_reads ON ai_pending_actions FOR SELECT USING (true);
CREATE POLICY countersign_reads ON ai_action_calls FOR SELECT USING (true);
CREATE POLICY countersign_reads ON ai_action_history FOR SELECT USING (true);
CREATE POLICY countersign_reads ON ai_action_outbox FOR SELECT USING (true);
GRANT SELECT ON ai_action_migrations TO countersign_prepare, countersign_execution, countersign_sweeper;

-- An ending's history and event are written as the owner, so a role can end an action without the right to write either.
-- Without the REVOKE, a role could put the function on a table of its own and feed it made-up rows.
ALTER FUNCTION ai_action_record_endings() SECURITY DEFINER SET search_path FROM CURRENT;
REVOKE ALL ON FUNCTION ai_action_record_endings() FROM PUBLIC;
ALTER FUNCTION ai_action_keep_history() SET search_path FROM CURRENT;


-- Prepare stages actions, and ends a pending one that is superseded or overdue.
GRANT SELECT ON ai_pending_actions, ai_action_calls, ai_agent_policy_overrides TO countersign_prepare;
GRANT INSERT (
    id, tenant_id, organization_id, created_by_user_id, agent_id, tool_name, conversation_id, call_id, tier,
    write_gate, queue_mode, intent, normalized_input, records, target_entity_type, target_record_id, field_diff,
    record_version, side_effects_summary, target_fingerprint, runs_in_runtime, skips_records, undoable,
    idempotency_key, generation, batch_id, batch_position, batch_title, approved_by_name, bindings, approval_rule,
    revised_by_user_ids, origin, repeat_of, repeat, input_notes, record_groups, plan, left_out, http_request,
    server_defaults, metadata, traceparent, created_at, expires_at
), UPDATE (status, resolved_at, resolved_by_user_id, cancel_reason, superseded_by, traceparent)
ON ai_pending_actions TO countersign_prepare;
GRANT INSERT ON ai_action_calls TO countersign_prepare;
GRANT INSERT (action_id, tenant_id, step, user_id, reason) ON ai_action_history TO countersign_prepare;

-- Volatile, so that it sees the rows that the calling statement has inserted.
CREATE OR REPLACE FUNCTION ai_action_is_being_staged(action_id uuid, tenant text) RETURNS boolean
LANGUAGE plpgsql VOLATILE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN coalesce((
        SELECT tenant_id = tenant AND created_at = statement_timestamp() FROM ai_pending_actions WHERE id = action_id
    ), false);
END $$;

-- Stable, so that it doesn't. A call can't join a batch that a person may already have seen.
CREATE OR REPLACE FUNCTION ai_action_is_new_batch(batch uuid) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN NOT EXISTS (SELECT FROM ai_pending_actions WHERE batch_id = batch);
END $$;

CREATE POLICY countersign_prepare_stages ON ai_pending_actions FOR INSERT TO countersign_prepare
WITH CHECK (status = 'pending' AND created_at = statement_timestamp()
            AND (batch_id IS NULL OR ai_action_is_new_batch(batch_id)));
CREATE POLICY countersign_prepare_ends ON ai_pending_actions FOR UPDATE TO countersign_prepare
USING (status = 'pending')
WITH CHECK (resolved_at > now() - interval '1 minute'
            AND (status = 'cancelled' AND superseded_by IS NOT NULL OR status = 'expired' AND expires_at <= clock_timestamp()));
CREATE POLICY countersign_prepare_stages ON ai_action_calls FOR INSERT TO countersign_prepare WITH CHECK (true);
CREATE POLICY countersign_prepare_stages ON ai_action_history FOR INSERT TO countersign_prepare
WITH CHECK (step = 'staged' AND ai_action_is_being_staged(action_id, tenant_id));


-- Execution decides and runs actions. It can't stage one, change what was staged, or remove one.
GRANT SELECT, UPDATE (
    status, approvals, failed_records, execution_result, written_versions, superseded_by, cancel_reason, resolved_at,
    resolved_by_user_id, traceparent, lease_token, lease_expires_at, deadline_at, keeps_receipts, attempts, offered, claim_id,
    left_out
) ON ai_pending_actions TO countersign_execution;
GRANT SELECT, INSERT (action_id, tenant_id, step, user_id, reason, detail) ON ai_action_history TO countersign_execution;
GRANT INSERT (action_id, domain_event) ON ai_action_outbox TO countersign_execution;
GRANT SELECT, INSERT, UPDATE, DELETE ON ai_agent_policy_overrides, ai_sessions TO countersign_execution;
GRANT SELECT, INSERT ON ai_agent_policy_history TO countersign_execution;
GRANT SELECT ON ai_action_calls, ai_action_search TO countersign_execution;

CREATE POLICY countersign_execution_runs ON ai_pending_actions FOR UPDATE TO countersign_execution USING (true);
CREATE POLICY countersign_execution_runs ON ai_action_history FOR INSERT TO countersign_execution WITH CHECK (true);
CREATE POLICY countersign_execution_runs ON ai_action_outbox FOR INSERT TO countersign_execution
WITH CHECK (domain_event IS NOT NULL);


-- Execution and the sweeper both relay the outbox.
GRANT SELECT, UPDATE (attempts, next_attempt_at, published_at) ON ai_action_outbox
TO countersign_execution, countersign_sweeper;
CREATE POLICY countersign_relays ON ai_action_outbox FOR UPDATE TO countersign_execution, countersign_sweeper USING (true);


-- The sweeper expires what is overdue, and prunes what ended over a day ago. It can't read inputs or diffs.
GRANT SELECT (
    id, tenant_id, organization_id, created_by_user_id, agent_id, tool_name, conversation_id, batch_id, expires_at, status,
    failed_records, execution_result, superseded_by, cancel_reason, resolved_at, resolved_by_user_id, traceparent,
    lease_expires_at, call_id, metadata
), UPDATE (status, resolved_at), DELETE ON ai_pending_actions TO countersign_sweeper;
GRANT SELECT (action_id), DELETE ON ai_action_calls TO countersign_sweeper;
GRANT SELECT (action_id, at), DELETE ON ai_action_history TO countersign_sweeper;
GRANT DELETE ON ai_action_outbox TO countersign_sweeper;

CREATE POLICY countersign_sweeper_expires ON ai_pending_actions FOR UPDATE TO countersign_sweeper
USING (status = 'pending')
WITH CHECK (status = 'expired' AND expires_at <= clock_timestamp() AND resolved_at > now() - interval '1 minute');
CREATE POLICY countersign_sweeper_prunes ON ai_pending_actions FOR DELETE TO countersign_sweeper
USING (resolved_at < now() - interval '24 hours');
CREATE POLICY countersign_sweeper_prunes ON ai_action_calls FOR DELETE TO countersign_sweeper
USING ((SELECT resolved_at FROM ai_pending_actions WHERE id = action_id) < now() - interval '24 hours');
CREATE POLICY countersign_sweeper_prunes ON ai_action_history FOR DELETE TO countersign_sweeper
USING (at < now() - interval '24 hours');
CREATE POLICY countersign_sweeper_prunes ON ai_action_outbox FOR DELETE TO countersign_sweeper
USING (published_at < now() - interval '24 hours');


-- `countersign check` reports failing notifications under any of the roles.
GRANT SELECT (notifier, failing_since, last_error) ON ai_notifications
TO countersign_prepare, countersign_execution, countersign_sweeper;

-- The notifier reads actions, and writes only its own queue. A database from 0.1.0 may lack its role.
SELECT to_regrole('countersign_notifier') IS NOT NULL AS has_notifier \gset
\if :has_notifier
    REVOKE ALL ON ALL TABLES IN SCHEMA public FROM countersign_notifier;
    GRANT SELECT ON ai_action_migrations, ai_pending_actions, ai_agent_policy_overrides TO countersign_notifier;
    GRANT SELECT, INSERT, UPDATE, DELETE ON ai_notifiers, ai_notifications TO countersign_notifier;
\endif

COMMIT;
